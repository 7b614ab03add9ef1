package sandbox

import (
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
)

// Box is one conversation's sandbox: its /tmp, its /dev/shm and its loopback network.
type Box struct {
	manager *Manager
	name    string
	dir     string
	// quarantine receives what the check after a call takes away.
	quarantine string
	network    network

	closed bool // under the manager's lock
	// madeRepos holds the git directories that this conversation's calls made.
	madeRepos sync.Map
	// notices are what the patrols have done, and no call's end has told yet. They are under the manager's lock.
	notices []string
}

// Box returns the box of a conversation, the same one until it is closed. It starts nothing.
func (m *Manager) Box(conversation string) *Box {
	m.mu.Lock()
	defer m.mu.Unlock()
	box, ok := m.boxes[conversation]
	if !ok {
		box = m.newBox("c" + url.PathEscape(conversation))
		box.name = conversation
		m.boxes[conversation] = box
	}
	return box
}

func (m *Manager) newBox(dir string) *Box {
	return &Box{manager: m, dir: filepath.Join(m.options.Dir, "boxes", dir), quarantine: filepath.Join(m.options.Dir, "quarantine")}
}

// Tmp is the host directory that the box's calls see as /tmp. It exists.
func (b *Box) Tmp() string { return b.private("tmp") }

func (b *Box) shm() string { return b.private("shm") }

func (b *Box) private(name string) string {
	dir := filepath.Join(b.dir, name)
	_ = os.MkdirAll(dir, 0o700) // whoever uses the directory reports that it is missing
	return dir
}

// HostPath returns where the host keeps what a sandboxed call sees at an absolute, clean path. It
// differs only in /tmp and /dev/shm, and there not for a home or project that lies under /tmp.
func (b *Box) HostPath(places *rules.Places, path string) string {
	if !places.InPrivateTmp(path) {
		return path
	}
	if rules.Within(path, plan.ShmDir) {
		return b.shm() + path[len(plan.ShmDir):]
	}
	// The way to a home or project under /tmp is there before the first call has made it.
	if private := b.Tmp() + path[len(plan.TmpDir):]; hostfs.Exists(private) || !places.LeadsToHost(path) {
		return private
	}
	return path
}

// Close ends the box's calls and its network. Its files stay, for when the conversation resumes.
func (b *Box) Close() error {
	m := b.manager
	m.mu.Lock()
	b.closed = true
	if m.boxes[b.name] == b {
		delete(m.boxes, b.name)
	}
	m.mu.Unlock()
	calls := m.running(b)
	for _, p := range calls {
		p.Kill()
	}
	for _, p := range calls {
		<-p.done
	}
	b.network.close()
	return nil
}

// Stub is the path of efr-sandbox, which a call's stubs run.
func (b *Box) Stub() (string, error) {
	helper, err := b.manager.HelperProgram()
	return helper.Path(), err
}
