package spawn

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// Trust tells the places that a sandboxed call can write from the rest. The zero value does not know
// them, and so trusts only the system's own directories.
type Trust struct {
	known    bool
	writable []string
}

// systemDirs hold the system's programs and their links, which only root writes.
var systemDirs = []string{"/usr", "/bin", "/sbin", "/etc"}

// Distrusting trusts all but the given roots. One that holds the home does not count, since auto
// never runs in it.
func Distrusting(home string, roots ...string) Trust {
	var disk safepath.Disk
	var spellings []string
	home = disk.Resolve(home, true).Path
	for _, root := range roots {
		if !filepath.IsAbs(root) {
			continue
		}
		if target := disk.Resolve(root, true).Path; !rules.Within(home, target) {
			spellings = append(spellings, filepath.Clean(root), target)
		}
	}
	return distrustingResolved(home, spellings)
}

func distrustingResolved(home string, roots []string) Trust {
	roots = slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) || rules.Within(home, root) })
	slices.Sort(roots)
	return Trust{known: true, writable: slices.Compact(roots)}
}

// In is the trust of a turn. It counts every project and every conversation's $SCRATCH, since an
// earlier turn may have run in any.
func In(places *rules.Places) Trust {
	return distrustingResolved(places.Home, slices.Concat(places.Writable(), places.Projects, []string{filepath.Dir(places.Scratch)}))
}

// Equal reports whether two values trust the same places.
func (t Trust) Equal(other Trust) bool {
	return t.known == other.known && slices.Equal(t.writable, other.writable)
}

// Writable reports whether a sandboxed call can choose what a path leads to. Each step counts, not
// only the last: a link in a project may lead to /usr/bin now, and elsewhere a moment later. A relative
// path depends on the directory, and so always counts.
func (t Trust) Writable(path string) bool {
	if !filepath.IsAbs(path) {
		return true
	}
	writable := false
	disk := safepath.Disk{OnStep: func(step string) { writable = writable || t.holds(step) }}
	found := disk.Resolve(path, true)
	// A link that is left is one of too many, and those of a process lead elsewhere for each that follows them.
	return writable || found.Link || strings.HasPrefix(found.Path, "/proc/")
}

func (t Trust) holds(path string) bool {
	above := func(root string) bool { return rules.Within(path, root) }
	if !t.known {
		return path != "/" && !slices.ContainsFunc(systemDirs, above)
	}
	return slices.ContainsFunc(t.writable, above)
}
