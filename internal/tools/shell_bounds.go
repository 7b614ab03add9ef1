package tools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/limits"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/spawn"
)

// bounds turn a permit into the confinement and the network of a call.
func (s *Scope) bounds(permit Permit) shell.Bounds {
	keys := s.Config.Sandbox
	bounds := shell.Bounds{Confinement: sandbox.Confinement{
		Placement: permit.Placement, Grant: permit.Grant, Finder: s.newFinder(),
		MinABI: keys.MinLandlockABI, Caches: keys.Caches, MaxCacheSize: int64(keys.MaxCacheSize),
	}, Umask: s.Umask}
	bounds.Limits = limits.Of(int64(keys.MaxMemory), keys.MaxProcesses, int64(s.Config.Snapshot.MinFree))
	if permit.Placement != rules.InSandbox {
		return bounds
	}
	for _, name := range permit.Grant.Variables {
		if value, set := rules.LookupEnv(s.Env, name); set {
			bounds.Env = append(bounds.Env, name+"="+value)
		}
	}
	s.addNetwork(&bounds, permit)
	return bounds
}

// findShell prefers the system's shell, which takes one look and which no call can have written.
func (s *Scope) findShell() (string, error) {
	name, places := []string{s.Config.Shell.Program}, s.Policy.Places
	argv, err := program.Find(name, []string{spawn.SystemPath}, places)
	if err != nil {
		argv, err = program.Find(name, s.Env, places)
	}
	if err != nil {
		return "", fmt.Errorf("the hidden shell (shell.program): %w", err)
	}
	return argv[0], nil
}

// startProgram starts a program where a line would run, with no shell around it. The caller calls
// release once it has ended.
func (s *Scope) startProgram(ctx context.Context, permit Permit, argv []string, files []*os.File) (_ *sandbox.Process, release func(), _ error) {
	sandboxed := permit.Placement == rules.InSandbox
	state := s.Shell.State(shell.Start{Dir: s.nearestDir(s.Dir, sandboxed), Env: s.Env, Sandboxed: sandboxed, Fresh: true})
	// The user's config may name the script of an interpreter.
	permit.Grant.Programs = slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return !filepath.IsAbs(word) })
	process, err := s.Shell.Start(ctx, sandbox.Command{Argv: argv, Env: state.Env, Dir: state.Dir, Files: files}, s.bounds(permit))
	if err != nil {
		return nil, func() {}, err
	}
	return process.Process, func() { process.Release() }, nil
}
