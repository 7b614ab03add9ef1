package view

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// Mask is a file or folder whose contents a call may not read.
type Mask struct {
	Path string
	// Secret says that no yes opens it. Any other may hold a secret, and opens with needs.read.
	Secret bool
	// Tracked says that git's index lists it, and Unreadable that it is a folder which efr could not look into.
	Tracked, Unreadable bool

	// Text is what a call reads in its place, where it can be replaced.
	Text string
	// StandIns names the keys whose values are made up in Text.
	StandIns []string
	// AllReal says that Text lacks nothing but comments.
	AllReal bool
	// Sealed says that it cannot be opened at all, since git would take Text for a change of a tracked file.
	Sealed bool
}

// Masks reports whether a file is masked, so that a call which names it must ask. target is what name leads to.
func (f *Finder) Masks(name, target string) bool {
	places := f.places()
	switch {
	case name == "", rules.Within(name, places.Scratch), f.Policy.Mode == rules.Auto && places.InPrivateTmp(name):
		return false // a call has made it
	case (mayHoldLogin(places, name) || (!hostfs.Exists(name) && places.MayHoldLogin(name, fs.ModePerm))) && !f.IsOpen(name):
		return true
	case f.isSettingsWithLogin(name), isCondaVariables(name) && hostfs.Exists(name):
		return true
	case !mayBeEnv(name) || rules.InPackageFolder(name) || !hostfs.Exists(target):
		return false
	}
	if root := places.Project; rules.Within(name, root) && !rules.HoldsHome(root, places.Home) {
		masks, err := f.MasksIn(root)
		return err != nil || slices.ContainsFunc(masks, func(m Mask) bool { return m.Path == target })
	}
	return f.staysMasked(name, len(f.git().Tracked(filepath.Dir(name), []string{filepath.Base(name)})) > 0)
}

// mayBeEnv reports whether a file is a .env or one of its kin. The files of direnv and mise are if they set a secret.
func mayBeEnv(path string) bool {
	if !setsUpPrompt(path) {
		return rules.EnvFile(filepath.Base(path))
	}
	text, _ := safepath.Read(path, maxText) // no call can read it either
	return withoutLogins(text) != text
}

// IsOpen reports whether a path lies deep in a toolchain or a warm cache, where every call sees all as it is.
func (f *Finder) IsOpen(path string) bool {
	places := f.places()
	tools := places.Toolchains()
	return !slices.Contains(tools.Roots, filepath.Dir(path)) && (rules.WithinAny(path, tools.Paths) || rules.WithinAny(path, f.warmCaches()))
}

// ProjectMasks lists the masked files of the project, or else of the work tree that the turn starts in.
func (f *Finder) ProjectMasks() ([]Mask, error) {
	places := f.places()
	switch root := cmp.Or(places.Project, places.WorkTree); {
	case root == "", rules.HoldsHome(root, places.Home):
		return nil, nil
	case places.Project == "":
		return f.masksOf(root, f.glance(root)), nil
	}
	return f.MasksIn(places.Project)
}

// MasksIn lists the masked files at and below a resolved folder. With [ErrTooLarge] it lists some.
func (f *Finder) MasksIn(tree string) ([]Mask, error) {
	places, root := f.places(), tree
	for _, watched := range append([]string{places.WorkTree}, places.Writable()...) {
		if rules.Within(tree, watched) && !rules.HoldsHome(watched, places.Home) {
			root = watched
		}
	}
	if root == places.Scratch || f.IsOpen(tree) || (!places.ReachesClosed(root) && !places.SandboxWrites(root)) {
		return nil, nil
	}
	entries, err := f.listRecent(root)
	masks := slices.DeleteFunc(f.masksOf(root, entries), func(m Mask) bool { return root != tree && !rules.Within(m.Path, tree) })
	if len(masks) > maxMasks && !f.isWatched(root) {
		return masks[:maxMasks], ErrTooLarge
	}
	return masks, err
}

