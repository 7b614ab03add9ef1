// Package conversation knows the terminals, what each has chosen, and which turn may start.
//
//	opening, err := manager.FromTerminal(request)
//	turn, err := manager.Start(opening)
//
// It settles all that is fixed for a turn and hands that to the gate; the modes that a turn may have are
// the rules' to say. Its errors carry the status codes of the API.
package conversation

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools/mcptools"
)

// Options are what a [Manager] works with.
type Options struct {
	Gate *gate.Gate
	// Life ends, with [approval.ErrStopping], when the daemon is to stop.
	Life context.Context
	// Busy marks work that the daemon finishes before it stops. It fails once that is stopping.
	Busy func() (done func(), err error)
}

// Manager holds the conversations that are in use. It is safe for concurrent use.
type Manager struct {
	gate    *gate.Gate
	life    context.Context
	busy    func() (func(), error)
	shells  *shell.Manager
	servers *mcptools.Pool

	// answering lets one answer at a time decide whether it resumes a turn.
	answering sync.Mutex

	mu     sync.Mutex
	live   map[string]*conversation
	relays map[string]*relay
	// lastEnv is the environment of the latest prompt, for a turn that has no terminal.
	lastEnv []string
	// toldDamage is the log's damage that the user has been told of.
	toldDamage string
}

// NewManager returns the daemon's one manager.
func NewManager(options Options) *Manager {
	m := &Manager{
		gate: options.Gate, life: options.Life, busy: options.Busy, servers: mcptools.NewPool(options.Gate.Paths),
		live: map[string]*conversation{}, relays: map[string]*relay{}, lastEnv: os.Environ(),
	}
	m.shells = shell.NewManager(shell.Options{Paths: m.gate.Paths, Sandbox: m.gate.Sandbox, JobEnded: m.jobEnded})
	return m
}

// Close ends the jobs, the servers and the turns of other agents.
func (m *Manager) Close() {
	for _, r := range m.allRelays() {
		r.end()
	}
	m.servers.Close()
	m.shells.Close()
}

// Follow is told of each config that comes into force.
func (m *Manager) Follow(cfg *config.Config) { m.servers.Follow(cfg) }

// Shells holds the jobs of all conversations.
func (m *Manager) Shells() *shell.Manager { return m.shells }

// Setup returns the config and the projects that are in force.
func (m *Manager) Setup() (gate.Setup, error) {
	setup, err := m.gate.Settings.Current()
	if err != nil {
		return setup, precondition(err)
	}
	return setup, nil
}

// Models is how a terminal finds its models.
func (m *Manager) Models(cfg *config.Config, env []string) model.Setup {
	return m.gate.Models(cfg, env)
}

func precondition(err error) error { return status.Error(codes.FailedPrecondition, err.Error()) }

// Caller is a terminal, with its directory and environment.
type Caller struct {
	Terminal, Dir string
	Env           []string
	Umask         *fs.FileMode
}

// CallerOf reads a caller of the API, which may be nil.
func CallerOf(c *efrv1.Caller) Caller {
	from := Caller{Terminal: c.GetTerminal(), Dir: string(c.GetDir())}
	for _, pair := range c.GetEnv() {
		from.Env = append(from.Env, string(pair))
	}
	if c != nil && c.Umask != nil {
		from.Umask = new(fs.FileMode(*c.Umask).Perm())
	}
	return from
}

// conversation is one that is in memory. The manager's mutex guards it.
type conversation struct {
	*gate.Conversation
	// from is the terminal of its latest prompt.
	from Caller
	// turn is the model's turn that runs, if one does. calls counts the turns with no model beside it.
	turn  *Turn
	calls int
	// ended are the jobs that ended while a turn ran.
	ended   []shell.Job
	lastUse time.Time
}

func (c *conversation) inUse() bool {
	return c != nil && (c.turn != nil || c.calls > 0 || c.Shell.HasJobs())
}

// A conversation that leaves the memory loses its hidden shell's state and its yeses, as at a restart.
const (
	maxLive = 256
	maxIdle = 7 * 24 * time.Hour
)

func (m *Manager) conversation(id string) *conversation {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.live[id] == nil {
		m.evict(time.Now())
		m.live[id] = &conversation{Conversation: &gate.Conversation{ID: id, Shell: m.shells.Session(id)}}
	}
	m.live[id].lastUse = time.Now()
	return m.live[id]
}

// evict makes room for one more conversation. It needs the lock.
func (m *Manager) evict(now time.Time) {
	for _, c := range slices.SortedFunc(maps.Values(m.live), func(a, b *conversation) int { return a.lastUse.Compare(b.lastUse) }) {
		if len(m.live) < maxLive && now.Sub(c.lastUse) < maxIdle {
			return
		}
		m.forget(c.ID)
	}
}

// forget reports whether a conversation is out of memory, which one that is in use cannot be. It needs the lock.
func (m *Manager) forget(id string) bool {
	if m.live[id].inUse() {
		return false
	}
	delete(m.live, id)
	m.shells.Forget(id)
	return true
}

// use keeps a conversation in memory for a turn with no model, until done is called.
func (m *Manager) use(c *conversation) (done func()) {
	count := func(change int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		c.calls, c.lastUse = c.calls+change, time.Now()
	}
	count(1)
	return func() { count(-1) }
}
