// Package cache gives each project private, copy-on-write copies of the directories in which tools keep
// their caches, stores and state. They start warm from the user's own, which never change.
package cache

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// cacheFormat names the directory of this layout of layers. Another release's is left alone.
const cacheFormat = "v1"

// Store holds the private copies of the tool caches. Each project has its own set, so that code
// in one cannot poison the builds of another.
type Store struct {
	dir string

	mu   sync.Mutex
	sets map[string]*cacheSet // by directory
	size sizeWatch

	trimming sync.WaitGroup
}

type cacheSet struct {
	dir    string
	users  int
	layers map[string]*Layer // by lower directory
}

// NewStore keeps its layers in a directory that no call can reach.
func NewStore(dir string) *Store { return &Store{dir: dir, sets: map[string]*cacheSet{}} }

// Layer is a copy-on-write overlay on one directory of the user's.
type Layer struct {
	Dir, Lower string
	// MountedBy is the launcher that keeps the layer mounted, if one does.
	MountedBy Mounter
	lowerID   safepath.FileID
}

// Upper is the directory that takes the changes.
func (l *Layer) Upper() string { return filepath.Join(l.Dir, "upper") }

// Work is the overlay's own directory.
func (l *Layer) Work() string { return filepath.Join(l.Dir, "work") }

// Merged is where a launcher may keep the overlay mounted.
func (l *Layer) Merged() string { return filepath.Join(l.Dir, "merged") }

// A Mounter is the part of a launcher that mounts layers.
type Mounter interface {
	// Overlay makes a layer ready for one call, and returns the source for its mount.
	Overlay(l *Layer, use Use) (string, error)
	// Release undoes Overlay for good.
	Release(l *Layer) error
}

// Use is how one call uses a layer.
type Use struct {
	// Shared says that another call is using it.
	Shared bool
	// Current says that the call must see what the user has installed there since the last one.
	Current bool
}

// Request is what one call needs of the store.
type Request struct {
	Mounter Mounter
	Places  *rules.Places
	// More are further directories, as the config spells them.
	More []string
	// Opened are the paths of which the call sees all that the user has there.
	Opened []string
	// Clean asks for layers that no earlier call has written, and that are dropped after this one.
	Clean bool
	// Limit is the size above which the store is trimmed after the call, or 0.
	Limit int64
}

