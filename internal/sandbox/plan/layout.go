// Package plan turns the facts of a call into its mounts, its Landlock rules and its seccomp filter.
//
//	launch := plan.Sandboxed(layout, plan.Kernel{ABI: 2, Supervisor: true})
//
// It reads nothing, so a table can test any kernel on any machine. Both launchers carry out the same plan.
package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// The directories that each conversation has for itself, and where a call finds its lent logins.
const (
	TmpDir  = "/tmp"
	ShmDir  = "/dev/shm"
	LentDir = "/dev/efr"
)

// Layout is all that is known about one call's view. Every path in it is free of links.
type Layout struct {
	// Tmp and Shm are the host directories behind /tmp and /dev/shm.
	Tmp, Shm string
	// Runtime is the host directory that takes the place of the user's runtime directory, RuntimeAt.
	Runtime, RuntimeAt string
	// Lent is the host directory that is shown at [LentDir], if the call is lent a login.
	Lent string
	// Shown maps a path to the host's file or directory that is laid over it, read-only.
	Shown map[string]string
	// Roots are writable, unless a cover lies over them. Granted are writable even then.
	Roots, Granted []string
	// Caches are writable mounts of something other than their target. Private are those that start empty.
	Caches, Private []wire.Mount
	// Closed are the directories that are empty but for what is opened in them.
	Closed []string
	// Exposed are opened in those, and in /tmp. Revealed are opened also if a mask lies over them.
	Exposed, Revealed []string
	// Listed are shown like Exposed, and Landlock keeps their contents shut. Walked also shows the names in the
	// closed directories below them.
	Listed []safepath.Found
	Walked []string
	// Entries holds the entries of those listed directories that lie in a private one.
	Entries map[string][]safepath.Found
	// Unborn are secrets that do not exist, and that must stay shut if they are made.
	Unborn []string
	// StandIns are masks of files that are there also in a closed directory.
	StandIns []wire.Mount
	// Harmless are those of them that stand for a file with no secret in it.
	Harmless []string
	// AllRead says that the call does only what efr has read, and NoLinks that it follows no link which a call can write.
	AllRead, NoLinks bool
	// Links are made again where the host's are out of sight.
	Links   []wire.Mount
	Devices []wire.Mount
	// Covers are the masks and the protected paths.
	Covers []wire.Mount
	// Pinned are directories that must keep their name, so that a cover in them keeps its path.
	Pinned []string
	// Sockets are those of the host, or of another call, that may be connected to.
	Sockets []string
}

// private lists the mounts of the conversation's own directories.
func (l Layout) private() []wire.Mount {
	mounts := []wire.Mount{
		{Kind: wire.Writable, Source: l.Tmp, Target: TmpDir},
		{Kind: wire.Writable, Source: l.Shm, Target: ShmDir},
	}
	if l.RuntimeAt != "" {
		mounts = append(mounts, wire.Mount{Kind: wire.Writable, Source: l.Runtime, Target: l.RuntimeAt})
	}
	return mounts
}

// ground is what a path lies on, given the mounts above it.
type ground uint8

const (
	onHost     ground = iota // the host's tree, read-only
	onWritable               // the host's tree or a cache, writable
	onPrivate                // the box's /tmp or /dev/shm, or the call's /dev
	onMask                   // an empty directory
	onClosed                 // the same, where paths may be opened
)

// mounts orders the layout's mounts, parents first, and drops those that would change nothing.
func (l Layout) mounts() []wire.Mount {
	var kept, above []wire.Mount
	all := l.candidates()
	for _, m := range all {
		for len(above) > 0 && !rules.Within(m.Target, above[len(above)-1].Target) {
			above = above[:len(above)-1]
		}
		on := l.groundUnder(m, above)
		if l.onlyListed(m) && !l.AllRead && on != onWritable && slices.ContainsFunc(above, isWritable) {
			// Landlock's rule on the writable directory above would reach through, so the call gets only a copy of the names.
			if entries, isFolder := l.Entries[m.Target]; isFolder && on != onHost {
				m = wire.Mount{Kind: wire.Closed, Target: m.Target, Make: true}
				if !repeatsLast(kept, m) {
					kept, above = append(kept, m), append(above, m)
				}
				kept = append(kept, namesOf(entries, all)...)
			}
			continue
		}
		if !l.needed(m, on) || repeatsLast(kept, m) {
			continue
		}
		m.Make = on != onHost && on != onWritable
		m.NoLinks = l.NoLinks && m.Kind == wire.Writable
		kept = append(kept, m)
		if m.Kind != wire.Link {
			above = append(above, m)
		}
	}
	return append(l.pins(), kept...)
}

func isWritable(m wire.Mount) bool { return m.Kind == wire.Writable }

// onlyListed reports whether a mount is there for its names alone.
func (l Layout) onlyListed(m wire.Mount) bool {
	isListed := slices.ContainsFunc(l.Listed, func(found safepath.Found) bool { return found.Path == m.Target })
	return m.Kind == wire.Expose && isListed && !rules.WithinAny(m.Target, l.Exposed) && !rules.WithinAny(m.Target, l.Revealed)
}

// namesOf stands an empty directory or a link that leads nowhere in the place of each entry that gets no mount.
func namesOf(entries []safepath.Found, mounts []wire.Mount) (names []wire.Mount) {
	for _, entry := range entries {
		switch {
		case slices.ContainsFunc(mounts, func(m wire.Mount) bool { return m.Target == entry.Path && m.Kind == wire.Link }):
		case entry.Folder:
			names = append(names, wire.Mount{Kind: wire.Folder, Target: entry.Path})
		case !slices.ContainsFunc(mounts, func(m wire.Mount) bool { return m.Target == entry.Path }):
			names = append(names, wire.Mount{Kind: wire.Link, Target: entry.Path, Data: "/closed-by-efr"})
		}
	}
	return names
}

