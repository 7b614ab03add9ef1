package snapshot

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
)

// indexesDir is the folder of the store that holds the indexes' logs.
const indexesDir = "indexes"

// Options are the store's limits. A zero limit stands for its default, but a zero MinFree for no floor.
type Options struct {
	// Disabled makes Begin record nothing. Notable and Tracked still work.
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

// shared is what the indexes of one store have in common.
type shared struct {
	dir      string
	opts     atomic.Pointer[Options]
	objects  *objects
	journals *journals
	// maxWatches leaves half of the user's inotify watches to editors and other programs.
	maxWatches int
	// smallTree and walkOnly are here so that tests can set the watch against the walk.
	smallTree int
	walkOnly  bool
	// life ends when the store is closed.
	life context.Context

	stop       context.CancelFunc
	spawning   sync.Mutex
	background sync.WaitGroup
}

// setUp makes the value ready, but for its options.
func (s *shared) setUp(dir string, o *objects, j *journals) {
	s.dir, s.objects, s.journals, s.maxWatches, s.smallTree = dir, o, j, watchQuota()/2, smallTree
	s.life, s.stop = context.WithCancel(context.Background())
}

func watchQuota() int {
	const oldestDefault = 8192
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches") // an error leaves no number
	if quota, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return quota
	}
	return oldestDefault
}

// spawn runs f in the background, unless the store is closed.
func (s *shared) spawn(f func(context.Context)) {
	s.spawning.Lock()
	defer s.spawning.Unlock()
	if s.life.Err() == nil {
		s.background.Go(func() { f(s.life) })
	}
}

// stopAndWait ends all work in the background.
func (s *shared) stopAndWait() {
	s.spawning.Lock()
	s.stop()
	s.spawning.Unlock()
	s.background.Wait()
}

// isExcluded reports whether a path is never read.
func (s *shared) isExcluded(path string) bool {
	return slices.ContainsFunc(s.opts.Load().Exclude, func(dir string) bool { return rules.Within(path, dir) })
}
