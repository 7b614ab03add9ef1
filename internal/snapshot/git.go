package snapshot

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
)

// maxGitText bounds an ignore file, and the files by which git directories point at each other.
const maxGitText = 1 << 20

// repository is a work tree and its git directories, which differ for a linked worktree.
type repository struct{ work, gitDir, commonDir string }

// gitView answers what git ignores and tracks. Only large files, build folders and notable paths raise
// the question, so it reads no more than their answers need. It is not safe for concurrent use.
type gitView struct {
	// root's own ignore files count even without a repository.
	root, home string

	// These last until reset.
	repositories map[string]*repository
	places       map[string]*place
	current      map[*repository]*cachedIndex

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
		root: root, repositories: map[string]*repository{}, places: map[string]*place{},
		current: map[*repository]*cachedIndex{}, indexes: map[string]*cachedIndex{},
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

// readRegular returns a regular file's contents, or nil. It cannot hang on a FIFO or a device.
func readRegular(path string, limit int64) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeFD(fd)
	st, _, err := statAt(fd, "")
	if err != nil || !st.isFile() || st.size > limit {
		return nil
	}
	data, err := readAt(fd, make([]byte, st.size), 0)
	if err != nil {
		return nil
	}
	return data
}

// readPointer reads a file that holds a path, relative to the file's directory.
func readPointer(file, prefix string) string {
	target, ok := strings.CutPrefix(strings.TrimRight(string(readRegular(file, maxGitText)), "\r\n"), prefix)
	if !ok || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return realPath(target)
}

// repository returns the repository that dir lies in, or nil.
func (g *gitView) repository(dir string) *repository {
	repo, known := g.repositories[dir]
	if !known {
		if repo = repositoryAt(dir); repo == nil && dir != "/" {
			repo = g.repository(filepath.Dir(dir))
		}
		g.repositories[dir] = repo
	}
	return repo
}

func repositoryAt(dir string) *repository {
	repo := &repository{work: dir, gitDir: join(dir, ".git")}
	info, err := os.Lstat(repo.gitDir)
	switch {
	case err != nil:
		return nil
	case info.IsDir():
		repo.commonDir = repo.gitDir
		return repo
	case info.Mode().IsRegular():
		repo.gitDir = readPointer(repo.gitDir, "gitdir: ")
	default:
		repo.gitDir = realPath(repo.gitDir)
	}
	if repo.gitDir == "" {
		return nil
	}
	if repo.commonDir = readPointer(join(repo.gitDir, "commondir"), ""); repo.commonDir == "" {
		repo.commonDir = repo.gitDir
	}
	return repo
}

// sharedGitDir returns the git directory that the repository of root keeps outside root, or "". A call
// can write the file that points there, so nothing is taken that does not look like a git directory.
func (g *gitView) sharedGitDir() string {
	repo := g.repository(g.root)
	if repo == nil || rules.Within(repo.commonDir, g.root) {
		return ""
	}
	for _, name := range []string{"HEAD", "objects", "refs"} {
		if _, err := os.Lstat(join(repo.commonDir, name)); err != nil {
			return ""
		}
	}
	return repo.commonDir
}

// indexStat changes when the index of root's repository does, also if that lies outside root.
func (g *gitView) indexStat() stat {
	repo := g.repository(g.root)
	if repo == nil {
		return stat{}
	}
	st, _, _ := statAt(unix.AT_FDCWD, join(repo.gitDir, "index")) // absent before the first git add
	return st
}

// indexFor returns the index that would list path, and path as it would be listed.
func (g *gitView) indexFor(path string) (*cachedIndex, string) {
	repo := g.repository(filepath.Dir(path))
	if repo == nil {
		return &cachedIndex{}, ""
	}
	if g.current[repo] == nil {
		g.current[repo] = g.readIndex(repo.gitDir)
	}
	return g.current[repo], relative(repo.work, path)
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
	case repo != nil && repo.work == dir:
		add(userIgnoreFile(g.home))
		add(join(repo.commonDir, "info/exclude"))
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
