// Package sandbox starts the processes of a call, confines them and ends them.
//
//	box := manager.Box(conversation)
//	process, err := box.Start(ctx, command, confinement)
//	exit, err := process.Wait()
package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/efr-dev/efr/internal/rules"
)

var errUnbuilt = errors.New("the launcher is not built yet")

// Options configure a [Manager].
type Options struct {
	// Dir holds the cache layers, the private /tmp directories and the quarantine.
	Dir string
	// Helper is the path of efr-sandbox. Empty means beside this program, else on PATH.
	Helper string
}

// Manager holds what all conversations share. It starts nothing before the first call.
type Manager struct{}

// NewManager returns the daemon's one manager.
func NewManager(Options) *Manager { return &Manager{} }

// Close ends every call, but for those that may outlive the daemon.
func (m *Manager) Close() error { return nil }

// Unavailable says why auto cannot run here.
type Unavailable struct {
	// Short is such as "Landlock ABI 6 found".
	Short string
	// Long is such as "Landlock ABI 6 found; auto needs 9 (Linux 7.1)".
	Long string
	// Fix is the way out.
	Fix string
}

func (u *Unavailable) Error() string { return u.Long }

// Available returns nil if auto can run, else an [*Unavailable]. It is cheap after a success.
func (m *Manager) Available(minABI int) error { return errUnbuilt }

// FromCall reports whether a process descends from a call or from this daemon, also after setsid,
// a double fork or a restart of the daemon. Where it cannot tell, it says yes.
func FromCall(pid int) bool { return false }

// Box is one conversation's sandbox: its /tmp, its /dev/shm and its loopback network.
type Box struct{}

// Box returns the box of a conversation, the same one until it is closed. It starts nothing.
func (m *Manager) Box(conversation string) *Box { return &Box{} }

// Tmp is the host directory that the box's calls see as /tmp. It exists.
func (b *Box) Tmp() string { return "" }

// HostPath returns where the host keeps what a sandboxed call sees at an absolute, clean path. It
// differs only in /tmp and /dev/shm, and there not for a home or project that lies under /tmp.
func (b *Box) HostPath(places *rules.Places, path string) string { return path }

// Listen listens on 127.0.0.1 inside the box. Port 0 picks a free one.
func (b *Box) Listen(port int) (net.Listener, error) { return nil, errUnbuilt }

// Dial connects to a port of the box's loopback, on 127.0.0.1 or ::1.
func (b *Box) Dial(ctx context.Context, port int) (net.Conn, error) { return nil, errUnbuilt }

// Close ends the box's calls and its network. Its files stay, for when the conversation resumes.
func (b *Box) Close() error { return nil }

// Command is a program to start. It always gets a session of its own.
type Command struct {
	// Argv[0] is the program's absolute path.
	Argv []string
	Env  []string
	// Dir is the working directory, as the call sees it.
	Dir string
	// Files become descriptors 0, 1, 2 and so on, in blocking mode; nil is /dev/null. The caller may
	// close them once Start returns.
	Files []*os.File
	// Terminal, if set, is the slave side of a pty, and becomes the controlling terminal.
	Terminal *os.File
}

// Confinement says where a call runs. Its zero placement is the sandbox.
type Confinement struct {
	Placement rules.Placement
	// Grant widens the call. A path of Grant.Write that does not exist is made first: a directory
	// if it ends in a slash, else an empty file. It is removed again if the call leaves it alone.
	Grant rules.Grant
	// Policy gives the places and the user's rules. AsUser does not need it.
	Policy rules.Policy
	// Notable lists the project's paths for which Places.Notable holds, as they are now. It is
	// called before the call and after it, and may be nil where there is no project.
	Notable func() ([]Entry, error)

	// MinABI, Caches and MaxCacheSize are the config's [sandbox] keys.
	MinABI       int
	Caches       []string
	MaxCacheSize int64
}

// Entry is a path of the project: a file, a link, or a repository's .git.
type Entry struct {
	// Path is relative to the project's root.
	Path    string
	Tracked bool
}

// Start starts a command. An error means that it did not run at all. When ctx ends, the call is
// killed. In the sandbox, the terminal's secret-like variables are dropped from Env, TMPDIR is
// /tmp, and a tool whose cache the user does not have yet is pointed at a private one. A held call
// can write its grant, $SCRATCH and [Box.Tmp], which is its TMPDIR.
func (b *Box) Start(ctx context.Context, command Command, confinement Confinement) (*Process, error) {
	return nil, errUnbuilt
}

// Process is a running call: a command and all that it starts.
type Process struct{}

// Exit is how a call ended.
type Exit struct {
	// Code is the command's status, or 128 plus the number of the signal that ended it.
	Code   int
	Signal syscall.Signal
	// Notices say what the check after the call did, such as a move to quarantine. They are for the
	// user and for the model.
	Notices []string
}

// Signal signals the command's process group.
func (p *Process) Signal(signal syscall.Signal) error { return errUnbuilt }

// Kill ends every process of the call, also under Grant.Outlive. It does not wait.
func (p *Process) Kill() {}

// Wait returns once the command has ended, all that it started is gone (but for Grant.Outlive) and
// the check after the call is done. An error is efr's own failure. It may be called more than once.
func (p *Process) Wait() (Exit, error) { return Exit{}, errUnbuilt }

// Hint returns a sentence or two for the model if the output of a failed call shows that its
// confinement caused the failure, with the needs that would lift it. Else it returns "".
func (p *Process) Hint(output string) string { return "" }

// Ports lists the TCP ports on which the call's processes listen.
func (p *Process) Ports() ([]int, error) { return nil, errUnbuilt }

// Owns reports whether a connection accepted from [Box.Listen] comes from this call. It takes
// about a millisecond.
func (p *Process) Owns(conn net.Conn) bool { return false }
