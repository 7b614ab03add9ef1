// Package sandbox starts the processes of a call, confines them and ends them.
//
//	box := manager.Box(conversation)
//	process, err := box.Start(ctx, command, confinement)
//	exit, err := process.Wait()
//
// Every call runs under an efr-sandbox of its own, which ends all that the call started when the
// command ends or the daemon goes. What else holds depends on the placement:
//
//   - In the sandbox, namespaces give the call its own view of files, processes and the network, and
//     Landlock and seccomp hold it there. A check after the call catches what a mount cannot: a
//     file that runs code and did not exist before.
//   - A landlocked call keeps the user's view, and Landlock and seccomp let it only read.
//   - A call that runs as the user is not confined.
//
// Nothing here limits processor time, and what a call writes into the project runs
// with the user's rights when the user builds it. If a layer cannot be set up, the call does not run.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
	"github.com/efr-dev/efr/internal/spawn"
)

const helperName = "efr-sandbox"

var errClosed = errors.New("the sandbox has been closed")

// Options configure a [Manager].
type Options struct {
	// Dir holds the cache layers, the private /tmp directories and the quarantine.
	Dir string
	// Helper is the path of efr-sandbox. Empty means beside this program, else on PATH.
	Helper string
	// Trust says where programs may be taken from, whatever PATH says. Nil trusts only the system's.
	Trust func() spawn.Trust
}

// Manager holds what all conversations share. It starts nothing before the first call.
type Manager struct {
	options Options
	launching

	caches *cache.Store
	guards quarantine.Memory
	alarms alarms
	// tidying counts what clears old boxes away.
	tidying sync.WaitGroup

	mu     sync.Mutex
	boxes  map[string]*Box
	calls  map[*Process]struct{}
	closed bool
	// recovered are the notices of the checks that an earlier efrd has left undone.
	recovered []string
	// expiredAt is when old boxes were last cleared away.
	expiredAt time.Time
}

// NewManager returns the daemon's one manager.
func NewManager(options Options) *Manager {
	options.Dir = safepath.Resolve(options.Dir)
	m := &Manager{
		options:   options,
		launching: launching{abi: landlockABI()},
		caches:    cache.NewStore(filepath.Join(options.Dir, "layers")),
		boxes:     map[string]*Box{},
		calls:     map[*Process]struct{}{},
	}
	m.supervisorLack = sync.OnceValue(m.trySupervisor)
	return m
}

// Close ends every call, but for those that may outlive the daemon.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.closed = true
	boxes := slices.Collect(maps.Values(m.boxes))
	m.mu.Unlock()
	var err error
	for _, box := range boxes {
		err = errors.Join(err, box.Close())
	}
	m.tidying.Wait()
	m.caches.Wait()
	m.alarms.close()
	m.launching.close() //nolint:staticcheck // the field says what is closed
	return err
}

// running lists the calls of one box, or of all if it is nil.
func (m *Manager) running(box *Box) []*Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	var calls []*Process
	for p := range m.calls {
		if box == nil || p.box == box {
			calls = append(calls, p)
		}
	}
	return calls
}

// HelperProgram finds efr-sandbox.
func (m *Manager) HelperProgram() (spawn.Program, error) {
	if m.options.Helper != "" {
		return spawn.Protected(m.options.Helper)
	}
	if self, err := os.Executable(); err == nil {
		if beside, err := spawn.Protected(filepath.Join(filepath.Dir(self), helperName)); err == nil {
			return beside, nil
		}
	}
	found, err := m.program(helperName)
	if err != nil {
		return found, fmt.Errorf("%w; install it beside efrd", err)
	}
	return found, nil
}

// program finds a program on the daemon's PATH, where no sandboxed call can have put it.
func (m *Manager) program(name string) (spawn.Program, error) {
	return m.trust().Find(name, os.Environ())
}

func (m *Manager) trust() spawn.Trust {
	if m.options.Trust == nil {
		return spawn.Trust{}
	}
	return m.options.Trust()
}
