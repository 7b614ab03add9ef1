package gate

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/config"
)

// Setup is the config and the registered projects at one moment.
type Setup struct {
	Config   *config.Config
	Projects config.Projects
}

// Settings keeps the setup in step with its files.
//
// A broken file leaves the last good setup in force. So does a change that loosens permissions while
// a full turn runs, since a script of that turn may have made it; it is held until [Settings.Reload].
type Settings struct {
	paths config.Paths
	// changed is called with each setup that comes into force. It must not call back.
	changed func(Setup)

	mu        sync.Mutex
	inForce   Setup // its Config is nil until the files have been good once
	stamps    [2]stamp
	settled   bool
	problem   error
	held      bool
	fullTurns int
}

// NewSettings reads nothing before the first use.
func NewSettings(paths config.Paths, changed func(Setup)) *Settings {
	return &Settings{paths: paths, changed: changed}
}

// Current returns the setup in force. It fails if the files have never been good, because the defaults
// may allow what the user's rules deny.
func (s *Settings) Current() (Setup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	if s.inForce.Config == nil {
		return Setup{}, fmt.Errorf("%w\nfix it with efr config edit", s.problem)
	}
	return s.inForce, nil
}

// State says why the files are not in force: a change is held, or they have a problem.
func (s *Settings) State() (held bool, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	return s.held, s.problem
}

// Reload puts the files in force, also a change that was held.
func (s *Settings) Reload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load(true)
	return s.problem
}

// approved runs a change of the files that the user has said yes to, and puts it in force even during
// a full turn, unless another change is held already.
func (s *Settings) approved(change func()) {
	held, problem := s.State()
	change()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load(!held && problem == nil)
}

// holdDuring marks a full turn as running until release is called.
func (s *Settings) holdDuring() (release func()) {
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refresh() // what changed up to now is judged by the turns that ran up to now
		s.fullTurns += change
	}
	count(1)
	return func() { count(-1) }
}

func (s *Settings) refresh() {
	if !s.settled || s.stamps != s.stamp() {
		s.load(false)
	}
}

func (s *Settings) load(trusted bool) {
	s.stamps = s.stamp()
	// A second write within one tick of the file system's clock would leave the same stamp.
	const tick = 20 * time.Millisecond
	s.settled = time.Since(time.Unix(0, max(s.stamps[0].changed, s.stamps[1].changed))) > tick

	var next Setup
	if next.Config, s.problem = config.Load(s.paths); s.problem != nil {
		return
	}
	if next.Projects, s.problem = config.LoadProjects(s.paths); s.problem != nil {
		return
	}
	if s.held = !trusted && (s.held || s.fullTurns > 0) && s.inForce.loosenedBy(next); !s.held {
		s.inForce = next
		s.changed(next)
	}
}

func (s Setup) loosenedBy(next Setup) bool {
	return config.Loosens(s.Config, next.Config) ||
		slices.ContainsFunc(next.Projects, func(root string) bool { return !slices.Contains(s.Projects, root) })
}

// stamp differs whenever a file does. A missing file has the zero stamp.
type stamp struct {
	inode         uint64
	size, changed int64
}

func (s *Settings) stamp() (stamps [2]stamp) {
	for i, file := range []string{s.paths.ConfigFile(), s.paths.ProjectsFile()} {
		var stat syscall.Stat_t
		if syscall.Stat(file, &stat) == nil {
			stamps[i] = stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}
		}
	}
	return stamps
}
