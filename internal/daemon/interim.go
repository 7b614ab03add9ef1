package daemon

import (
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools"
)

func (d *Daemon) openShells() *shell.Manager {
	return shell.NewManager(shell.Options{Paths: d.paths, Sandbox: d.sandbox})
}

func (d *Daemon) runningJobs() int { return 0 }

func shellTools() []tools.Tool { return []tools.Tool{tools.Shell{}, tools.Jobs{}} }
