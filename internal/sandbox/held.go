package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
)

// prepareHeld holds a call to reading. It makes no namespace, so ps, df and ls -l show what the user
// would see, and it needs no bubblewrap.
func (p *Process) prepareHeld(s *setup, command Command, c Confinement) error {
	m, places, tmp := p.box.manager, c.Policy.Places, p.box.Tmp()
	writable, err := s.openGrants(c.Grant.Write)
	if err != nil {
		return err
	}
	masks, err := m.guards.Masks(quarantine.Call{Policy: c.Policy, Grant: c.Grant, Notable: c.Notable})
	if err != nil {
		return err
	}
	hidden := append(hiddenPaths(c), masks...)
	if writable = append(writable, tmp); places.Scratch != "" {
		writable = append(writable, places.Scratch)
	}
	kernel, _ := m.Kernel()
	s.launch = plan.Held(plan.Hold{Writable: writable, Hidden: hidden, Grant: c.Grant}, kernel)
	s.launch.Env = heldEnv(command.Env, tmp)
	p.hints = hinter{places: places, dir: command.Dir, held: true, hidden: hidden}
	return nil
}

// heldEnv points at the conversation's /tmp what tools write even as they only read.
func heldEnv(env []string, tmp string) []string {
	env = rules.SetEnv(slices.Clone(env), "TMPDIR", tmp)
	env = rules.SetEnv(env, "GOCACHE", filepath.Join(tmp, "go-build"))
	env = rules.SetEnv(env, "npm_config_logs_dir", filepath.Join(tmp, "npm-logs"))
	// To tell whether a file has changed, Git LFS stores it.
	return gitrepo.WithSetting(env, "lfs.storage", filepath.Join(tmp, "lfs"))
}

// CanHold reports whether this kernel really holds a call to reading.
func (b *Box) CanHold() bool { return b.manager.abi > 0 }
