// Package proctree is the one reader of what /proc says of processes: who started whom, and what each holds.
package proctree

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// File is the path of a file in a process's folder of /proc.
func File(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Stat is what proc_pid_stat(5) says of a process.
type Stat struct {
	// Name is the first 15 bytes of the program's name, unless the process has picked another.
	Name   string
	Zombie bool
	// Parent is 0 at the top of a namespace.
	Parent, Session int
	// Terminal is the device number of the controlling terminal, or 0.
	Terminal int
	// Started counts the clock's ticks from boot to the process's start. With the id, it names one process for good.
	Started uint64
	// Worked counts the ticks for which it has run since.
	Worked uint64
}

// StatOf reads a process's stat file.
func StatOf(pid int) (Stat, error) {
	text, err := os.ReadFile(File(pid, "stat"))
	if err != nil {
		return Stat{}, err
	}
	return parseStat(string(text))
}

func parseStat(text string) (Stat, error) {
	const state, parent, session, terminal, userTime, systemTime, started = 3, 4, 6, 7, 14, 15, 22 // as the manual page counts
	// A process picks its own name, field 2, so only the first and the last parenthesis are the kernel's.
	nameStart, nameEnd := strings.IndexByte(text, '(')+1, strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[nameEnd+1:])
	if nameEnd < nameStart || len(fields) <= started-state {
		return Stat{}, errors.New("a stat file in /proc is cut short")
	}
	var failure error
	number := func(field int) int64 {
		n, err := strconv.ParseInt(fields[field-state], 10, 64)
		failure = errors.Join(failure, err)
		return n
	}
	stat := Stat{
		Name: text[nameStart:nameEnd], Zombie: fields[0] == "Z",
		Parent: int(number(parent)), Session: int(number(session)), Terminal: int(number(terminal)),
		Started: uint64(number(started)), Worked: uint64(number(userTime) + number(systemTime)),
	}
	return stat, failure
}

// All lists the ids of all processes.
func All() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// Descendants lists the processes below one, parents first.
func Descendants(pid int) ([]int, error) {
	all, err := All()
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, child := range all {
		if stat, err := StatOf(child); err == nil {
			children[stat.Parent] = append(children[stat.Parent], child)
		}
	}
	found := []int{pid}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i]) // an id that was reused during the scan can make a cycle
	}
	return found[1:], nil
}

// IsOwn reports whether a process is one of this user's.
func IsOwn(pid int) bool {
	var folder syscall.Stat_t
	return syscall.Stat(File(pid, ""), &folder) == nil && int(folder.Uid) == os.Getuid()
}

// Arguments returns a process's command line, or nothing if it has ended.
func Arguments(pid int) []string { return words(File(pid, "cmdline")) }

// Environ returns the environment with which a process started, or nothing if that cannot be read.
func Environ(pid int) []string { return words(File(pid, "environ")) }

func words(file string) []string {
	text, _ := os.ReadFile(file) // an error leaves none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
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
	text, err := os.ReadFile(File(id, "status"))
	number := func(label string) int {
		n, _ := strconv.Atoi(labelled(text, label)) // a zombie has no memory
		return n
	}
	return Status{Process: number("Tgid"), Threads: number("Threads"), Memory: int64(number("RssAnon")+number("RssShmem")) << 10}, err
}

// labelled returns the value in a line such as "Label:  12 kB". A line break in the name that a process
// picks is escaped, so each label is the kernel's.
func labelled(text []byte, label string) string {
	_, rest, _ := bytes.Cut(text, []byte("\n"+label+":"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.TrimSpace(bytes.TrimSuffix(line, []byte("kB"))))
}

// ProportionalMemory is [Status.Memory] with what forked processes share divided among them. It is much slower.
func ProportionalMemory(pid int) int64 {
	text, err := os.ReadFile(File(pid, "smaps_rollup"))
	if err != nil {
		status, _ := StatusOf(pid) // a process can close the first file to others, but not this one
		return status.Memory
	}
	private, _ := strconv.ParseInt(labelled(text, "Pss_Anon"), 10, 64) // the kernel wrote both
	shared, _ := strconv.ParseInt(labelled(text, "Pss_Shmem"), 10, 64)
	return (private + shared) << 10
}

// Umask reads this process's umask. The system call would have to change it, under other threads.
func Umask() (uint32, error) {
	text, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	mask, err := strconv.ParseUint(labelled(text, "Umask"), 8, 32)
	return uint32(mask), err
}

// Children lists the children of a process's threads. Unlike [Descendants] it does not read all of /proc,
// and may miss one that changes its parent meanwhile.
func Children(pid int) (children []int) {
	threads, _ := os.ReadDir(File(pid, "task")) // it has just ended
	for _, thread := range threads {
		text, _ := os.ReadFile(File(pid, "task/"+thread.Name()+"/children")) // the thread has just ended
		for word := range bytes.FieldsSeq(text) {
			if child, err := strconv.Atoi(string(word)); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}
