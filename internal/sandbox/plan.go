package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// layout is all that is known about one call's view. Every path in it is free of links. What is
// derived from it here is pure, and the same for both launchers.
type layout struct {
	// tmp and shm are the host directories behind /tmp and /dev/shm.
	tmp, shm string
	// roots are writable, unless a cover lies over them. granted are writable even then.
	roots, granted []string
	// caches are writable mounts of something other than their target.
	caches []wire.Mount
	// exposed are shown read-only if they lie in /tmp, and revealed also if a mask lies over them.
	exposed, revealed []string
	// links are made again if they lie in /tmp or under a mask.
	links   []wire.Mount
	devices []wire.Mount
	// covers are the masks and the protected paths.
	covers []wire.Mount
	// pinned are directories that must keep their name, so that a cover in them keeps its path.
	pinned []string
	// sockets may be connected to, and so may all that lies below them.
	sockets []string
}

// ground is what a path lies on, given the mounts above it.
type ground uint8

const (
	onHost     ground = iota // the host's tree, read-only
	onWritable               // the host's tree or a cache, writable
	onPrivate                // the box's /tmp or /dev/shm, or the call's /dev
	onMask                   // an empty directory
)

// mounts orders the layout's mounts, parents first, and drops those that would change nothing.
func (l layout) mounts() []wire.Mount {
	var kept, above []wire.Mount
	for _, m := range l.candidates() {
		for len(above) > 0 && !rules.Within(m.Target, above[len(above)-1].Target) {
			above = above[:len(above)-1]
		}
		on := l.groundUnder(m, above)
		if !l.needed(m, on) || len(kept) > 0 && kept[len(kept)-1].Target == m.Target && kept[len(kept)-1].Kind == m.Kind {
			continue
		}
		m.Make = on == onPrivate || on == onMask
		if kept = append(kept, m); m.Kind != wire.Link {
			above = append(above, m)
		}
	}
	return append(l.pins(), kept...)
}

// pins are made on the host's read-only tree, and then lie under the writable mounts. The kernel
// refuses to rename a directory that is a mount point anywhere in the namespace, while the call
// meets no mount there, which would make every move into it fail.
func (l layout) pins() (pins []wire.Mount) {
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(l.pinned))) {
		pins = append(pins, wire.Mount{Kind: wire.Pin, Target: dir})
	}
	return pins
}

func (l layout) candidates() []wire.Mount {
	all := slices.Concat([]wire.Mount{
		{Kind: wire.Writable, Source: l.tmp, Target: tmpDir},
		{Kind: wire.Writable, Source: l.shm, Target: shmDir},
	}, l.caches, l.links, l.devices, l.covers)
	bind := func(kind wire.MountKind, paths []string) {
		for _, path := range paths {
			all = append(all, wire.Mount{Kind: kind, Source: path, Target: path})
		}
	}
	for _, root := range l.roots {
		if l.covered(root) {
			bind(wire.Expose, []string{root})
		} else {
			bind(wire.Writable, []string{root})
		}
	}
	bind(wire.Writable, l.granted)
	bind(wire.Expose, slices.Concat(l.exposed, l.revealed))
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
		case a[i] == '/' || b[i] != '/' && a[i] < b[i]:
			return -1
		default:
			return 1
		}
	}
	return cmp.Compare(len(a), len(b))
}

func (l layout) covered(path string) bool { return l.coveredBy(path, wire.Protect) }

// coveredBy reports whether a cover of at least some strength lies over a path.
func (l layout) coveredBy(path string, least wire.MountKind) bool {
	return slices.ContainsFunc(l.covers, func(m wire.Mount) bool { return m.Kind >= least && rules.Within(path, m.Target) })
}

func (l layout) groundUnder(m wire.Mount, above []wire.Mount) ground {
	if len(above) == 0 {
		if rules.Within(m.Target, "/dev") {
			return onPrivate
		}
		return onHost
	}
	switch top := above[len(above)-1]; {
	case top.Kind > wire.Protect:
		return onMask
	case top.Kind != wire.Writable:
		return onHost
	case top.Source == l.tmp || top.Source == l.shm:
		return onPrivate
	}
	return onWritable
}

func (l layout) needed(m wire.Mount, on ground) bool {
	switch m.Kind {
	case wire.Link:
		return on == onPrivate || on == onMask
	case wire.Expose:
		if slices.Contains(l.revealed, m.Target) {
			return on == onPrivate || on == onMask
		}
		return on == onPrivate && !l.coveredBy(filepath.Dir(m.Target), wire.HideFile)
	case wire.Writable, wire.Device:
		return true
	case wire.Protect:
		return on == onWritable
	}
	return on == onHost || on == onWritable
}

// pin keeps the directories between a writable path and a cover in it from being renamed.
func (l *layout) pin(path string) {
	writable := slices.Concat(l.roots, l.granted)
	for dir := filepath.Dir(path); withinAny(dir, writable) && dir != "/"; dir = filepath.Dir(dir) {
		if !slices.Contains(writable, dir) {
			l.pinned = append(l.pinned, dir)
		}
	}
}

// The Landlock rights, as efr groups them. Listing and executing are never restricted.
const (
	readRights  = ll.AccessFSReadFile
	writeRights = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock |
		ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	deviceRights  = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	connectRights = ll.AccessFSResolveUnix
)

// ruleset returns one with no rules that handles all that a Landlock ABI can.
func ruleset(abi, scoped int) wire.Ruleset {
	if abi < 1 {
		return wire.Ruleset{}
	}
	set := wire.Ruleset{Handled: writeRights | deviceRights | connectRights | ll.AccessFSMakeChar | ll.AccessFSMakeBlock}
	for since, right := range map[int]int{2: ll.AccessFSRefer, 3: ll.AccessFSTruncate, 5: ll.AccessFSIoctlDev, fullABI: connectRights} {
		if abi < since {
			set.Handled &^= right
		}
	}
	if abi >= 6 {
		set.Scoped = scoped
	}
	return set
}

func allow(set *wire.Ruleset, access int, paths ...string) {
	for _, path := range paths {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: access})
	}
}

// sandboxLaunch derives the confinement of a sandboxed call. Landlock repeats what the mounts say,
// and holds where a mount does not: for a secret that the host replaces or makes while the call
// runs, and for sockets, which a read-only mount leaves open.
func sandboxLaunch(l layout, abi int) wire.Launch {
	mounts := l.mounts()
	set := ruleset(abi, ll.ScopeSignal) // abstract sockets end with the network namespace
	var writable, masked []string
	for _, m := range mounts {
		switch {
		case m.Kind == wire.Writable:
			writable = append(writable, m.Target)
		case m.Kind > wire.Protect && !withinAny(m.Target, writable):
			masked = append(masked, m.Target)
		}
	}
	set.Rules = []wire.Rule{{Path: "/", Access: readRights, Except: masked}}
	allow(&set, writeRights, writable...)
	allow(&set, deviceRights, "/dev")
	allow(&set, readRights, l.revealed...)
	allow(&set, connectRights, l.sockets...)
	// A rule on /tmp would reach through to the host's sockets in a home that lies there.
	for _, dir := range []string{tmpDir, shmDir} {
		if !slices.ContainsFunc(mounts, func(m wire.Mount) bool { return m.Target != dir && rules.Within(m.Target, dir) }) {
			allow(&set, connectRights, dir)
		}
	}
	return wire.Launch{Mounts: mounts, Landlock: set, Filter: sandboxFilter()}
}
