// Package shell is the hidden shell of a conversation.
//
//	session := manager.Session(conversation)
//	session.Follow(dir, env)
//	outcome, err := session.Run(ctx, shell.Command{Program: zsh, Line: "make", State: state, Bounds: bounds})
//
// No shell stays alive. A session is a record of a directory, exported variables and functions; each
// call gets a fresh shell that starts from the record and hands back what changed. So no call can wedge
// the next, and each has its own confinement. The package decides nothing: it runs what it is given,
// where it is told to.
package shell

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/sandbox"
)

const (
	// idleAfter outlasts a user who reads a reply; starting a sandbox again costs some milliseconds.
	idleAfter = 5 * time.Minute
	// maxIdle bounds the sandboxes that scripts leave behind when each has a conversation of its own.
	maxIdle = 8
)

// Options configure a [Manager].
type Options struct {
	Paths   config.Paths
	Sandbox *sandbox.Manager
	// JobEnded, if set, is called on a goroutine of its own when a job ends without having been stopped.
	JobEnded func(Job)
}

// Manager holds the sessions and jobs of all conversations.
type Manager struct {
	options  Options
	networks networks

	mu       sync.Mutex
	sessions map[string]*Session
	leases   map[string]*lease
	idle     []*lease // the longest idle first
	jobs     []*job
	lastJob  int
	// foreground holds the calls that may yet go on as jobs.
	foreground []*running
	// findings are kept by conversation, since they outlast its sandbox and belong to every copy of its shell.
	findings map[string]findings
}

// NewManager returns the daemon's one manager.
func NewManager(options Options) *Manager {
	m := &Manager{options: options, sessions: map[string]*Session{}, leases: map[string]*lease{}, findings: map[string]findings{}}
	m.networks.authority = trust.NewAuthority(filepath.Join(options.Paths.Data, "trust"))
	return m
}

// Session returns the hidden shell of a conversation, the same one each time. It starts nothing, and
// [Session.Follow] makes its $SCRATCH.
func (m *Manager) Session(conversation string) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions[conversation] == nil {
		m.sessions[conversation] = m.newSession(conversation)
	}
	return m.sessions[conversation]
}

// Forget drops a conversation's record, jobs and sandbox. Its $SCRATCH stays.
func (m *Manager) Forget(conversation string) {
	m.stopJobs(func(j *job) bool { return j.conversation == conversation })
	m.retireIdle(conversation)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sessions, conversation)
	delete(m.findings, conversation)
}

// Preview returns a fresh session in dir, for deciding calls that will not run. It leaves nothing on
// disk. The conversation only names its $SCRATCH, and may be empty.
func (m *Manager) Preview(conversation, dir string) *Session {
	if conversation == "" {
		conversation = "new"
	}
	session := m.newSession(conversation)
	session.preview, session.dir = true, dir
	return session
}

func (m *Manager) newSession(conversation string) *Session {
	return &Session{
		manager: m, conversation: conversation, scratch: filepath.Join(m.options.Paths.Scratch(), conversation),
		user: newRecord(), sandboxed: newRecord(),
	}
}

// Close stops all jobs and gives back every sandbox.
func (m *Manager) Close() {
	m.stopJobs(func(*job) bool { return true })
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.leases {
		m.retire(l)
	}
}

// lease is a conversation's sandbox and proxy. They are kept while calls use them, and a while longer.
type lease struct {
	conversation string
	box          *sandbox.Box
	proxy        *proxy.Server
	users        int
	expiry       *time.Timer
}

func (m *Manager) acquire(conversation string) *lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.leases[conversation]
	if l == nil {
		box := m.options.Sandbox.Box(conversation)
		l = &lease{conversation: conversation, box: box, proxy: proxy.NewServer(box.Listen)}
		m.leases[conversation] = l
	}
	m.wake(l)
	l.users++
	return l
}

func (m *Manager) release(l *lease) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l.users--
	if l.users > 0 || m.leases[l.conversation] != l {
		return
	}
	l.expiry = time.AfterFunc(idleAfter, func() { m.retireIdle(l.conversation) })
	m.idle = append(m.idle, l)
	if len(m.idle) > maxIdle {
		m.retire(m.idle[0])
	}
}

// RetireIdle gives back each sandbox that no call is using.
func (m *Manager) RetireIdle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.idle) > 0 {
		m.retire(m.idle[0])
	}
}

func (m *Manager) retireIdle(conversation string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leases[conversation]; l != nil && l.users == 0 {
		m.retire(l)
	}
}

// retire needs the lock, so that no call is handed a box that is being closed.
func (m *Manager) retire(l *lease) {
	m.wake(l)
	delete(m.leases, l.conversation)
	l.proxy.Close()
	_ = l.box.Close() // nobody waits for it, and the next call starts a new one
}

// wake takes a lease off the idle list. It needs the lock.
func (m *Manager) wake(l *lease) {
	if l.expiry != nil {
		l.expiry.Stop()
		l.expiry = nil
		m.idle = slices.DeleteFunc(m.idle, func(other *lease) bool { return other == l })
	}
}