// Lease is one call's use of a set of layers.
type Lease struct {
	Request
	store  *Store
	set    *cacheSet
	layers []*Layer
	copies []privateCopy
	// tops holds what was at the top of each layer before the call.
	tops  map[*Layer]map[string]fs.FileMode
	began time.Time
	// free is the disk's free space before the call.
	free int64
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// Mount adds the caches to a call's layout, and returns its environment with the variables for them.
// The caller must end the lease.
func (store *Store) Mount(r Request, l *plan.Layout, env []string) (*Lease, []string, error) {
	places, owner := r.Places, r.Places.Project
	if r.Clean {
		owner = rand.Text()
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	lease := &Lease{Request: r, store: store, set: store.set(store.setDir(owner)), began: time.Now(), tops: map[*Layer]map[string]fs.FileMode{}}
	// Every project sees its own at this one path, so a variable that a shell has kept stays right.
	private, own := filepath.Join(store.dir, "private"), filepath.Join(lease.set.dir, "private")
	if err := errors.Join(os.MkdirAll(private, 0o700), os.MkdirAll(own, 0o700)); err != nil {
		return nil, nil, fmt.Errorf("make the private caches: %w", err)
	}
	l.Caches = append(l.Caches, wire.Mount{Kind: wire.Writable, Source: own, Target: private})
	var disk safepath.Disk
	goEnv := readGoEnv(places)
	for _, tool := range toolCaches {
		path := tool.locate(places, goEnv)
		if path == "" {
			continue
		}
		found := disk.Resolve(path, true)
		if lease.mountTool(l, tool, found, &disk) {
			continue
		}
		// To point a tool away from what the user has installed would hide that from it.
		if tool.Variable != "" && (!tool.installs || !found.Exists) {
			env = tool.redirect(env, places, private)
			lease.copies = append(lease.copies, privateCopy{
				users: strings.TrimSuffix(path, "/"+tool.Below), seenAt: tool.dirIn(private), own: tool.dirIn(own),
			})
		}
	}
	for _, path := range r.More {
		if path = places.Expand(path); path != "" {
			lease.overlay(l, disk.Resolve(path, true), true)
		}
	}
	lease.set.users++
	lease.free = hostfs.FreeSpace(store.dir)
	return lease, env, nil
}

// mountTool makes a tool's directory writable for a call, and reports whether it is.
func (lease *Lease) mountTool(l *plan.Layout, tool toolCache, dir safepath.Found, disk *safepath.Disk) bool {
	if len(tool.Warm) == 0 || rules.WithinAny(dir.Path, lease.Opened) {
		return lease.overlay(l, dir, tool.installs)
	}
	if rules.WithinAny(dir.Path, l.Roots) || rules.WithinAny(dir.Path, l.Granted) {
		return true
	}
	source := filepath.Join(lease.set.dir, "empty-"+shortHash(dir.Path))
	if !dir.Folder || dir.Path == plan.TmpDir || rules.Within(lease.Places.Home, dir.Path) || l.Covered(dir.Path) || os.MkdirAll(source, 0o700) != nil {
		return false
	}
	l.Private = append(l.Private, wire.Mount{Kind: wire.Writable, Source: source, Target: dir.Path})
	lease.copies = append(lease.copies, privateCopy{users: dir.Path, seenAt: dir.Path, own: source})
	for _, found := range tool.warmDirs(disk, dir.Path) {
		lease.overlay(l, found, tool.installs) // without one the cache starts cold
	}
	for _, path := range lease.Opened {
		if rules.Within(path, dir.Path) {
			lease.overlay(l, disk.Resolve(path, true), true)
		}
	}
	return true
}

// overlay makes a directory writable for a call, and reports whether it is.
func (lease *Lease) overlay(l *plan.Layout, dir safepath.Found, current bool) bool {
	inOtherLayer := slices.ContainsFunc(l.Caches, func(m wire.Mount) bool { return rules.Within(dir.Path, m.Target) })
	switch {
	case inOtherLayer, rules.WithinAny(dir.Path, l.Roots):
		return true
	case !dir.Exists && rules.WithinAny(dir.Path, l.Granted):
		return true // this call may make the original
	case !dir.Folder, l.Covered(dir.Path):
		return false
	case dir.Path == plan.TmpDir, rules.Within(lease.Places.Home, dir.Path):
		return false // an overlay on so much would swallow writes that should fail
	case rules.WithinAny(dir.Path, l.Granted):
		return true // this call may change the original
	}
	layer, err := lease.set.layer(lease.Mounter, dir.Path)
	if err != nil {
		return false
	}
	source, err := lease.Mounter.Overlay(layer, Use{Shared: lease.set.users > 0, Current: current})
	if err != nil {
		return false
	}
	l.Caches = append(l.Caches, wire.Mount{Kind: wire.Writable, Source: source, Target: dir.Path})
	lease.layers, lease.tops[layer] = append(lease.layers, layer), topOf(layer.Upper())
	lease.copies = append(lease.copies, privateCopy{users: dir.Path, seenAt: dir.Path, own: layer.Upper()})
	return true
}

// Dir holds all that the call writes to its caches.
func (lease *Lease) Dir() string { return lease.set.dir }

// End ends the call's use of its layers.
func (lease *Lease) End() {
	store, now := lease.store, time.Now()
	_ = os.Chtimes(lease.set.dir, now, now) // only orders the sets for trimming
	for _, layer := range lease.layers {
		// The kernel makes this one with no permissions, and du ~ would print an error for it.
		_ = os.Chmod(filepath.Join(layer.Work(), "work"), 0o700)
	}
	store.mu.Lock()
	defer store.mu.Unlock()
	lease.set.users--
	if lease.Clean {
		store.trimming.Go(func() { store.drop(lease.Mounter, lease.set.dir) })
	} else if lease.Limit > 0 && store.size.due(lease.free-hostfs.FreeSpace(store.dir), lease.Limit, now) {
		store.trimming.Go(func() { store.trim(lease.Mounter, lease.Limit) })
	}
}

func (store *Store) setDir(project string) string {
	return filepath.Join(store.dir, cacheFormat, shortHash(project))
}

func (store *Store) trash() string { return filepath.Join(store.dir, "trash") }

func (store *Store) set(dir string) *cacheSet {
	if store.sets[dir] == nil {
		store.sets[dir] = &cacheSet{dir: dir, layers: map[string]*Layer{}}
	}
	return store.sets[dir]
}

func (set *cacheSet) layer(with Mounter, lower string) (*Layer, error) {
	id := safepath.IDOf(lower)
	if l := set.layers[lower]; l != nil {
		// The user has removed the cache and made it again, and the mount shows the old one.
		if l.lowerID != id && set.users == 0 && with.Release(l) == nil {
			l.lowerID = id
		}
		return l, nil
	}
	l := &Layer{Dir: filepath.Join(set.dir, shortHash(lower)), Lower: lower, lowerID: id}
	for _, dir := range []string{l.Upper(), l.Work(), l.Merged()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	set.layers[lower] = l
	return l, nil
}
