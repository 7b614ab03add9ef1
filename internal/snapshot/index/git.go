package index

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/spawn"
)

// maxGitText bounds an ignore file.
const maxGitText = 1 << 20

// GitView answers what git ignores and tracks. Only large files, build folders and notable paths raise
// the question, so it reads no more than their answers need. It is not safe for concurrent use.
type GitView struct {
	// root's own ignore files count even without a repository.
	root, home string

	// These last until reset.
	repositories map[string]*gitrepo.Repository
	places       map[string]*place
	current      map[*gitrepo.Repository]*cachedIndex

	indexes map[string]*cachedIndex
}

// place is what decides about the entries of one directory.
type place struct {
	ignored bool
	files   []gitrepo.IgnoreFile
}

type cachedIndex struct {
	stat  disk.Stat
	index gitrepo.Index
	// broken is set for an index that cannot be read, in which anything may be listed.
	broken bool
}

// NewGitView returns the view of a tree.
func NewGitView(root string) *GitView {
	return &GitView{
		root: root, repositories: map[string]*gitrepo.Repository{}, places: map[string]*place{},
		current: map[*gitrepo.Repository]*cachedIndex{}, indexes: map[string]*cachedIndex{},
	}
}

// Reset makes the next answers look at the disk again.
func (g *GitView) Reset(home string) {
	const maxCached = 64
	g.home = home
	clear(g.repositories)
	clear(g.places)
	clear(g.current)
	if len(g.indexes) > maxCached {
		clear(g.indexes)
	}
}

// repository returns the repository that dir lies in, or nil.
func (g *GitView) repository(dir string) *gitrepo.Repository {
	repo, known := g.repositories[dir]
	if !known {
		if found, is := gitrepo.At(dir); is {
			repo = &found
		} else if dir != "/" {
			repo = g.repository(filepath.Dir(dir))
		}
		g.repositories[dir] = repo
	}
	return repo
}

// SharedGitDir returns the git directory that the repository of root keeps outside root, or "". A call
// can write the file that points there, so nothing is taken that does not look like a git directory.
func (g *GitView) SharedGitDir() string {
	repo := g.repository(g.root)
	if repo == nil || rules.Within(repo.CommonDir, g.root) {
		return ""
	}
	for _, name := range []string{"HEAD", "objects", "refs"} {
		if _, err := os.Lstat(disk.Join(repo.CommonDir, name)); err != nil {
			return ""
		}
	}
	return repo.CommonDir
}

// indexStat changes when the index of root's repository does, also if that lies outside root.
func (g *GitView) indexStat() disk.Stat {
	repo := g.repository(g.root)
	if repo == nil {
		return disk.Stat{}
	}
	st, _, _ := disk.StatAt(unix.AT_FDCWD, disk.Join(repo.GitDir, "index")) // absent before the first git add
	return st
}

// indexFor returns the index that would list path, and path as it would be listed.
func (g *GitView) indexFor(path string) (*cachedIndex, string) {
	repo := g.repository(filepath.Dir(path))
	if repo == nil {
		return &cachedIndex{}, ""
	}
	if g.current[repo] == nil {
		g.current[repo] = g.readIndex(repo.GitDir)
	}
	return g.current[repo], disk.Relative(repo.WorkTree, path)
}

func (g *GitView) readIndex(gitDir string) *cachedIndex {
	st, _, err := disk.StatAt(unix.AT_FDCWD, disk.Join(gitDir, "index"))
	if err != nil {
		return &cachedIndex{broken: !disk.Gone(err)}
	}
	if cached := g.indexes[gitDir]; cached != nil && cached.stat == st {
		return cached
	}
	read := func(name string) []byte { return disk.ReadRegular(disk.Join(gitDir, name), gitrepo.MaxIndex) }
	index, err := gitrepo.LoadIndex(read("index"), read)
	g.indexes[gitDir] = &cachedIndex{stat: st, index: index, broken: err != nil}
	return g.indexes[gitDir]
}

// mayTrack reports whether git tracks path or something below it, or whether that cannot be ruled out.
func (g *GitView) mayTrack(path string) bool {
	cached, rel := g.indexFor(path)
	return cached.broken || cached.index.Tracks(rel)
}

// Ignored reports whether the ignore rules match path or a directory above it.
func (g *GitView) Ignored(path string, isDir bool) bool {
	p := g.place(filepath.Dir(path))
	return p.ignored || gitrepo.IgnoredBy(p.files, path, isDir)
}

func (g *GitView) place(dir string) *place {
	if p := g.places[dir]; p != nil {
		return p
	}
	p := &place{}
	add := func(file string) {
		if list := gitrepo.ParseIgnore(disk.ReadRegular(file, maxGitText)); len(list) > 0 {
			p.files = append(slices.Clip(p.files), gitrepo.IgnoreFile{Base: dir, Rules: list})
		}
	}
	repo := g.repository(dir)
	switch {
	case repo != nil && repo.WorkTree == dir:
		add(gitrepo.Git{Env: []string{"HOME=" + g.home, spawn.SystemPath}}.UserIgnoreFile())
		add(disk.Join(repo.CommonDir, "info/exclude"))
	case repo == nil && !rules.Within(dir, g.root):
		return p
	case dir != "/":
		p.ignored, p.files = g.Ignored(dir, true), g.place(filepath.Dir(dir)).files
	}
	add(disk.Join(dir, ".gitignore"))
	g.places[dir] = p
	return p
}
