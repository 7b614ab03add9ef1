package sandbox

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
)

// The directories that each conversation has for itself.
const (
	tmpDir = "/tmp"
	shmDir = "/dev/shm"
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
	if !isPrivate(places, path) {
		return path
	}
	if rules.Within(path, shmDir) {
		return b.shm() + path[len(shmDir):]
	}
	// The way to a home or project under /tmp is there before the first call has made it.
	if private := b.Tmp() + path[len(tmpDir):]; exists(private) || !leadsToHost(places, path) {
		return private
	}
	return path
}

func isPrivate(places *rules.Places, path string) bool {
	return places.InPrivateTmp(path) && !withinAny(path, terminalPaths(places, inTemporary))
}

func leadsToHost(places *rules.Places, path string) bool {
	for _, known := range append(knownPaths(places), terminalPaths(places, inTemporary)...) {
		if rules.Within(known, path) {
			return true
		}
	}
	return false
}

func inTemporary(path string) bool {
	return strings.HasPrefix(path, tmpDir+"/") || strings.HasPrefix(path, shmDir+"/")
}

// knownPaths are the places that a call sees wherever they lie.
func knownPaths(p *rules.Places) []string {
	return append([]string{p.Home, p.Project, p.ConfigDir, p.DataDir, p.StateDir, p.RunDir}, p.Projects...)
}

// terminalPaths picks from the terminal's home, directory and PATH, as the terminal spells them.
func terminalPaths(places *rules.Places, pick func(string) bool) []string {
	var paths []string
	for _, path := range append(filepath.SplitList(places.Getenv("PATH")), places.Getenv("HOME"), places.Getenv("PWD")) {
		if path = filepath.Clean(path); pick(path) {
			paths = append(paths, path)
		}
	}
	return paths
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
