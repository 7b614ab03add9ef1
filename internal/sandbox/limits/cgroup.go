// Package limits ends a call that takes too much memory, too many processes or the last of the disk.
package limits

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// delegated is the cgroup below which efrd may make its own, with limits, or "". The user's systemd hands
// out such a one, in which efrd lies at some depth.
var delegated = sync.OnceValue(func() string {
	own, _ := os.ReadFile("/proc/self/cgroup") // none without cgroups
	path, unified := strings.CutPrefix(strings.TrimSpace(string(own)), "0::")
	if !unified {
		return ""
	}
	for dir := filepath.Join(cgroupRoot, path); dir != cgroupRoot; dir = filepath.Dir(dir) {
		text, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		controllers := strings.Fields(string(text))
		limits := slices.Contains(controllers, "memory") && slices.Contains(controllers, "pids")
		if limits && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil {
			return dir
		}
	}
	return ""
})

// Means says how the limits are kept on this machine.
func Means() string {
	if delegated() != "" {
		return "by a cgroup for each call"
	}
	return "by a look at each call ten times a second, as no cgroup is delegated to you"
}

// A cgroup is the directory of one. The empty one does nothing. The watch goes on beside it, so an error
// here loses only the kernel's promptness.
type cgroup string

func newCgroup(l Limits) cgroup {
	if delegated() == "" {
		return ""
	}
	dir, err := os.MkdirTemp(delegated(), "efr-call-")
	if err != nil {
		return ""
	}
	group := cgroup(dir)
	group.set("memory.max", l.Memory)
	group.set("memory.swap.max", 0)
	group.set("memory.oom.group", 1)
	group.set("pids.max", int64(l.Processes))
	return group
}

func (c cgroup) set(file string, value int64) {
	if c != "" {
		_ = os.WriteFile(filepath.Join(string(c), file), strconv.AppendInt(nil, value, 10), 0)
	}
}

func (c cgroup) add(pid int) { c.set("cgroup.procs", int64(pid)) }

// counted reports whether an event has happened in the group.
func (c cgroup) counted(file, event string) bool {
	if c == "" {
		return false
	}
	text, _ := os.ReadFile(filepath.Join(string(c), file))
	return numberAfter(string(text), event) > 0
}

func (c cgroup) remove() {
	if c != "" {
		_ = os.Remove(string(c))
	}
}
