package proctree

import (
	"os"

	"golang.org/x/sys/unix"
)

// The mark of a call is a lower hard limit on file locks than the daemon has. Linux has not enforced
// that limit since 2.4, every child inherits it and only root can raise it. So unlike a place in the
// process tree, it outlasts the death of the call's subreaper and a restart of the daemon.

// Mark marks this process, and all that it starts, as part of a call.
func Mark() error {
	limit, err := lockLimit(0)
	if err != nil {
		return err
	}
	limit = min(max(limit, 1), 1<<31) - 1
	return unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: limit, Max: limit}, nil)
}

// Marked reports whether a process is marked as part of a call, compared with this one.
func Marked(pid int) (bool, error) {
	own, err := lockLimit(0)
	if err != nil {
		return false, err
	}
	other, err := lockLimit(pid)
	return other < own, err
}

func lockLimit(pid int) (uint64, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Max, os.NewSyscallError("prlimit", err)
}
