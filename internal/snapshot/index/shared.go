package index

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// LogsDir is the folder of the store that holds the indexes' logs.
const LogsDir = "indexes"

// Options are the store's limits. A zero limit stands for its default, but a zero MinFree for no floor.
type Options struct {
	// Disabled makes Begin record nothing. Notable still works.
	Disabled bool
	// Larger files are left out: those that git ignores, and those that it does not track.
	MaxIgnoredFile, MaxUntrackedFile int64
	// Turns go when they are older than MaxAge, or when they and the newer ones hold more than MaxSize
	// bytes beyond the projects' present files.
	MaxAge  time.Duration
	MaxSize int64
	// MinFree is the free disk that the store leaves alone.
	MinFree int64
	// Exclude lists real, absolute paths that are never read or entered: efr's directories and secrets.
	Exclude []string
	// Home is where the user's own git ignore rules are found.
	Home string
}

// Shared is what the indexes of one store have in common.
type Shared struct {
	Dir      string
	Opts     atomic.Pointer[Options]
	Objects  *objects.Objects
	Journals *journal.Journals
	// MaxWatches leaves half of the user's inotify watches to editors and other programs.
	MaxWatches int
	// SmallTree and WalkOnly are here so that tests can set the watch against the walk.
	SmallTree int
	WalkOnly  bool
	// Life ends when the store is closed.
	Life context.Context

	stop       context.CancelFunc
	spawning   sync.Mutex
	background sync.WaitGroup
}

// SetUp makes the value ready, but for its options.
func (s *Shared) SetUp(dir string, o *objects.Objects, j *journal.Journals) {
	s.Dir, s.Objects, s.Journals, s.MaxWatches, s.SmallTree = dir, o, j, watchQuota()/2, smallTree
	s.Life, s.stop = context.WithCancel(context.Background())
}

func watchQuota() int {
	const oldestDefault = 8192
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches") // an error leaves no number
	if quota, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return quota
	}
	return oldestDefault
}

// Spawn runs f in the background, unless the store is closed.
func (s *Shared) Spawn(f func(context.Context)) {
	s.spawning.Lock()
	defer s.spawning.Unlock()
	if s.Life.Err() == nil {
		s.background.Go(func() { f(s.Life) })
	}
}

// StopAndWait ends all work in the background.
func (s *Shared) StopAndWait() {
	s.spawning.Lock()
	s.stop()
	s.spawning.Unlock()
	s.background.Wait()
}

// IsExcluded reports whether a path is never read.
func (s *Shared) IsExcluded(path string) bool {
	return slices.ContainsFunc(s.Opts.Load().Exclude, func(dir string) bool { return rules.Within(path, dir) })
}
