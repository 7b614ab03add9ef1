package sandbox

import "github.com/efr-dev/efr/internal/sandbox/wire"

// bareLaunch is the confinement of a call that has no project and no places, and sees one program.
func (b *Box) bareLaunch(program string) wire.Launch {
	return sandboxLaunch(layout{tmp: b.Tmp(), shm: b.shm(), exposed: []string{program}}, b.manager.abi)
}
