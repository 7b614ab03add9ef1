package tools

import (
	"errors"
	"os"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

func TestOnlyTheSocketOfAKilledDaemonIsRemoved(t *testing.T) {
	parent, err := os.MkdirTemp("", "efr-") // t.TempDir may be too long for a socket
	rig.Must(t, err)
	defer os.RemoveAll(parent)
	live, liveErr := listenForAgent(parent)
	killed, killedErr := listenForAgent(parent)
	rig.Must(t, errors.Join(liveErr, killedErr))
	defer live.Close()
	defer killed.Close()

	rig.Must(t, killed.lock.Close())
	rig.Eventually(t, "the dead socket to go", func() bool { // another test's child may share the lock until its exec
		removeDeadSockets(parent)
		return !hostfs.Exists(killed.dir)
	})
	if !hostfs.Exists(live.Addr().String()) {
		t.Error("a socket that is in use has gone")
	}
	live.remove()
}
