package tools

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

// GatherFacts fills in what only the snapshot store knows of the effects' paths: which are masked,
// and which changes undo could not revert. Where the store cannot tell, it assumes the worse.
func GatherFacts(scope *Scope, effects []rules.Effect) {
	f := facts{context.Background(), scope, scope.Snapshots, scope.Policy.Places}
	for i := range effects {
		e := &effects[i]
		if e.Path == "" {
			continue
		}
		e.Masked = e.Masked || f.masked(e)
		e.Covers = f.covered(e)
		e.HoldsSecret = f.holdsSecret(e)
		if e.Writes() && !e.Keeps && !e.Irreversible && !f.disposable(scope, e) {
			e.Irreversible = !f.revertible(e)
		}
	}
}

type facts struct {
	ctx    context.Context
	scope  *Scope
	store  *snapshot.Store
	places *rules.Places
}

// masked reports whether an effect names an untracked .env file, or picks one by name.
func (f facts) masked(e *rules.Effect) bool {
	switch {
	case e.Kind == rules.Look:
		return false // that it is there is no secret
	case slices.ContainsFunc(e.Names, func(name string) bool { return strings.Contains(name, "env") }):
		return len(f.envFilesOf(e)) > 0 || f.holds(e, func(found index.Found) bool { return isMaskedEnv(f.places, found) })
	case e.Folder, e.Implied:
		return false
	}
	return f.isMask(e.Path, e.Path) || f.isMask(e.Named, e.Path)
}

// covered lists the masked files that a search of a tree would read.
func (f facts) covered(e *rules.Effect) []string {
	if e.Kind != rules.ReadTree || (e.Command != nil && e.Command.SkipsHidden) {
		return nil
	}
	return f.envFilesOf(e)
}

func (f facts) envFilesOf(e *rules.Effect) []string {
	return slices.DeleteFunc(f.scope.EnvFiles(f.ctx), func(file string) bool {
		return !rules.Within(file, e.Path) || !e.Picks(filepath.Base(file))
	})
}

func (f facts) isMask(name, target string) bool {
	if !rules.EnvFile(filepath.Base(name)) || !new(rules.Disk).Resolve(target, true).Exists {
		return false
	}
	if rules.Within(name, f.places.Scratch) || (f.scope.Policy.Mode == rules.Auto && f.places.InPrivateTmp(name)) {
		return false // a call has made it
	}
	if !rules.Within(name, f.places.Project) {
		return len(gitrepo.In(f.places).Tracked(filepath.Dir(name), []string{filepath.Base(name)})) == 0
	}
	rel, _ := filepath.Rel(f.places.Project, name) // both are absolute
	if f.places.Role(rel) != rules.RoleEnv {
		return false
	}
	tracked, err := f.store.Tracked(f.ctx, f.places.Project, name)
	return err != nil || !tracked
}

func (f facts) holdsSecret(e *rules.Effect) bool {
	return e.Kind == rules.ReadTree && f.places.HasSecretPatterns() &&
		f.holds(e, func(found index.Found) bool { return f.places.Role(found.Rel) == rules.RoleSecret })
}

// holds reports whether a tree effect reaches a notable path of the project that passes a test.
func (f facts) holds(e *rules.Effect, test func(index.Found) bool) bool {
	root := f.places.Project
	if overlaps := rules.Within(e.Path, root) || rules.Within(root, e.Path); root == "" || !overlaps {
		return false
	}
	notable, err := f.store.Notable(f.ctx, root, f.places.NotableKey(), f.places.Notable)
	return err != nil || slices.ContainsFunc(notable, func(found index.Found) bool {
		return rules.Within(filepath.Join(root, found.Rel), e.Path) && (found.Dir || e.Picks(filepath.Base(found.Rel))) && test(found)
	})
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
		switch searched++; {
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
