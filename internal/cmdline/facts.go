package cmdline

import (
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// Machine answers what the reader must know beyond a line and the names on the disk. The reader itself
// opens no file and starts no program. Paths are those of efrd's own view.
type Machine interface {
	// Repository describes the repository whose work tree or git directory is dir. Where there is none,
	// it has only the user's own config.
	Repository(dir string) (Repository, error)
	// Differing returns those of some files of a work tree that are not the same in all of some
	// revisions, of which "" is the work tree itself. In doubt a file differs.
	Differing(workTree string, files, revisions []string) []string
	// SetByAgent reports whether a call of the agent's made a setting that names an address.
	SetByAgent(gitrepo.Setting) bool
	// CallsCanWrite reports whether a sandboxed call of any conversation can write a path.
	CallsCanWrite(path string) bool
	// ServingMayRunCode reports whether this machine's sshd, asked by git for a path, may run what a call has
	// written, or hand out a secret.
	ServingMayRunCode(path string) bool
	// MayBePartial reports whether the repository of a work tree may be a partial clone.
	MayBePartial(workTree string) bool
	// HasNetrc reports whether the user's .netrc has a login for a host.
	HasNetrc(host string) bool
	// HasHooks reports whether a push to the repository at a path may run code.
	HasHooks(path string) bool

	// SSHTarget says where the user's ssh config leads. User and port may be empty.
	SSHTarget(user, host, port string) SSHTarget
	// Forges maps the hosts that gh is logged in to to the protocol by which it clones.
	Forges() map[string]string
	// ToolLogin returns what a grant would open to one of [rules.LoginTools].
	ToolLogin(program string) rules.LoginUse

	// Processes lists the user's own.
	Processes() []Process
	// HomeOf returns an account's home, or "".
	HomeOf(account string) string
}

// Repository is what git would go by in one directory.
type Repository struct {
	Config gitrepo.Config
	// Modules is its .gitmodules, and LFS its .lfsconfig.
	Modules, LFS gitrepo.Config
	// Branch is the one that is checked out, or "".
	Branch string
	HasRef func(fullName string) bool
}

// SSHTarget is the server that a destination stands for.
type SSHTarget struct {
	Host, Port  string
	ThisMachine bool
}

// Process is one of the user's processes.
type Process struct {
	PID, Parent int
	// Name is the kernel's short one, and Command its arguments, parted by spaces.
	Name, Command string
	// Started is its start in clock ticks since boot.
	Started uint64
}