func (f *Finder) masksOf(root string, entries []Entry) (masks []Mask) {
	places := f.places()
	for _, entry := range entries {
		path := filepath.Join(root, entry.Path)
		m := Mask{Path: path, Tracked: entry.Tracked, Unreadable: entry.Unreadable}
		switch {
		case entry.Unreadable:
			if !hostfs.IsOwn(path) {
				continue // no call can look into it either
			}
		case entry.secret, places.RoleIn(root, entry.Path) == rules.RoleSecret:
			m.Secret = true
		case entry.login:
		case !mayBeEnv(path), rules.InPackageFolder(entry.Path), strings.Contains("/"+entry.Path, "/.git/"):
			continue
		}
		found := safepath.Find(path)
		name := filepath.Base(found.Path)
		isEnv := !m.Secret && !entry.login && !entry.Unreadable
		switch {
		case !found.Exists, rules.Within(found.Path, "/dev"), rules.Within(root, found.Path) && !entry.Unreadable:
		case isEnv && found.Folder: // a virtual environment
		case isEnv && strings.HasPrefix(name, ".env.") && !rules.EnvFile(name): // a link to a template
		case isEnv && !f.staysMasked(path, entry.Tracked):
		default:
			m.Path = found.Path
			masks = append(masks, m)
		}
	}
	return masks
}

// memoryFormat names the folder that holds an empty file for each .env that has been masked, under the hash of its path.
const memoryFormat = "masked/1"

// committed holds the tracked files that have been seen in a commit, by path and identity.
var committed sync.Map

// staysMasked reports whether a .env file is masked. One that was stays so until a commit holds its very contents.
// The index proves nothing, since a call can write it.
func (f *Finder) staysMasked(path string, tracked bool) bool {
	hash := sha256.Sum256([]byte(path))
	mark := filepath.Join(f.places().DataDir, "sandbox", memoryFormat, hex.EncodeToString(hash[:]))
	_, err := os.Lstat(mark)
	isMarked := !errors.Is(err, fs.ErrNotExist)
	type identity struct {
		path string
		id   safepath.FileID
	}
	file := identity{path, safepath.IDOf(path)}
	if _, seen := committed.Load(file); tracked && !isMarked && seen {
		return false
	}
	if tracked {
		if listed, same := f.git().InHead(path); same || (listed && !isMarked) {
			committed.Store(file, true)
			return isMarked && os.Remove(mark) != nil
		}
	}
	if !isMarked && f.places().DataDir != "" && os.MkdirAll(filepath.Dir(mark), 0o700) == nil {
		_ = os.WriteFile(mark, nil, 0o600) // the next call tries again
	}
	return true
}

// looseMasks lists the files at the top of an installation that may hold a login.
func (f *Finder) looseMasks(root string) (masks []Mask) {
	entries, _ := os.ReadDir(root) // a call cannot list it either
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if entry.Type().IsRegular() && (rules.EnvFile(entry.Name()) || mayHoldLogin(f.places(), path)) {
			masks = append(masks, Mask{Path: path})
		}
	}
	return masks
}

// condaMasks lists the files with variables in an environment of conda's, or in a folder of those.
func condaMasks(dir string) (masks []Mask) {
	environments := dir
	if filepath.Base(dir) != "envs" {
		environments = dir + "/envs"
	}
	for _, environment := range append(hostfs.EntriesOf(environments, fs.ModeDir), dir) {
		for _, name := range condaVariables {
			if hostfs.Exists(environment + name) {
				masks = append(masks, Mask{Path: environment + name})
			}
		}
	}
	return masks
}

// condaVariables are the two places in an environment where conda's manual has people keep its variables.
var condaVariables = []string{"/conda-meta/state", "/etc/conda/activate.d/env_vars.sh"}

func isCondaVariables(path string) bool {
	return slices.ContainsFunc(condaVariables, func(name string) bool { return strings.HasSuffix(path, name) })
}
