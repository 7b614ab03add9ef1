package sandbox

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/efr-dev/efr/internal/proctree"
)

// maxDepth ends a walk up the process tree that ids reused under it have bent into a cycle.
const maxDepth = 4096

// ownTick is when this process started. If that cannot be read it is 0, and no process counts as older.
var ownTick = sync.OnceValue(func() uint64 {
	stat, _ := proctree.StatOf(os.Getpid())
	return stat.Started
})

// FromCall reports whether a process descends from a call or from this daemon, also after setsid,
// a double fork or a restart of the daemon. Where it cannot tell, it says yes.
func FromCall(pid int) bool {
	self := os.Getpid()
	if pid == self {
		return false
	}
	if pid <= 0 {
		return true // it lives in a namespace that the daemon cannot see into
	}
	if marked, err := proctree.Marked(pid); marked || err != nil {
		return true
	}
	// Hooks and servers carry no mark, and root can shed it.
	for depth := range maxDepth {
		stat, err := proctree.StatOf(pid)
		switch {
		case stat.Parent == self:
			return true
		case err != nil:
			// With /proc mounted hidepid, the walk ends at another user's process, such as login.
			return depth == 0 || !errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
		case stat.Parent == 0, stat.Started < ownTick(): // nothing descends from a younger process
			return false
		}
		pid = stat.Parent
	}
	return true
}
