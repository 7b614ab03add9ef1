// Package proctree reads who started whom from /proc.
package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// Birth says where a process comes from.
type Birth struct {
	// Parent is 0 at the top of a namespace.
	Parent int
	// Tick counts the clock's ticks from boot to the process's start.
	Tick uint64
	// Worked counts the ticks for which it has run since.
	Worked uint64
}

// BirthOf reads fields 4, 14, 15 and 22 of proc_pid_stat(5).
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
	user, userErr := strconv.ParseUint(string(fields[14-first]), 10, 64)
	system, systemErr := strconv.ParseUint(string(fields[15-first]), 10, 64)
	return Birth{parent, tick, user + system}, errors.Join(parentErr, tickErr, userErr, systemErr)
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

// Status is what a thread's /proc/ID/status says of its process.
type Status struct {
	// Process is the id of the thread's process.
	Process, Threads int
	// Memory is what the process holds that no file backs, in bytes.
	Memory int64
}

// StatusOf reads the status of a process or a thread.
func StatusOf(id int) (Status, error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(id) + "/status")
	// A line break in the name that a process picks is escaped, so each label is the kernel's.
	field := func(label string) int {
		_, rest, _ := bytes.Cut(text, []byte("\n"+label+":"))
		line, _, _ := bytes.Cut(rest, []byte("\n"))
		number, _ := strconv.Atoi(string(bytes.TrimSpace(bytes.TrimSuffix(line, []byte("kB"))))) // a zombie has no memory
		return number
	}
	return Status{Process: field("Tgid"), Threads: field("Threads"), Memory: int64(field("RssAnon")+field("RssShmem")) << 10}, err
}

// Children lists the children of a process's threads. Unlike [Descendants] it does not read all of /proc,
// and may miss one that changes its parent meanwhile.
func Children(pid int) (children []int) {
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/children") // the pattern is well-formed
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread has just ended
		for word := range bytes.FieldsSeq(text) {
			if child, err := strconv.Atoi(string(word)); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}
