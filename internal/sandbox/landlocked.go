package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// prepareLandlocked holds a call to reading. It makes no namespace, so ps, df and ls -l show what the user
// would see, and it needs no bubblewrap.
func (p *Process) prepareLandlocked(s *setup, command Command, c Confinement) error {
	m, tmp := p.box.manager, p.box.Tmp()
	writable, err := s.openGrants(c.Grant.Write)
	if err != nil {
		return err
	}
	s.view, err = c.Of(view.Request{Grant: c.Grant, Granted: writable, Program: command.Argv[0], Dir: command.Dir, OnlyReads: true})
	if err != nil {
		return err
	}
	v := s.view
	hidden := unborn(v)
	for _, mask := range v.Masks {
		hidden = append(hidden, mask.Path)
	}
	readable := slices.Concat(v.Roots, v.Readable)
	for _, setting := range v.Settings {
		if setting.HoldsLogin {
			hidden = append(hidden, setting.Path) // Landlock cannot put another file in its place
		} else {
			readable = append(readable, setting.Path)
		}
	}
	kernel, _ := m.Kernel()
	s.launch = plan.Landlocked(plan.Access{
		Writable: append(slices.Clip(v.Granted), tmp), Hidden: hidden, Closed: v.Closed, Readable: readable, Revealed: v.Unmasked, Grant: c.Grant,
	}, kernel)
	s.launch.Env = landlockedEnv(v.GitEnv(v.Env(command.Env), command.Dir), tmp)
	p.hints = hinter{view: v, env: s.launch.Env, landlocked: true, hidden: hidden}
	return nil
}

// landlockedEnv points at the conversation's /tmp what tools write even as they only read.
func landlockedEnv(env []string, tmp string) []string {
	env = rules.SetEnv(slices.Clone(env), "TMPDIR", tmp)
	env = rules.SetEnv(env, "GOCACHE", filepath.Join(tmp, "go-build"))
	env = rules.SetEnv(env, "npm_config_logs_dir", filepath.Join(tmp, "npm-logs"))
	// To tell whether a file has changed, Git LFS stores it.
	return gitrepo.WithSetting(env, "lfs.storage", filepath.Join(tmp, "lfs"))
}

// HasLandlock reports whether this kernel really holds a call to reading.
func (b *Box) HasLandlock() bool { return b.manager.abi > 0 }
