package agentstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
)

// A stamp tells whether a file has changed. It is zero for one that is missing.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func stampOf(info fs.FileInfo, err error) stamp {
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (s stamp) exists() bool { return s != stamp{} }

// A pair is what the user's file and the copy held when they were last the same.
type pair struct {
	User stamp `json:"user"`
	Copy stamp `json:"copy"`
}

// A pass compares the user's files with the copy. Every path is the user's; inCopy gives its place in the copy.
type pass struct {
	*State
	private *os.Root
	agreed  map[string]pair
}

func inCopy(path string) string { return strings.TrimPrefix(path, "/") }

func (p *pass) copyStamp(path string) stamp { return stampOf(os.Lstat(p.files() + path)) }

// bringIn copies what the user has added or changed, and removes what the user has removed.
func (p *pass) bringIn() (failure error) {
	for path := range p.agreed {
		if _, err := os.Lstat(path); p.denies(path) || (errors.Is(err, fs.ErrNotExist) && !p.isShared(path)) {
			failure = errors.Join(failure, p.remove(path))
		}
	}
	for _, path := range p.Files {
		failure = errors.Join(failure, p.bringTree(catalog.AgentFolder{Path: filepath.Dir(path)}, path, path, true))
	}
	for _, folder := range p.Folders {
		failure = errors.Join(failure, p.private.MkdirAll(inCopy(folder.Path), 0o700), p.bringTree(folder, folder.Path, folder.Path, true))
	}
	return failure
}

// bringTree copies what lies at source to the copy of a path. A link of the user's own, as into their dotfiles,
// is followed for one step. Any further link may be an agent's, so it stays a link, which only the sandbox follows.
func (p *pass) bringTree(folder catalog.AgentFolder, path, source string, follow bool) (failure error) {
	below, _ := filepath.Rel(folder.Path, path)
	info, err := os.Lstat(source)
	isSkipped := slices.ContainsFunc(folder.Skipped, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, below) })
	if err != nil || isSkipped || p.isShared(path) || p.denies(source) {
		return nil
	}
	if info.IsDir() {
		entries, _ := os.ReadDir(source) // what the user cannot read, the agent could not either
		for _, entry := range entries {
			failure = errors.Join(failure, p.bringTree(folder, filepath.Join(path, entry.Name()), filepath.Join(source, entry.Name()), follow))
		}
		return failure
	}
	var target string
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ = os.Readlink(source) // it has just gone
	}
	if direct, ok := directTarget(source, target); ok && follow {
		return p.bringTree(folder, path, direct, false)
	}
	now := stampOf(info, nil)
	switch {
	case now == p.agreed[path].User && p.copyStamp(path).exists():
		return nil
	case target != "":
		return p.replace(path, now, func(temporary string) error { return p.private.Symlink(target, temporary) })
	case info.Mode().IsRegular():
		return p.copyIn(path, source)
	}
	return nil
}

// directTarget returns where a link leads, if no other link lies on the way.
func directTarget(link, target string) (string, bool) {
	if target == "" {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	resolved, err := filepath.EvalSymlinks(target)
	return resolved, err == nil && resolved == filepath.Clean(target)
}

func (p *pass) denies(path string) bool { return rules.WithinAny(path, p.Denied) }