func repeatsLast(mounts []wire.Mount, m wire.Mount) bool {
	if len(mounts) == 0 {
		return false
	}
	last := mounts[len(mounts)-1]
	return last.Target == m.Target && last.Kind == m.Kind
}

// pins are made on the host's read-only tree, and then lie under the writable mounts. The kernel
// refuses to rename a directory that is a mount point anywhere in the namespace, while the call
// meets no mount there, which would make every move into it fail.
func (l Layout) pins() (pins []wire.Mount) {
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(l.Pinned))) {
		pins = append(pins, wire.Mount{Kind: wire.Pin, Target: dir})
	}
	return pins
}

func (l Layout) candidates() []wire.Mount {
	all := slices.Concat(l.private(), l.Private, l.Caches, l.Links, l.Devices, l.Covers, l.StandIns)
	if l.Lent != "" {
		all = append(all, wire.Mount{Kind: wire.Expose, Source: l.Lent, Target: LentDir})
	}
	for target, source := range l.Shown {
		all = append(all, wire.Mount{Kind: wire.Expose, Source: source, Target: target})
	}
	bind := func(kind wire.MountKind, paths []string) {
		for _, path := range paths {
			all = append(all, wire.Mount{Kind: kind, Source: path, Target: path})
		}
	}
	for _, root := range l.Roots {
		if l.Covered(root) {
			bind(wire.Expose, []string{root})
		} else {
			bind(wire.Writable, []string{root})
		}
	}
	for _, path := range l.Granted {
		// What is writable already gets no mount, since a mount could not be replaced by a rename.
		inOther := slices.ContainsFunc(l.Granted, func(other string) bool { return other != path && rules.Within(path, other) })
		if l.Covered(path) || (!rules.WithinAny(path, l.Roots) && !inOther) {
			bind(wire.Writable, []string{path})
		}
	}
	opened := slices.Concat(l.Exposed, l.Revealed)
	for _, found := range l.Listed {
		opened = append(opened, found.Path)
	}
	// Of several mounts at one path only the top one would count.
	isTaken := func(path string) bool {
		return slices.ContainsFunc(all, func(m wire.Mount) bool { return m.Target == path && m.Kind == wire.Writable })
	}
	for _, dir := range l.Closed {
		showsNames := slices.Contains(opened, dir) && (l.AllRead || !rules.InTemporary(dir))
		if !isTaken(dir) && !showsNames && !rules.WithinAny(dir, l.Walked) {
			all = append(all, wire.Mount{Kind: wire.Closed, Target: dir})
		}
	}
	bind(wire.Expose, slices.DeleteFunc(opened, isTaken))
	slices.SortStableFunc(all, func(a, b wire.Mount) int {
		return cmp.Or(comparePaths(a.Target, b.Target), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}

// comparePaths takes the slash as the least byte, so all that lies below a path follows it at once.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Covered reports whether a mask or a protection lies over a path.
func (l Layout) Covered(path string) bool { return l.coveredBy(path, wire.Protect) }

// coveredBy reports whether a cover of at least some strength lies over a path.
func (l Layout) coveredBy(path string, least wire.MountKind) bool {
	return slices.ContainsFunc(l.Covers, func(m wire.Mount) bool { return m.Kind >= least && rules.Within(path, m.Target) })
}

func (l Layout) groundUnder(m wire.Mount, above []wire.Mount) ground {
	if len(above) == 0 {
		if rules.Within(m.Target, "/dev") {
			return onPrivate
		}
		return onHost
	}
	switch top := above[len(above)-1]; {
	case top.Kind.Hides():
		return onMask
	case top.Kind == wire.Closed:
		return onClosed
	case top.Kind != wire.Writable:
		return onHost
	case slices.ContainsFunc(append(l.private(), l.Private...), func(own wire.Mount) bool { return own.Source == top.Source }):
		return onPrivate
	}
	return onWritable
}

func (l Layout) needed(m wire.Mount, on ground) bool {
	outOfSight := on != onHost && on != onWritable
	switch m.Kind {
	case wire.Link:
		return outOfSight
	case wire.Closed:
		return on == onHost || (on == onPrivate && !rules.Within(m.Target, "/dev"))
	case wire.Expose:
		if l.Shown[m.Target] != "" {
			return on != onMask
		}
		if slices.Contains(l.Revealed, m.Target) {
			return outOfSight
		}
		return outOfSight && !l.coveredBy(m.Target, wire.HideFile)
	case wire.Writable, wire.Device:
		return true
	case wire.Protect:
		return on == onWritable
	}
	return !outOfSight || slices.Contains(l.StandIns, m) || (on != onMask && m.Kind != wire.HideDir && slices.Contains(l.Exposed, m.Target))
}

// Pin keeps the directories between a writable path and a cover in it from being renamed.
func (l *Layout) Pin(path string) {
	writable := slices.Concat(l.Roots, l.Granted)
	for dir := filepath.Dir(path); rules.WithinAny(dir, writable) && dir != "/"; dir = filepath.Dir(dir) {
		if !slices.Contains(writable, dir) {
			l.Pinned = append(l.Pinned, dir)
		}
	}
}
