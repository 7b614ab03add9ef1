package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// cacheFormat names the directory of this layout of layers. Another release's is left alone.
const cacheFormat = "v1"

// cacheStore holds the private copies of the tool caches. Each project has its own set, so that code
// in one cannot poison the builds of another.
type cacheStore struct {
	dir string

	mu   sync.Mutex
	sets map[string]*cacheSet // by directory
	size sizeWatch

	trimming sync.WaitGroup
}

type cacheSet struct {
	dir    string
	users  int
	layers map[string]*layer // by lower directory
}

// layer is a copy-on-write overlay on one cache of the user's.
type layer struct {
	dir, lower string
	lowerID    fileID
	mountedBy  *keeper
}

func (l *layer) upper() string  { return filepath.Join(l.dir, "upper") }
func (l *layer) work() string   { return filepath.Join(l.dir, "work") }
func (l *layer) merged() string { return filepath.Join(l.dir, "merged") }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// mount adds the caches to a call's layout, and returns its environment with the variables for them.
func (store *cacheStore) mount(s *setup, l *layout, env []string, c Confinement) ([]string, error) {
	places := c.Policy.Places
	store.mu.Lock()
	defer store.mu.Unlock()
	set := store.set(store.setDir(places.Project))
	// Every project sees its own at this one path, so a variable that a shell has kept stays right.
	private, own := filepath.Join(store.dir, "private"), filepath.Join(set.dir, "private")
	if err := errors.Join(os.MkdirAll(private, 0o700), os.MkdirAll(own, 0o700)); err != nil {
		return nil, fmt.Errorf("make the private caches: %w", err)
	}
	l.caches = append(l.caches, wire.Mount{Kind: wire.Writable, Source: own, Target: private})

	tools := slices.Clone(toolCaches)
	for _, path := range c.Caches {
		if path = places.Expand(path); path != "" {
			tools = append(tools, toolCache{below: path})
		}
	}
	var disk rules.Disk
	goEnv := readGoEnv(places)
	for _, tool := range tools {
		path := tool.locate(places, goEnv)
		if filepath.IsAbs(tool.below) {
			path = tool.below
		}
		if path != "" && !set.overlay(s.launcher, l, disk.Resolve(path, true), places) {
			env = tool.redirect(env, places, private)
		}
	}

	set.users++
	free := freeSpace(store.dir)
	s.cleanups = append(s.cleanups, func() { store.leave(set, s.launcher, c.MaxCacheSize, free) })
	return env, nil
}

func (store *cacheStore) setDir(project string) string {
	return filepath.Join(store.dir, cacheFormat, shortHash(project))
}

func (store *cacheStore) trash() string { return filepath.Join(store.dir, "trash") }

func (store *cacheStore) set(dir string) *cacheSet {
	if store.sets[dir] == nil {
		store.sets[dir] = &cacheSet{dir: dir, layers: map[string]*layer{}}
	}
	return store.sets[dir]
}

// overlay makes a cache writable for a call, and reports whether it could.
func (set *cacheSet) overlay(with launcher, l *layout, cache rules.Found, places *rules.Places) bool {
	if withinAny(cache.Path, l.roots) || slices.ContainsFunc(l.caches, func(m wire.Mount) bool { return rules.Within(cache.Path, m.Target) }) {
		return true
	}
	// An overlay on more than a cache would swallow writes that should fail.
	if !cache.Folder || l.covered(cache.Path) || cache.Path == tmpDir || rules.Within(places.Home, cache.Path) || rules.Within(set.dir, cache.Path) {
		return false
	}
	if withinAny(cache.Path, l.granted) {
		return true // this call may change the original
	}
	layer, err := set.layer(with, cache.Path)
	if err != nil {
		return false
	}
	source, err := with.overlay(layer, set.users > 0)
	if err != nil {
		return false
	}
	l.caches = append(l.caches, wire.Mount{Kind: wire.Writable, Source: source, Target: cache.Path})
	return true
}

func (set *cacheSet) layer(with launcher, lower string) (*layer, error) {
	id := idOf(lower)
	if l := set.layers[lower]; l != nil {
		// The user has removed the cache and made it again, and the mount shows the old one.
		if l.lowerID != id && set.users == 0 && with.release(l) == nil {
			l.lowerID = id
		}
		return l, nil
	}
	l := &layer{dir: filepath.Join(set.dir, shortHash(lower)), lower: lower, lowerID: id}
	for _, dir := range []string{l.upper(), l.work(), l.merged()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	set.layers[lower] = l
	return l, nil
}

// leave ends a call's use of a set. free is the disk's free space before the call.
func (store *cacheStore) leave(set *cacheSet, with launcher, limit, free int64) {
	now := time.Now()
	_ = os.Chtimes(set.dir, now, now) // only orders the sets for trimming
	store.mu.Lock()
	defer store.mu.Unlock()
	set.users--
	if limit > 0 && store.size.due(free-freeSpace(store.dir), limit, now) {
		store.trimming.Go(func() { store.trim(with, limit) })
	}
}
