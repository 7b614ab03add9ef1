// Package proctree reads who started whom from /proc.
package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
)

// Birth says where a process comes from.
type Birth struct {
	// Parent is 0 at the top of a namespace.
	Parent int
	// Tick counts the clock's ticks from boot to the process's start.
	Tick uint64
}

// BirthOf reads fields 4 and 22 of proc_pid_stat(5).
func BirthOf(pid int) (Birth, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Birth{}, err
	}
	// A process picks its own name, field 2, so only the last parenthesis is the kernel's.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const first = 3
	if len(fields) <= 22-first {
		return Birth{}, fmt.Errorf("process %d has no parent in /proc", pid)
	}
	parent, parentErr := strconv.Atoi(string(fields[4-first]))
	tick, tickErr := strconv.ParseUint(string(fields[22-first]), 10, 64)
	return Birth{parent, tick}, errors.Join(parentErr, tickErr)
}

// Descendants lists the processes below one, parents first.
func Descendants(pid int) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			if birth, err := BirthOf(child); err == nil {
				children[birth.Parent] = append(children[birth.Parent], child)
			}
		}
	}
	found := []int{pid}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i]) // an id that was reused during the scan can make a cycle
	}
	return found[1:], nil
}
