package undo

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// gitRole is what a file of a git directory is to an undo.
type gitRole uint8

const (
	gitSetting  gitRole = iota // the config, a hook and the like: it stands alone, as a project's file does
	gitRef                     // it holds refs, which are reverted by value
	gitObject                  // it holds objects, which only ever come back
	gitCheckout                // the index, or a part of an unfinished operation
	gitStashLog                // the list of stashes
	gitLock                    // a running git has made it, or one that was killed
	gitTrace                   // a log, a message or a cache, which nothing depends on
)

var (
	checkoutFile = regexp.MustCompile(`^(index|shallow|MERGE_(HEAD|MSG|MODE|AUTOSTASH)|(CHERRY_PICK|REVERT)_HEAD|BISECT_\w+|(rebase-merge|rebase-apply|sequencer)(/.*)?)$`)
	traceFile    = regexp.MustCompile(`^([A-Z_]+|gc\.(log|pid)|info/refs|refs|(logs|rr-cache|fsmonitor--daemon|lfs)(/.*)?|worktrees|modules)$`)
)

// roleOf takes a path relative to a git directory.
func roleOf(rel string) gitRole {
	switch {
	case strings.HasSuffix(rel, ".lock"):
		return gitLock
	case rel == "objects/info/alternates":
		return gitSetting
	case rel == "objects", strings.HasPrefix(rel, "objects/"), strings.HasPrefix(rel, "lfs/objects"), strings.HasPrefix(rel, "sharedindex."):
		return gitObject
	case gitrepo.IsRefFile(rel):
		return gitRef
	case checkoutFile.MatchString(rel):
		return gitCheckout
	case rel == "logs/refs/stash":
		return gitStashLog
	case traceFile.MatchString(rel):
		return gitTrace
	}
	return gitSetting
}

// gitFiles is a git directory at one moment, by relative path. Its folders are trees, and those that hold
// objects are not entered.
type gitFiles map[string]objects.State

func (p *planner) listGitFiles(tree objects.State) (gitFiles, error) {
	files := gitFiles{}
	var add func(dir string, tree objects.State) error
	add = func(dir string, tree objects.State) error {
		files[dir] = tree
		if parent, name := path.Split(dir); (name == "objects" && !strings.Contains("/"+parent, "/refs/")) || !tree.IsTree() {
			return nil
		}
		listing, err := p.reader.List(tree)
		for name, state := range listing {
			if err == nil {
				err = add(path.Join(dir, name), state)
			}
		}
		return err
	}
	return files, add("", tree)
}

// with returns the files as some steps say that they were.
func (f gitFiles) with(dir string, steps []*step, state func(*step) objects.State) gitFiles {
	f = maps.Clone(f)
	for _, s := range steps {
		rel := disk.Relative(dir, s.Now)
		if old := f[rel]; !old.IsTree() || !state(s).IsDir() {
			f[rel] = state(s)
		}
	}
	maps.DeleteFunc(f, func(_ string, s objects.State) bool { return s.Absent() })
	return f
}

// below returns the files of a git directory that lies in this one.
func (f gitFiles) below(part string) gitFiles {
	if part == "" {
		return f
	}
	inner := gitFiles{"": f[part]}
	for rel, state := range f {
		if rest, inside := strings.CutPrefix(rel, part+"/"); inside {
			inner[rest] = state
		}
	}
	return inner
}

// parts lists the git directories of the worktrees and the submodules in it.
func (f gitFiles) parts() (parts []string) {
	for rel := range f {
		dir, isHead := strings.CutSuffix(rel, "/HEAD")
		nested := strings.HasPrefix(rel, "worktrees/") || strings.HasPrefix(rel, "modules/")
		if isHead && nested && (f[dir+"/commondir"].IsFile() || f[dir+"/config"].IsFile()) {
			parts = append(parts, dir)
		}
	}
	return parts
}

// readGitFile returns nothing for a file that is absent. One that a full disk has kept out of the store is
// read from its place, if it is still the same.
func (p *planner) readGitFile(dir string, files gitFiles, rel string) ([]byte, error) {
	state := files[rel]
	if !state.IsFile() {
		return nil, nil
	}
	if data, known := p.gitTexts[state.ID]; known {
		return data, nil
	}
	data, err := p.reader.Bytes(state)
	if err != nil {
		data = disk.ReadRegular(disk.Join(dir, rel), state.Size)
		if hashOf(state.Stat, data).ID != state.ID {
			return nil, err
		}
	}
	p.gitTexts[state.ID] = data
	return data, nil
}

func hashOf(st disk.Stat, data []byte) objects.State {
	hasher := objects.NewWriter(nil, 0)
	defer hasher.Close()
	return hasher.PutBytes(st, data)
}

func (p *planner) readRefs(dir string, files gitFiles) (*gitrepo.Refs, error) {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(rel string) bool { return !files[rel].IsFile() })
	return gitrepo.ReadRefs(names, func(rel string) ([]byte, error) { return p.readGitFile(dir, files, rel) })
}
