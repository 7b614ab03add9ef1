package plan

import (
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// Kernel is what a plan must know of the machine.
type Kernel struct {
	// ABI is Landlock's, or 0.
	ABI int
	// Supervisor says that efr-sandbox can take over a call's system calls. It cannot where another
	// program already does, as under WSL's mirrored network, or where Yama forbids all tracing.
	Supervisor bool
}

// RefusesUnixSockets reports whether a sandboxed call gets no Unix socket at all, since nothing here
// could tell its own from the host's.
func (k Kernel) RefusesUnixSockets() bool { return k.ABI < SocketABI && !k.Supervisor }

// Sandboxed derives the confinement of a call in auto. Landlock repeats what the mounts say, and holds
// where a mount does not: for a secret that the host replaces or makes while the call runs, and for
// sockets, which a read-only mount leaves open.
func Sandboxed(l Layout, k Kernel) wire.Launch {
	launch := wire.Launch{Mounts: l.mounts(), Filter: sandboxFilter()}
	set := ruleset(k.ABI, ll.ScopeSignal) // abstract sockets end with the network namespace
	var writable []string
	shut := slices.Clone(l.Unborn)
	for _, m := range launch.Mounts {
		switch {
		case m.Kind == wire.Writable:
			writable = append(writable, m.Target)
		case m.Kind.Hides() && !rules.WithinAny(m.Target, writable):
			if !slices.Contains(l.Harmless, m.Target) { // to leave one out costs a rule for each of its siblings
				shut = append(shut, m.Target)
			}
			set.Rules = append(set.Rules, wire.Rule{Path: m.Target, Access: readRights, OfMask: true})
		}
	}
	allowReading(&set, slices.Concat(l.Closed, shut), "/")
	allowReading(&set, shut, slices.DeleteFunc(slices.Clone(l.Exposed), func(path string) bool { return l.coveredBy(path, wire.HideFile) })...)
	for target := range l.Shown {
		allow(&set, readRights, target)
	}
	allow(&set, writeRights, writable...)
	allow(&set, deviceRights, "/dev")
	allow(&set, readRights, l.Revealed...)

	sockets := slices.Clone(l.Sockets)
	if l.Lent != "" {
		sockets = append(sockets, LentDir)
	}
	for _, own := range l.private() {
		// Landlock's rule on /tmp would reach through to the host's sockets in a home that lies there. The
		// supervisor goes by the mount.
		if k.ABI < SocketABI || !holdsMount(own.Target, launch.Mounts) {
			sockets = append(sockets, own.Target)
		}
	}
	switch {
	case k.ABI >= SocketABI:
		allow(&set, connectRights, sockets...)
	case k.Supervisor:
		launch.Supervised, launch.Sockets = socketCalls(), sockets
	default:
		launch.Filter = sandboxFilterWithoutUnix()
	}
	launch.Landlock = set
	return launch
}

// allowReading allows some paths, each less those of shut that lie at or below it.
func allowReading(set *wire.Ruleset, shut []string, paths ...string) {
	for _, path := range paths {
		if slices.Contains(shut, path) {
			continue
		}
		except := slices.DeleteFunc(slices.Clone(shut), func(other string) bool { return !rules.Within(other, path) })
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: readRights, Except: except})
	}
}

func holdsMount(dir string, mounts []wire.Mount) bool {
	return slices.ContainsFunc(mounts, func(m wire.Mount) bool { return m.Target != dir && rules.Within(m.Target, dir) })
}

// Access is what is known of a line that keeps the user's view, and may only read.
type Access struct {
	// Writable are its redirections and its own directories. Hidden is not read even within them.
	Writable, Hidden []string
	// Closed are shut but for Readable and Revealed, which is read even within Hidden.
	Closed, Readable, Revealed []string
	Grant                      rules.Grant
}

// Landlocked derives the confinement of such a line.
func Landlocked(h Access, k Kernel) wire.Launch {
	set := ruleset(k.ABI, ll.ScopeSignal|ll.ScopeAbstractUnixSocket)
	// /dev holds the user's other terminals.
	allowReading(&set, slices.Concat(h.Hidden, h.Closed, []string{"/dev"}), "/")
	allowReading(&set, h.Hidden, slices.DeleteFunc(slices.Clone(h.Readable), func(path string) bool { return rules.WithinAny(path, h.Hidden) })...)
	for _, path := range h.Writable {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: writeRights, Except: h.Hidden})
	}
	allow(&set, deviceRights, wire.Devices...)
	allow(&set, readRights, h.Grant.Devices...)
	allowReading(&set, h.Hidden, h.Revealed...)
	allow(&set, connectRights, h.Grant.Sockets...)
	launch := wire.Launch{
		Landlock: set,
		Filter:   heldFilter(k, h.Grant.Filters),
		KeepCaps: 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH, // root still reads what root can
	}
	if k.ABI < signalABI && k.Supervisor {
		launch.Supervised = signalCalls()
	}
	return launch
}
