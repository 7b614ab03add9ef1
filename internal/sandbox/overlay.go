package sandbox

import (
	"errors"
	"strings"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// The sources of a fresh bubblewrap's overlays: a prefix and the layer's directory.
const (
	keptOverlay      = "overlay:"
	throwawayOverlay = "tmp-overlay:"
)

// An overlayer is the part of a launcher that mounts the caches' layers.
type overlayer interface {
	// overlay makes a layer ready for one call, and returns the source for its mount.
	overlay(l *layer, shared bool) (string, error)
	// release undoes overlay for good.
	release(l *layer) error
}

// overlay mounts a layer once and keeps it: two mounts of one upper directory corrupt each other.
func (k *keeper) overlay(l *layer, _ bool) (string, error) {
	if l.mountedBy != k {
		if _, err := k.ask(wire.Order{Op: wire.Overlay, Paths: []string{l.lower, l.upper(), l.work(), l.merged()}}); err != nil {
			return "", err
		}
		l.mountedBy = k
	}
	return l.merged(), nil
}

func (k *keeper) release(l *layer) error {
	if l.mountedBy != k {
		return nil
	}
	if _, err := k.ask(wire.Order{Op: wire.Unmount, Paths: []string{l.merged()}}); err != nil {
		return err
	}
	l.mountedBy = nil
	return nil
}

// overlay gives the upper directory to one call at a time. What a parallel call adds is dropped.
func (f *freshBwrap) overlay(l *layer, shared bool) (string, error) {
	switch {
	case !f.overlays:
		return "", errors.ErrUnsupported
	case shared:
		return throwawayOverlay, nil
	}
	return keptOverlay + l.dir, nil
}

func (*freshBwrap) release(*layer) error { return nil }

// overlay adds a mount if it is an overlay, and reports whether it is.
func (b *bwrapLine) overlay(m wire.Mount) bool {
	if dir, ok := strings.CutPrefix(m.Source, keptOverlay); ok {
		l := layer{dir: dir}
		b.add("--overlay-src", m.Target, "--overlay", l.upper(), l.work(), m.Target)
		return true
	}
	if m.Source == throwawayOverlay {
		b.add("--overlay-src", m.Target, "--tmp-overlay", m.Target)
		return true
	}
	return false
}
