package proctree

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The mark of a call is a lower hard limit on file locks than the daemon has. Linux has not enforced
// that limit since 2.4, every child inherits it and only root can raise it. So unlike a place in the
// process tree, it outlasts the death of the call's subreaper and a restart of the daemon.

// Mark marks this process, and all that it starts, as part of a call.
func Mark() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit); err != nil {
		return err
	}
	lower := min(max(limit.Max, 1), 1<<31) - 1
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: lower, Max: lower})
}

// Marked reports whether a process is marked as part of a call, compared with this one. It reads
// /proc, since prlimit refuses a process of another group, such as a shell after newgrp.
func Marked(pid int) (bool, error) {
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &own); err != nil {
		return false, err
	}
	limits, err := os.ReadFile(File(pid, "limits"))
	if err != nil {
		return false, err
	}
	_, row, _ := strings.Cut(string(limits), "Max file locks")
	columns := strings.Fields(row)
	if len(columns) < 2 {
		return false, fmt.Errorf("process %d has no limits in /proc", pid)
	}
	if columns[1] == "unlimited" {
		return false, nil
	}
	hard, err := strconv.ParseUint(columns[1], 10, 64)
	return hard < own.Max, err
}

// InCall reports whether this process is marked. Unlike [Marked] it needs no daemon to compare with, and
// takes the limit that [Mark] sets where there was none.
func InCall() bool {
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil && limit.Max < 1<<31 && limit.Max >= 1<<31-16
}
