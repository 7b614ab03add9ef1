// Package wire is what efrd and efr-sandbox say to each other: an [Order] one way and a [Report]
// the other, each with open files. It imports little, because efr-sandbox starts for every call.
package wire

// Role is the first argument of efr-sandbox.
type Role string

// The roles.
const (
	// Keeper is the long-lived process in bubblewrap that holds the cache overlays, and makes
	// network namespaces and each Init.
	Keeper Role = "keeper"
	// Init is process 1 of a namespace that the keeper made, for one call at a time. It makes each
	// call's mounts.
	Init Role = "init"
	// BwrapInit is process 1 of a call with a bubblewrap of its own, which has made the mounts.
	BwrapInit Role = "bwrap-init"
	// Reaper is the subreaper of a call that has no namespaces.
	Reaper Role = "reaper"
	// Probe tries one thing that the sandbox should stop.
	Probe Role = "probe"
	// Stub hands its arguments and standard streams to the socket of a lent login.
	Stub Role = "stub"
	// Bwrap stands in for bubblewrap, for a wrapped agent that has a sandbox of its own.
	Bwrap Role = "bwrap"
)

// TrialSecret is what the files and variables hold that a [Probe] tries to read.
const TrialSecret = "the secret of a trial"

// ControlFD is the descriptor on which efr-sandbox finds its [Conn].
const ControlFD = 3

// Devices are those that every confined call may use.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// Op is what an [Order] asks for.
type Op int

// The orders to a call's helper, then those to the keeper.
const (
	Start  Op = iota + 1 // Launch, with its files; an Init gets its network namespace after them
	Signal               // Number is the signal
	Cover                // Launch.Mounts are masks for files that have appeared
	Pause                // stops all processes of a sandboxed call, and is answered
	Resume               // lets them go on, once every mask is in place
	Socket               // a TCP socket of family Number; the keeper is sent the network namespace

	Spawn      // an Init that listens on the file sent; there is no answer
	NewNetwork // answered with the namespace
	Overlay    // Paths are the lower, upper and work directories and the mount point
	Unmount    // Paths[0]
	Refresh    // has the overlay at Paths[0] forget what it has seen of its lower directory
)

// Order is a message from efrd.
type Order struct {
	Op     Op
	Number int
	Paths  []string
	Launch Launch
}

// Launch is a command and its confinement.
type Launch struct {
	Argv, Env []string
	Dir       string
	// Terminal is the index of the file that is the controlling terminal, or -1.
	Terminal int
	// Outlive leaves what the command started running when it ends.
	Outlive bool

	// Mounts are made in order.
	Mounts []Mount
	// Filter is a seccomp program. A launch that has one is confined: it also loses its
	// capabilities, but for those in the mask KeepCaps, and gets Landlock.
	Filter   string
	KeepCaps int
	Landlock Ruleset
	// Supervised is a second seccomp program, whose calls the helper judges and carries out.
	Supervised string
	// Sockets are what the supervisor lets the call reach beside the sockets of its own network
	// namespace: socket files, and directories that stand for all on their mount.
	Sockets []string
	// Umask is -1 for the helper's own.
	Umask int
}

// MountKind says what a [Mount] puts at its target.
type MountKind int

// The kinds of mount. Of two at one target, the greater goes on top.
const (
	Pin      MountKind = iota // the directory itself, which then cannot be renamed; pins come first
	Link                      // no mount, but a symbolic link to Data
	Folder                    // no mount, but an empty directory
	Closed                    // an empty read-only directory, in which the paths that are opened are mounted
	Expose                    // Source, read-only
	Writable                  // Source
	Device                    // Source, a device
	Protect                   // what is there already, read-only; with a Source, that copy of it, writable
	HideFile                  // a read-only file that holds Data
	SealFile                  // a file that cannot be opened
	HideDir                   // an empty read-only directory
)

// Covers reports whether the mount takes something away, and so must stay in place.
func (k MountKind) Covers() bool { return k >= Protect }

// Hides reports whether the mount is a mask.
func (k MountKind) Hides() bool { return k > Protect }

// Mount is one step from the host's read-only tree to a call's view. No path has a link in it.
type Mount struct {
	Kind           MountKind
	Source, Target string
	Data           string
	// Make says that the target lies in a directory of efr's own, and is made if it is missing.
	Make bool
	// Watch says that [Report.Opened] names this mask if the call opens it.
	Watch bool
	// NoLinks says that no symbolic link on the mount is followed. Bubblewrap cannot do that.
	NoLinks bool
}

// Ruleset is a Landlock ruleset. One that handles nothing is not applied.
type Ruleset struct {
	Handled, Scoped int
	Rules           []Rule
}

// Rule allows access at and below a path, if it exists.
type Rule struct {
	Path   string
	Access int
	// Except lists paths below Path that are left out, whether they exist or not. Landlock can only
	// allow, so this becomes a rule for each of their present siblings, at every level.
	Except []string
	// OfMask says that the rule holds only if a mount lies on Path, so that a file which takes a mask's place stays shut.
	OfMask bool
}

// Event is what a [Report] tells.
type Event int

// The events.
const (
	Failed  Event = iota // Error says why
	Done                 // an order was carried out; a file may come with it
	Started              // Number is the command's process id
	Exited               // Number is the command's wait status
)

// Report is a message from efr-sandbox.
type Report struct {
	Event  Event
	Number int
	Error  string
	// Last says, with Exited, that the helper takes no further call.
	Last bool
	// Opened lists, with Exited, the watched masks that the call opened.
	Opened []string
}

func (o *Order) fields(c *codec) {
	number(c, &o.Op)
	number(c, &o.Number)
	list(c, &o.Paths, text)
	l := &o.Launch
	list(c, &l.Argv, text)
	list(c, &l.Env, text)
	text(c, &l.Dir)
	number(c, &l.Terminal)
	flag(c, &l.Outlive)
	list(c, &l.Mounts, func(c *codec, m *Mount) {
		number(c, &m.Kind)
		text(c, &m.Source)
		text(c, &m.Target)
		text(c, &m.Data)
		flag(c, &m.Make)
		flag(c, &m.Watch)
		flag(c, &m.NoLinks)
	})
	text(c, &l.Filter)
	number(c, &l.KeepCaps)
	text(c, &l.Supervised)
	list(c, &l.Sockets, text)
	number(c, &l.Umask)
	number(c, &l.Landlock.Handled)
	number(c, &l.Landlock.Scoped)
	list(c, &l.Landlock.Rules, func(c *codec, r *Rule) {
		text(c, &r.Path)
		number(c, &r.Access)
		list(c, &r.Except, text)
		flag(c, &r.OfMask)
	})
}

func (r *Report) fields(c *codec) {
	number(c, &r.Event)
	number(c, &r.Number)
	text(c, &r.Error)
	flag(c, &r.Last)
	list(c, &r.Opened, text)
}
