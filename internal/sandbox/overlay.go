package sandbox

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// The sources of a fresh bubblewrap's overlays: a prefix and the layer's directory.
const (
	keptOverlay      = "overlay:"
	throwawayOverlay = "tmp-overlay:"
)

// Overlay mounts a layer once and keeps it: two mounts of one upper directory corrupt each other.
func (k *keeper) Overlay(l *cache.Layer, use cache.Use) (string, error) {
	if l.MountedBy != k {
		if _, err := k.ask(wire.Order{Op: wire.Overlay, Paths: []string{l.Lower, l.Upper(), l.Work(), l.Merged()}}); err != nil {
			return "", err
		}
		l.MountedBy = k
	} else if use.Current {
		_, _ = k.ask(wire.Order{Op: wire.Refresh, Paths: []string{l.Merged()}}) // the call then sees what the last one did
	}
	return l.Merged(), nil
}

func (k *keeper) Release(l *cache.Layer) error {
	if l.MountedBy != k {
		return nil
	}
	if _, err := k.ask(wire.Order{Op: wire.Unmount, Paths: []string{l.Merged()}}); err != nil {
		return err
	}
	l.MountedBy = nil
	return nil
}

// tryOverlay mounts one with its layers in a directory, since an overlay that fails would take its call with it.
// bubblewrap has none before 0.11, and the kernel takes no upper layer on an overlay, as in a container.
func (f *freshBwrap) tryOverlay(dataDir string) error {
	_ = os.MkdirAll(dataDir, 0o700) // MkdirTemp reports a failure
	dir, err := os.MkdirTemp(dataDir, "overlay-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l := cache.Layer{Dir: dir}
	if err := errors.Join(os.Mkdir(l.Upper(), 0o700), os.Mkdir(l.Work(), 0o700), os.Mkdir(l.Merged(), 0o700)); err != nil {
		return err
	}
	return f.bwrap.Command(context.Background(), "--unshare-user", "--ro-bind", "/", "/",
		"--overlay-src", l.Merged(), "--overlay", l.Upper(), l.Work(), l.Merged(), f.helper, string(wire.Probe)).Run()
}

// Overlay gives the upper directory to one call at a time. What a parallel call adds is dropped.
func (f *freshBwrap) Overlay(l *cache.Layer, use cache.Use) (string, error) {
	switch {
	case !f.overlays:
		return "", errors.ErrUnsupported
	case use.Shared:
		return throwawayOverlay, nil
	}
	return keptOverlay + l.Dir, nil
}

func (*freshBwrap) Release(*cache.Layer) error { return nil }

// overlay adds a mount if it is an overlay, and reports whether it is.
func (b *bwrapLine) overlay(m wire.Mount) bool {
	if dir, ok := strings.CutPrefix(m.Source, keptOverlay); ok {
		l := cache.Layer{Dir: dir}
		b.add("--overlay-src", m.Target, "--overlay", l.Upper(), l.Work(), m.Target)
		return true
	}
	if m.Source == throwawayOverlay {
		b.add("--overlay-src", m.Target, "--tmp-overlay", m.Target)
		return true
	}
	return false
}
