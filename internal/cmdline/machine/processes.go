package machine

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/efr-dev/efr/internal/cmdline"
)

func (machine) Processes() []cmdline.Process {
	entries, _ := os.ReadDir("/proc") // with none listed, no signal leaves the sandbox
	var processes []cmdline.Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, isOwn := ownProcess(pid); isOwn {
				processes = append(processes, process)
			}
		}
	}
	return processes
}

// ownProcess reads a process of the user's; see proc_pid_stat(5).
func ownProcess(pid int) (cmdline.Process, bool) {
	const stateField, parentField, startField = 0, 1, 19 // counted from after the name
	dir := "/proc/" + strconv.Itoa(pid)
	var owner syscall.Stat_t
	if syscall.Stat(dir, &owner) != nil || int(owner.Uid) != os.Getuid() {
		return cmdline.Process{}, false
	}
	stat := readSmall(dir + "/stat")
	// The name stands in brackets, and may hold any.
	nameStart, nameEnd := strings.IndexByte(stat, '(')+1, strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[nameEnd+1:])
	if nameEnd < nameStart || len(fields) <= startField || fields[stateField] == "Z" {
		return cmdline.Process{}, false
	}
	parent, _ := strconv.Atoi(fields[parentField]) // the kernel writes numbers
	started, _ := strconv.ParseUint(fields[startField], 10, 64)
	command := strings.TrimSpace(strings.ReplaceAll(readSmall(dir+"/cmdline"), "\x00", " "))
	return cmdline.Process{PID: pid, Parent: parent, Name: stat[nameStart:nameEnd], Command: command, Started: started}, true
}
