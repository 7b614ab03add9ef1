package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

const (
	// maxEntries is the size of a tree that is checked for masked files. That takes a fraction of a second.
	maxEntries = 200_000
	// maxMasks bounds the mounts that one named tree may cost.
	maxMasks = 1000
	// glanceEntries is how far efr looks into a tree that is opened whatever its size.
	glanceEntries = 2000
)

// ErrTooLarge says that a tree was only partly checked.
var ErrTooLarge = errors.New("the tree has too many files to check")

// Entry is a path of a tree for which [rules.Places.Notable] holds, or that may hold a login.
type Entry struct {
	// Path is relative to the tree.
	Path string
	// Tracked says that git's index lists it, and Unreadable that it is a folder which cannot be listed.
	Tracked, Unreadable bool

	// login says that it is masked as a file of a home, and secret that the table of places names it.
	login, secret bool
}

// Finder finds what is masked and protected on the disk. It is safe for concurrent use.
type Finder struct {
	Policy rules.Policy
	// Watched lists a tree that calls work in, at a cost that follows what has changed. Where it is nil, the tree is walked.
	Watched func(root string) ([]Entry, error)
	// Unsaved lists the project's files that no snapshot holds. It may be nil.
	Unsaved func() ([]string, error)
	// Settings gives the package managers' settings files, by their resolved paths, the text that a call reads in their
	// place. It may be nil.
	Settings func() map[string][]byte
	// ConfigFile is efr's config with its links resolved, or "". Hide takes the keys out of its text.
	ConfigFile string
	Hide       func(text string) string

	walks sync.Map // root to walked
	warm  struct {
		sync.Once
		dirs []string
	}
}

type walked struct {
	entries []Entry
	err     error
	at      time.Time
}

func (f *Finder) places() *rules.Places { return f.Policy.Places }

func (f *Finder) git() gitrepo.Git { return gitrepo.In(f.places()) }

func (f *Finder) replacements() map[string][]byte {
	if f.Settings == nil {
		return nil
	}
	return f.Settings()
}

func (f *Finder) warmCaches() []string {
	f.warm.Do(func() { f.warm.dirs = cache.Warm(f.places()) })
	return f.warm.dirs
}

// isWatched reports whether calls work in a tree all the time.
func (f *Finder) isWatched(root string) bool {
	places := f.places()
	return f.Watched != nil && root != places.Scratch && (root == places.WorkTree || slices.Contains(places.Writable(), root))
}

// list returns the entries of a tree as it is now. The budget bounds the walk of one that is not watched.
func (f *Finder) list(root string, budget int) ([]Entry, error) {
	if !f.isWatched(root) {
		return f.walk(root, budget)
	}
	entries, err := f.Watched(root)
	return f.withVanished(root, entries), err
}

// listRecent may answer from the walk that the decision on the same call has just made.
func (f *Finder) listRecent(root string) ([]Entry, error) {
	const recent = 200 * time.Millisecond
	if last, ok := f.walks.Load(root); ok && time.Since(last.(walked).at) < recent {
		return last.(walked).entries, last.(walked).err
	}
	entries, err := f.list(root, maxEntries)
	f.walks.Store(root, walked{entries, err, time.Now()})
	return entries, err
}

// listings holds each watched tree's entries, as last seen.
var listings sync.Map // root to []Entry

// withVanished adds the paths of the last listing that are still there. A listing leaves out the
// folders that a build makes, and a call can make any folder look like one.
func (f *Finder) withVanished(root string, entries []Entry) []Entry {
	listed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		listed[entry.Path] = true
	}
	all := slices.Clone(entries)
	if last, ok := listings.Load(root); ok {
		for _, entry := range last.([]Entry) {
			if !listed[entry.Path] && !entry.Unreadable && hostfs.Exists(filepath.Join(root, entry.Path)) && f.places().Notable(root, entry.Path) {
				all = append(all, entry)
			}
		}
	}
	listings.Store(root, all)
	return all
}

