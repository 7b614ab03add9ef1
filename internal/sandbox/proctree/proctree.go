// Package proctree reads who started whom from /proc.
package proctree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// Parent returns the id of a process's parent, which is 0 at the top of a namespace.
func Parent(pid int) (int, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, err
	}
	// A process picks its own name, so only the last parenthesis is the kernel's.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0, fmt.Errorf("process %d has no parent in /proc", pid)
	}
	return strconv.Atoi(string(fields[1]))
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
			if parent, err := Parent(child); err == nil {
				children[parent] = append(children[parent], child)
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
