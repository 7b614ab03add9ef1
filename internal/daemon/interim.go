package daemon

import (
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools"
)

func (d *Daemon) openShells() *shell.Manager { return &shell.Manager{Scratch: d.paths.Scratch()} }

func (d *Daemon) runningJobs() int { return 0 }

func shellTools() []tools.Tool { return nil }
