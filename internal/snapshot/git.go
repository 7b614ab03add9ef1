package snapshot

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// maxGitText bounds an ignore file.
const maxGitText = 1 << 20

// gitView answers what git ignores and tracks. Only large files, build folders and notable paths raise
// the question, so it reads no more than their answers need. It is not safe for concurrent use.
type gitView struct {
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
	files   []ignoreFile
}

type cachedIndex struct {
	stat  stat
	index gitIndex
	// broken is set for an index that cannot be read, in which anything may be listed.
	broken bool
}

func newGitView(root string) *gitView {
	return &gitView{
		root: root, repositories: map[string]*gitrepo.Repository{}, places: map[string]*place{},
		current: map[*gitrepo.Repository]*cachedIndex{}, indexes: map[string]*cachedIndex{},
	}
}

// reset makes the next answers look at the disk again.
func (g *gitView) reset(home string) {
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
func (g *gitView) repository(dir string) *gitrepo.Repository {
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

// sharedGitDir returns the git directory that the repository of root keeps outside root, or "". A call
// can write the file that points there, so nothing is taken that does not look like a git directory.
func (g *gitView) sharedGitDir() string {
	repo := g.repository(g.root)
	if repo == nil || rules.Within(repo.CommonDir, g.root) {
		return ""
	}
	for _, name := range []string{"HEAD", "objects", "refs"} {
		if _, err := os.Lstat(join(repo.CommonDir, name)); err != nil {
			return ""
		}
	}
	return repo.CommonDir
}

// indexStat changes when the index of root's repository does, also if that lies outside root.
func (g *gitView) indexStat() stat {
	repo := g.repository(g.root)
	if repo == nil {
		return stat{}
	}
	st, _, _ := statAt(unix.AT_FDCWD, join(repo.GitDir, "index")) // absent before the first git add
	return st
}

// indexFor returns the index that would list path, and path as it would be listed.
func (g *gitView) indexFor(path string) (*cachedIndex, string) {
	repo := g.repository(filepath.Dir(path))
	if repo == nil {
		return &cachedIndex{}, ""
	}
	if g.current[repo] == nil {
		g.current[repo] = g.readIndex(repo.GitDir)
	}
	return g.current[repo], relative(repo.WorkTree, path)
}

func (g *gitView) readIndex(gitDir string) *cachedIndex {
	st, _, err := statAt(unix.AT_FDCWD, join(gitDir, "index"))
	if err != nil {
		return &cachedIndex{broken: !gone(err)}
	}
	if cached := g.indexes[gitDir]; cached != nil && cached.stat == st {
		return cached
	}
	read := func(name string) []byte { return readRegular(join(gitDir, name), maxGitIndex) }
	index, err := loadGitIndex(read("index"), read)
	g.indexes[gitDir] = &cachedIndex{stat: st, index: index, broken: err != nil}
	return g.indexes[gitDir]
}

// mayTrack reports whether git tracks path or something below it, or whether that cannot be ruled out.
func (g *gitView) mayTrack(path string) bool {
	cached, rel := g.indexFor(path)
	return cached.broken || cached.index.tracks(rel)
}

// ignored reports whether the ignore rules match path or a directory above it.
func (g *gitView) ignored(path string, isDir bool) bool {
	p := g.place(filepath.Dir(path))
	return p.ignored || ignoredBy(p.files, path, isDir)
}

func (g *gitView) place(dir string) *place {
	if p := g.places[dir]; p != nil {
		return p
	}
	p := &place{}
	add := func(file string) {
		if list := parseIgnore(readRegular(file, maxGitText)); len(list) > 0 {
			p.files = append(slices.Clip(p.files), ignoreFile{base: dir, rules: list})
		}
	}
	repo := g.repository(dir)
	switch {
	case repo != nil && repo.WorkTree == dir:
		add(userIgnoreFile(g.home))
		add(join(repo.CommonDir, "info/exclude"))
	case repo == nil && !rules.Within(dir, g.root):
		return p
	case dir != "/":
		p.ignored, p.files = g.ignored(dir, true), g.place(filepath.Dir(dir)).files
	}
	add(join(dir, ".gitignore"))
	g.places[dir] = p
	return p
}

var excludesFile = regexp.MustCompile(`(?im)^\s*excludesfile\s*=\s*"?([^"#;\r\n]*[^"#;\s])`)

// userIgnoreFile finds the user's core.excludesFile. Missing one only makes snapshots cover more.
func userIgnoreFile(home string) string {
	if home == "" {
		return ""
	}
	for _, config := range []string{".gitconfig", ".config/git/config"} {
		if m := excludesFile.FindSubmatch(readRegular(join(home, config), maxGitText)); m != nil {
			if rest, ok := strings.CutPrefix(string(m[1]), "~/"); ok {
				return join(home, rest)
			}
			return string(m[1])
		}
	}
	return join(home, ".config/git/ignore")
}
