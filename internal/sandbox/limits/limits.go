package limits

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// Limits are what one call may take. A zero field is no limit.
type Limits struct {
	// Memory is in bytes.
	Memory int64
	// Processes counts threads too, as the kernel does.
	Processes int
	// MinFree is the free disk, in bytes, that the call must leave where Private lies.
	MinFree int64
	// Private are the directories that efr keeps for the call's conversation.
	Private []string
}

// Of returns the limits for the config's keys, where a zero stands for the default.
func Of(memory int64, processes int, minFree int64) Limits {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // it fails only for a bad address
	return Limits{
		Memory:    cmp.Or(memory, int64(machine.Totalram)*int64(machine.Unit)/4*3),
		Processes: cmp.Or(processes, defaultProcesses),
		MinFree:   minFree,
	}
}

// defaultProcesses is far above what a parallel build with a browser takes, and an eighth of the
// fewest process ids that a system has.
const defaultProcesses = 4096
