// Package agentstate keeps a wrapped agent's private copy of its own folders, one for each project.
//
//	state := agentstate.New(secretsDir, "claude", project, dir, layout)
//	stop, err := state.Start()
//
// The user's files reach the copy when they are new or have changed. Only the login and the project's
// transcripts travel back. The agent can write anything in its copy, so efrd follows no link out of it.
package agentstate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/config"
)

const (
	// format names the folder of this layout of copies. Another release's is left alone.
	format = "1"
	// loginEvery is how soon a renewed token reaches the other side. Providers revoke the old one.
	loginEvery = 200 * time.Millisecond
)

// Layout describes an agent's files.
type Layout struct {
	Folders []catalog.AgentFolder
	// Files are single files that lie outside the folders.
	Files []string
	// Denied are paths that the user's rules keep from every call.
	Denied  []string
	OwnerOf OwnerOf
}

// State is one agent's copy for one project.
type State struct {
	Layout
	// dir holds the copy. startDir is where the agent runs.
	dir, project, startDir string
}

// Dir is the folder that holds all copies, below one which no call can read.
func Dir(secrets string) string { return filepath.Join(secrets, "agents") }

// New returns the copy for a project. With no project it is that of the one directory in which the agent starts.
func New(secrets, program, project, startDir string, layout Layout) *State {
	place := cmp.Or(project, startDir)
	id := sha256.Sum256([]byte(program + "\x00" + place))
	dir := filepath.Join(Dir(secrets), format, fmt.Sprintf("%.60s-%x", filepath.Base(place), id[:8]))
	return &State{Layout: layout, dir: dir, project: project, startDir: startDir}
}

// files holds each of the user's paths under its whole name.
func (s *State) files() string { return filepath.Join(s.dir, "files") }

// Mounts maps each of the user's paths to what stands in its place.
func (s *State) Mounts() map[string]string {
	mounts := map[string]string{}
	for _, path := range s.Files {
		mounts[path] = s.files() + path
	}
	for _, folder := range s.Folders {
		mounts[folder.Path] = s.files() + folder.Path
	}
	return mounts
}

// Start brings the copy up to date, and keeps the login the same on both sides until stop is called, which
// hands the transcripts back.
func (s *State) Start() (stop func() error, err error) {
	s.countRun(1)
	if err := s.makePass((*pass).notePlace, (*pass).bringIn, (*pass).shareLogins, (*pass).shareTranscripts); err != nil {
		s.countRun(-1)
		return nil, fmt.Errorf("update the agent's private copy in %s: %w", s.dir, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { s.watchLogins(ctx) })
	return func() error {
		defer s.countRun(-1)
		cancel()
		watching.Wait()
		return s.makePass((*pass).shareLogins, (*pass).returnTranscripts)
	}, nil
}

func (s *State) logins() (paths []string) {
	for _, folder := range s.Folders {
		for _, name := range folder.Logins {
			paths = append(paths, filepath.Join(folder.Path, name))
		}
	}
	return paths
}

func (s *State) watchLogins(ctx context.Context) {
	var seen []stamp
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(loginEvery):
		}
		var now []stamp
		for _, path := range s.logins() {
			now = append(now, stampOf(os.Stat(path)), stampOf(os.Lstat(s.files()+path)))
		}
		// After a failure it tries again, and stop reports one that lasts.
		if !slices.Equal(now, seen) && s.makePass((*pass).shareLogins) == nil {
			seen = now
		}
	}
}

var (
	// passing lets one pass run at a time, since several runs of an agent share a copy. It also guards runs.
	passing sync.Mutex
	// runs counts the running agents by the folder of their copy.
	runs = map[string]int{}
)

func (s *State) countRun(change int) {
	passing.Lock()
	defer passing.Unlock()
	runs[s.dir] += change
}

func (p *pass) notePlace() error {
	return os.WriteFile(filepath.Join(p.dir, placeFile), []byte(cmp.Or(p.project, p.startDir)), 0o600)
}

// makePass makes one pass over the files, and records what both sides then hold.
func (s *State) makePass(steps ...func(*pass) error) error {
	passing.Lock()
	defer passing.Unlock()
	if err := os.MkdirAll(s.files(), 0o700); err != nil {
		return err
	}
	private, err := os.OpenRoot(s.files())
	if err != nil {
		return err
	}
	defer private.Close()
	p, record := &pass{State: s, private: private, agreed: map[string]pair{}}, filepath.Join(s.dir, "agreed.json")
	data, err := os.ReadFile(record)
	if err == nil {
		err = json.Unmarshal(data, &p.agreed)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", record, err)
	}
	before := maps.Clone(p.agreed)
	var failure error
	for _, step := range steps {
		failure = errors.Join(failure, step(p))
	}
	if maps.Equal(before, p.agreed) {
		return failure
	}
	data, _ = json.Marshal(p.agreed) // strings and numbers
	return errors.Join(failure, config.WriteFile(record, data))
}
