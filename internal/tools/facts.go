package tools

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/spawn"
)

// GatherFacts fills in what only the disk and the snapshots tell of the effects' paths: which are masked or
// protected, and which changes undo could not revert. Where they cannot tell, it assumes the worse.
func GatherFacts(scope *Scope, effects []rules.Effect) {
	if !slices.ContainsFunc(effects, func(e rules.Effect) bool { return e.Path != "" }) {
		return
	}
	finder := scope.newFinder()
	f := facts{context.Background(), scope, scope.Snapshots, scope.Policy.Places, finder, map[string]bool{}}
	protects, trust := finder.Protector(), spawn.In(f.places)
	inAuto, needsFolders := scope.Policy.Mode == rules.Auto, !rules.FixesEntries(effects)
	hasLogin := slices.ContainsFunc(effects, func(e rules.Effect) bool { return e.Login != nil && e.Login.Kind == rules.ToolLogin })
	for i := range effects {
		e := &effects[i]
		if e.Path == "" {
			continue
		}
		if inAuto && hasLogin {
			f.followLinkToLogin(e, effects)
		}
		f.addMasks(e)
		if inAuto {
			e.Diverted = f.diverted(e, trust, hasLogin)
		}
		if !e.Writes() || f.disposable(scope, e) {
			continue
		}
		e.Protected = protects(e.Path)
		if !e.Irreversible && (!e.Keeps || f.isUnsaved(e)) {
			e.Irreversible = !f.revertible(e)
		}
		if folder := e.NeededFolder(); inAuto && (needsFolders || !e.NeedsParent) && folder != "" && !f.places.SandboxWrites(e.Path) && f.places.PlainData(folder) {
			e.Saved = f.holdsAllOf(folder, protects)
		}
	}
}

type facts struct {
	ctx    context.Context
	scope  *Scope
	store  *snapshot.Store
	places *rules.Places
	finder *view.Finder
	// saved remembers the answers of holdsAllOf.
	saved map[string]bool
}

// addMasks says whether an effect names a masked file, or picks one by name, and what a search of a tree would meet.
func (f facts) addMasks(e *rules.Effect) {
	switch {
	case e.Kind == rules.Look, e.Kind == rules.Socket, e.Kind == rules.Device:
		return // that a file is there is no secret
	case !e.Folder:
		e.Masked = e.Masked || (!e.Implied && (f.finder.Masks(e.Path, e.Path) || f.finder.Masks(e.Named, e.Path)))
		return
	}
	picksEnv := slices.ContainsFunc(e.Names, func(name string) bool { return strings.Contains(name, "env") })
	inPrivateTmp := f.scope.Policy.Mode == rules.Auto && e.Source != rules.FromNeeds && f.places.InPrivateTmp(e.Path)
	if (!e.Opens() && !picksEnv) || inPrivateTmp || f.places.Closes(e.Path, false) {
		return
	}
	if e.Kind == rules.Mention && f.places.HoldsAHome(e.Path) {
		e.Unchecked = true // not worth a walk, since the word may be no path at all
		return
	}
	masks, err := f.finder.MasksIn(e.Path)
	e.Unchecked = err != nil && !rules.WithinAny(e.Path, f.places.ReadRootsOpened().Paths)
	for _, mask := range masks {
		switch {
		case !e.Picks(filepath.Base(mask.Path)) && !hostfs.IsDir(mask.Path):
		case mask.Secret:
			e.HoldsSecret = e.HoldsSecret || (e.Kind == rules.ReadTree && f.places.MatchesSecretPattern(mask.Path))
		case picksEnv:
			e.Masked = true
		case e.Kind == rules.ReadTree && (e.Command == nil || !e.Command.SkipsHidden):
			e.Covers = append(e.Covers, mask.Path)
		}
	}
}