// walk looks through a tree, nearest entries first, until it has seen so many.
func (f *Finder) walk(root string, budget int) (entries []Entry, err error) {
	places := f.places()
	for queue := []string{""}; len(queue) > 0 && err == nil; queue = queue[1:] {
		dir := filepath.Join(root, queue[0])
		children, listErr := readDir(dir, budget+1)
		if errors.Is(listErr, fs.ErrPermission) {
			entries = append(entries, Entry{Path: filepath.Clean(queue[0]), Unreadable: true})
		}
		inDotEntry := places.InDotEntry(dir) || places.HomeOf(dir) == dir
		for _, child := range children {
			rel, path := filepath.Join(queue[0], child.Name()), filepath.Join(dir, child.Name())
			switch {
			case inDotEntry && places.IsSecret(path):
				entries = append(entries, Entry{Path: rel, secret: true})
				continue
			case inDotEntry && child.Type().IsRegular() && mayHoldLogin(places, path):
				entries = append(entries, Entry{Path: rel, login: true})
			case places.Notable(root, rel):
				entries = append(entries, Entry{Path: rel})
			}
			if child.IsDir() && f.entersFolder(path) {
				queue = append(queue, rel)
			}
		}
		budget -= len(children)
		if budget < 0 {
			err = ErrTooLarge
		}
	}
	f.markTracked(root, entries)
	return entries, err
}

// entersFolder leaves out what holds nothing of the user's own, and what is hidden as a whole.
func (f *Finder) entersFolder(path string) bool {
	places, name := f.places(), filepath.Base(path)
	switch {
	case name == ".git", rules.PackageFolder(name), path == places.DataDir, path == places.RunDir:
		return false
	case slices.Contains(places.Toolchains().Paths, path), slices.Contains(f.warmCaches(), path):
		return false
	}
	return places.ReachesClosed(path) || places.SandboxWrites(path)
}

func readDir(dir string, most int) ([]fs.DirEntry, error) {
	file, err := hostfs.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ReadDir(most)
}

func mayHoldLogin(places *rules.Places, path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && places.MayHoldLogin(path, info.Mode())
}

// markTracked asks each repository once.
func (f *Finder) markTracked(root string, entries []Entry) {
	byWorkTree := map[string][]*Entry{}
	for i := range entries {
		entry := &entries[i]
		if entry.login || entry.secret || entry.Unreadable || f.places().RoleIn(root, entry.Path) == rules.RoleGit {
			continue
		}
		if repo, found := gitrepo.Holding(filepath.Dir(filepath.Join(root, entry.Path))); found {
			byWorkTree[repo.WorkTree] = append(byWorkTree[repo.WorkTree], entry)
		}
	}
	for workTree, inWorkTree := range byWorkTree {
		rels := make([]string, len(inWorkTree))
		for i, entry := range inWorkTree {
			rels[i] = strings.TrimPrefix(filepath.Join(root, entry.Path), workTree+"/")
		}
		tracked := f.git().Tracked(workTree, rels)
		for i, entry := range inWorkTree {
			entry.Tracked = slices.ContainsFunc(tracked, func(file string) bool { return rules.Within(file, rels[i]) })
		}
	}
}

// glances remembers what [Finder.glance] has found.
var glances sync.Map // root to glanced

type glanced struct {
	entries  []Entry
	modified time.Time
	due      time.Time
}

// glance looks at the top of a tree that is opened whatever its size. A new file at the root shows at once. One further down
// shows within half a minute, since looking for each call would cost time that can be felt.
func (f *Finder) glance(root string) []Entry {
	const fresh = 30 * time.Second
	info, err := os.Stat(root)
	if err != nil || !info.IsDir() {
		return nil
	}
	if last, ok := glances.Load(root); ok && last.(glanced).modified.Equal(info.ModTime()) && time.Now().Before(last.(glanced).due) {
		return last.(glanced).entries
	}
	entries, _ := f.walk(root, glanceEntries) // a part is all that is asked for
	glances.Store(root, glanced{entries, info.ModTime(), time.Now().Add(fresh)})
	return entries
}
