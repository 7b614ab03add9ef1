package conversation

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// Delete removes conversations from the log, with their $SCRATCH and their /tmp, and their prompts from the
// snapshots. It returns their whole ids.
func (m *Manager) Delete(names []string) (ids []string, err error) {
	for _, name := range names {
		if name == "" {
			return nil, status.Error(codes.InvalidArgument, "the id is empty; efr history lists them")
		}
		found, err := m.find(name)
		if err != nil {
			return nil, err
		}
		if !m.release(found.Id) {
			return nil, precondition(fmt.Errorf("a turn or a job runs in the conversation %s; stop that first", found.Id))
		}
		ids = append(ids, found.Id)
	}
	for _, id := range ids {
		hostfs.RemoveAll(filepath.Join(m.gate.Paths.Scratch(), id))
		m.gate.Sandbox.Box(id).Discard("")
	}
	return ids, errors.Join(m.gate.Log.Delete(ids...), m.gate.Snapshots.Unlabel(ids))
}

// release takes a conversation out of memory, and reports whether it could.
func (m *Manager) release(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.forget(id)
}

// scratchAge is how long the $SCRATCH of a conversation outlasts its last turn.
const scratchAge = 30 * 24 * time.Hour

// Trim deletes the conversations that are older than history.max_age, and each $SCRATCH that is long unused.
func (m *Manager) Trim(now time.Time) error {
	setup, err := m.Setup()
	if err != nil {
		return err
	}
	list, err := m.gate.Log.Conversations("")
	if err != nil {
		return err
	}
	var old []string
	lastTurn := map[string]time.Time{}
	for _, c := range list {
		lastTurn[c.Id] = c.Updated.AsTime()
		if limit := setup.Config.History.MaxAge.Duration; limit > 0 && now.Sub(lastTurn[c.Id]) > limit && m.release(c.Id) {
			old = append(old, c.Id)
		}
	}
	m.FreeScratch(func(id string, changed time.Time) bool {
		return min(now.Sub(lastTurn[id]), now.Sub(changed)) > scratchAge
	})
	if len(old) > 0 {
		_, err = m.Delete(old)
	}
	return err
}

// FreeScratch removes each $SCRATCH that passes a test, and in whose conversation nothing runs.
func (m *Manager) FreeScratch(test func(id string, changed time.Time) bool) {
	entries, _ := os.ReadDir(m.gate.Paths.Scratch()) // there is none before the first turn
	for _, entry := range entries {
		m.mu.Lock()
		idle := !m.live[entry.Name()].inUse()
		m.mu.Unlock()
		if info, err := entry.Info(); err == nil && idle && test(entry.Name(), info.ModTime()) {
			hostfs.RemoveAll(filepath.Join(m.gate.Paths.Scratch(), entry.Name()))
		}
	}
}