// diverted reports whether a link that a call could have made leads to an effect's path. With inTree, one that leads
// out of a tree at that path counts too.
func (f facts) diverted(e *rules.Effect, trust spawn.Trust, inTree bool) bool {
	if e.Named != "" && !f.places.SandboxWrites(e.Path) && (trust.Writable(e.Named) || f.places.InPrivateTmp(e.Named)) {
		return true
	}
	if !inTree || !e.Folder || !e.Opens() || !f.places.SandboxWrites(e.Path) {
		return false
	}
	searched, onHost := 0, f.scope.Shell.Box().HostPath(f.places, e.Path)
	return filepath.WalkDir(onHost, func(path string, entry fs.DirEntry, err error) error {
		searched++
		if err != nil || searched > maxSearched || (entry.Type()&fs.ModeSymlink != 0 && !rules.Within(safepath.Resolve(path), onHost)) {
			return errDiverted
		}
		return nil
	}) != nil
}

// followLinkToLogin turns the read of a tree into one of a tool's login, if a link in the tree leads there. The tool
// can read its login, and would send it on with the rest.
func (f facts) followLinkToLogin(e *rules.Effect, all []rules.Effect) {
	if !e.Folder || !e.Opens() || e.Writes() || !f.places.SandboxWrites(e.Path) {
		return
	}
	var logins []string
	for _, other := range all {
		if other.Login != nil {
			logins = append(logins, other.Login.Files...)
		}
	}
	searched := 0
	_ = filepath.WalkDir(f.scope.Shell.Box().HostPath(f.places, e.Path), func(path string, entry fs.DirEntry, err error) error {
		searched++
		if err != nil || searched > maxSearched {
			return fs.SkipAll // it then counts as diverted
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			return nil
		}
		target := safepath.Resolve(path)
		at := slices.IndexFunc(logins, func(login string) bool { return rules.Within(target, login) || rules.Within(login, target) })
		if at < 0 {
			return nil
		}
		e.Kind, e.Path, e.Named, e.Folder = rules.Read, logins[at], "", false
		e.Detail = "the link " + f.places.Short(path) + " leads there"
		return fs.SkipAll
	})
}

var errDiverted = errors.New("a link may lead out of it")

// isUnsaved reports whether an effect changes or moves a file that the sandbox keeps read-only for its size.
func (f facts) isUnsaved(e *rules.Effect) bool {
	if f.finder.Unsaved == nil || !rules.Within(e.Path, f.places.Project) {
		return false
	}
	files, err := f.finder.Unsaved()
	return err != nil || slices.ContainsFunc(files, func(file string) bool {
		return file == e.Path || (e.Kind == rules.Delete && rules.Within(file, e.Path))
	})
}

// holdsAllOf reports whether a snapshot can hold a folder outside the project, from which nothing runs unseen.
func (f facts) holdsAllOf(folder string, protects func(string) bool) bool {
	if _, known := f.saved[folder]; !known {
		f.saved[folder] = !protects(folder) && f.store.Revertible(f.ctx, f.places.Project, folder) == nil
	}
	return f.saved[folder]
}

// disposable reports whether nothing of the user's lies at an effect's path, or nothing need be known.
func (f facts) disposable(scope *Scope, e *rules.Effect) bool {
	inPrivateTmp := scope.Policy.Mode == rules.Auto && f.places.InPrivateTmp(e.Path)
	// A guarded delete asks whatever undo could do, and measuring a whole home would take long.
	guarded := e.Kind == rules.Delete && !e.Some && f.places.GuardsFolder(e.Path) && e.Folder
	return rules.Within(e.Path, f.places.Scratch) || inPrivateTmp || guarded || f.places.Closes(e.Path, true)
}

// maxSearched bounds the search for what a delete by name would take.
const maxSearched = 200_000

var errIrreversible = errors.New("undo cannot revert it")

func (f facts) revertible(e *rules.Effect) bool {
	root := f.places.Project
	if f.store.Revertible(f.ctx, root, e.Path) == nil {
		return true
	}
	if len(e.Names) == 0 || !rules.Within(e.Path, root) {
		return false
	}
	// The tree holds something that snapshots leave out, which matters only if the effect picks it.
	searched := 0
	return filepath.WalkDir(e.Path, func(path string, entry fs.DirEntry, err error) error {
		searched++
		switch {
		case err != nil || (!e.Picks(entry.Name()) && searched <= maxSearched):
			return nil //nolint:nilerr // the command cannot enter what cannot be read
		case searched > maxSearched || f.store.Revertible(f.ctx, root, path) != nil:
			return errIrreversible
		case entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	}) == nil
}
