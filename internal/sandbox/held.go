package sandbox

import (
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// prepareHeld holds a call to reading. It makes no namespace, so ps, df and ls -l show what the user
// would see, and it needs no bubblewrap.
func (p *Process) prepareHeld(s *setup, command Command, c Confinement) error {
	places, tmp := c.Policy.Places, p.box.Tmp()
	writable, err := s.openGrants(c.Grant.Write)
	if err != nil {
		return err
	}
	project, err := p.box.manager.listProject(c)
	if err != nil {
		return err
	}
	hidden := hiddenPaths(c)
	for _, mask := range project.masks {
		hidden = append(hidden, mask.path)
	}
	if writable = append(writable, tmp); places.Scratch != "" {
		writable = append(writable, places.Scratch)
	}
	s.launch = heldLaunch(writable, hidden, c.Grant, p.box.manager.abi)
	s.launch.Env = setEnv(slices.Clone(command.Env), "TMPDIR", tmp)
	p.hints = hinter{places: places, dir: command.Dir, held: true, hidden: hidden}
	return nil
}

func heldLaunch(writable, hidden []string, grant rules.Grant, abi int) wire.Launch {
	set := ruleset(abi, ll.ScopeSignal|ll.ScopeAbstractUnixSocket)
	// /dev holds the user's other terminals.
	set.Rules = []wire.Rule{{Path: "/", Access: readRights, Except: append(slices.Clone(hidden), "/dev")}}
	for _, path := range writable {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: writeRights, Except: hidden})
	}
	allow(&set, deviceRights, wire.Devices...)
	allow(&set, readRights, shmDir)
	allow(&set, readRights, grant.Devices...)
	for _, path := range grant.Unmask {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: readRights, Except: hidden})
	}
	allow(&set, connectRights, grant.Sockets...)
	return wire.Launch{
		Landlock: set,
		Filter:   heldFilter(abi >= fullABI),
		KeepCaps: 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH, // root still reads what root can
	}
}
