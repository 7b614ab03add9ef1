package machine

import (
	"strings"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/proctree"
)

func (machine) Processes() (processes []cmdline.Process) {
	all, _ := proctree.All() // with none listed, no signal leaves the sandbox
	for _, pid := range all {
		if !proctree.IsOwn(pid) {
			continue
		}
		if stat, err := proctree.StatOf(pid); err == nil && !stat.Zombie {
			command := strings.Join(proctree.Arguments(pid), " ")
			processes = append(processes, cmdline.Process{PID: pid, Parent: stat.Parent, Name: stat.Name, Command: command, Started: stat.Started})
		}
	}
	return processes
}
