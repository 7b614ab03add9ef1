package plan

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// seenAs returns the mount that a path is seen through. With none, it is the host's, read-only.
func seenAs(mounts []wire.Mount, path string) (top wire.Mount) {
	for _, m := range mounts {
		if m.Kind != wire.Pin && rules.Within(path, m.Target) {
			top = m
		}
	}
	return top
}

func TestPlanNeverWidens(t *testing.T) {
	path := rapid.Custom(func(t *rapid.T) string {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a b", "a.b", "c"}), 1, 4).Draw(t, "names")
		return rapid.SampledFrom([]string{"/", "/tmp/"}).Draw(t, "top") + strings.Join(names, "/")
	})
	paths := rapid.SliceOfN(path, 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		l := Layout{Tmp: "/box/tmp", Shm: "/box/shm", Roots: paths.Draw(t, "roots"), Exposed: paths.Draw(t, "exposed")}
		hidden, protected := paths.Draw(t, "hidden"), paths.Draw(t, "protected")
		for kind, list := range map[wire.MountKind][]string{wire.HideDir: hidden, wire.Protect: protected} {
			for _, target := range list {
				l.Covers = append(l.Covers, wire.Mount{Kind: kind, Target: target})
				l.Pin(target)
			}
		}
		mounts := l.mounts()
		for _, probe := range slices.Concat(hidden, protected, l.Roots, l.Exposed, paths.Draw(t, "probes")) {
			top := seenAs(mounts, probe)
			private := top.Source == l.Tmp
			writable := top.Kind == wire.Writable && !private
			if want := rules.WithinAny(probe, l.Roots) && !l.Covered(probe); writable != want {
				t.Errorf("%s is writable: %v, by %+v", probe, writable, mounts)
			}
			if rules.WithinAny(probe, hidden) && top.Kind != wire.HideDir && !private {
				t.Errorf("%s is not hidden by %+v", probe, mounts)
			}
		}
	})
}
