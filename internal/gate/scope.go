package gate

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools"
)

// setup is the latest one. A turn starts only under a good setup, so there always is one.
func (t *Turn) setup() Setup {
	if setup, err := t.Settings.Current(); err == nil {
		return setup
	}
	return t.Setup
}

// dir is where an actor's next call starts.
func (t *Turn) dir(actor *Actor) string {
	if t.Started.Origin == efrv1.Origin_ORIGIN_RUN {
		return t.Started.Dir
	}
	return actor.Shell.Dir()
}

// Scope is where an actor's calls are read and run at this moment.
func (t *Turn) Scope(ctx context.Context, actor *Actor) *tools.Scope {
	return t.scope(ctx, t.setup(), actor, "")
}

func (t *Turn) scope(ctx context.Context, setup Setup, actor *Actor, tool string) *tools.Scope {
	cfg, ancestry := setup.Config, actor.ancestry()
	mode := rules.ConfiningMode(ancestry)
	env := model.WithoutKeys(cfg, t.Env)
	t.mu.Lock()
	project := ProjectOf(setup.Projects, cmp.Or(t.registered, t.Started.Project, t.Started.Dir))
	t.mu.Unlock()
	project = rules.ProjectIn(mode, project, safepath.Resolve(t.Paths.Home))
	added, standingLogins := t.Conversation.answers()
	var umask fs.FileMode
	if t.Umask != nil {
		umask = *t.Umask
	}
	places := rules.NewPlaces(rules.Layout{
		Home: t.Paths.Home, Env: append(slices.Clip(env), "PWD="+t.Started.Dir), Programs: t.Programs,
		ConfigDir: t.Paths.Config, DataDir: t.Paths.Data, StateDir: t.Paths.State, RunDir: t.Paths.Run,
		Scratch: t.Conversation.Shell.Scratch(), Project: project, Projects: setup.Projects,
		WorkTree: SnapshotRoot("", t.Started.Dir, t.Paths.Home), Umask: umask,
		SecretPaths: cfg.Permissions.SecretPaths, ReadRoots: cfg.Sandbox.ReadRoots, WriteRoots: cfg.Sandbox.WriteRoots, Mask: cfg.Sandbox.Mask,
		Protect: slices.Concat(cfg.Sandbox.Protect, cfg.Scripts(t.Paths)),
		Rules:   slices.Concat(cfg.Permissions.Rules, added), GitCode: gitrepo.UserCode,
	})
	policy := rules.Policy{
		Mode: mode, Ancestry: ancestry, FromPhone: OriginOf(t.Started) == rules.OfPhone, StandingLogins: standingLogins,
		Profile: actor.Profile, Capabilities: cfg.Permissions.Capabilities, Places: places,
		Rules:    places.Rules,
		Network:  rules.Network{Allow: cfg.Network.Allow, Deny: cfg.Network.Deny},
		Approval: cfg.Tools[tool].Approval,
	}
	scope := &tools.Scope{
		Config: cfg, Paths: t.Paths, Policy: policy, Dir: t.dir(actor), Env: env, Umask: t.Umask,
		Shell: actor.Shell, Snapshots: t.Snapshots, Seen: &t.Conversation.seen,
	}
	scope.ModelKeys = slices.DeleteFunc(slices.Clone(t.Env), func(entry string) bool { return slices.Contains(env, entry) })
	if mode == rules.Auto {
		scope.Policy.Network.Known = t.Registries.Known(ctx, registrySetup(scope))
	}
	return scope
}

// ProjectOf returns the root of the project that a directory lies in, or "". A worktree of a registered project
// counts as that project, whoever has made it.
func ProjectOf(projects config.Projects, dir string) string {
	if root := projects.Containing(dir); root != "" || !filepath.IsAbs(dir) {
		return root
	}
	dir = safepath.Resolve(dir)
	repo, found := gitrepo.Holding(dir)
	if !found {
		return ""
	}
	main := gitrepo.MainWorkTree(repo.WorkTree)
	if main == "" {
		return ""
	}
	// The project may be one folder of its repository.
	if root := projects.Containing(main + dir[len(repo.WorkTree):]); rules.Within(root, main) {
		return repo.WorkTree + root[len(main):]
	}
	return ""
}

func registrySetup(scope *tools.Scope) registry.Setup {
	places := scope.Policy.Places
	narrow := slices.DeleteFunc(slices.Clone(places.Projects), func(root string) bool { return rules.Within(places.Home, root) })
	return registry.Setup{
		Env: scope.Env, Project: places.Project,
		Writable: slices.Concat(narrow, places.Writable(), []string{scope.Paths.Scratch()}),
	}
}

// OriginOf is what a turn has come from, as the rules see it.
func OriginOf(started *efrv1.TurnStarted) rules.Origin {
	switch {
	case started.Origin == efrv1.Origin_ORIGIN_PHONE, started.ForPhone:
		return rules.OfPhone
	case started.Origin == efrv1.Origin_ORIGIN_JOB:
		return rules.OfJob
	}
	return rules.OfTerminal
}
