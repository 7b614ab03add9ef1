package tools

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/tools/agentstate"
)

// Wrapped runs a whole program of the user's choice in the sandbox, such as another agent or a shell.
type Wrapped struct {
	Argv []string
	// Reads are absolute paths in the closed folders that the user opens to it.
	Reads   []string
	Streams *shell.Streams
	// Env is the environment of the user's terminal, with its model keys.
	Env []string
}

// Spec implements [Tool].
func (Wrapped) Spec() model.Tool { return model.Tool{Name: "wrap"} }

// Prepare implements [Tool]. What the program will do cannot be read, so the sandbox alone holds it.
func (w Wrapped) Prepare(_ context.Context, scope *Scope, _ []byte) (*Prepared, error) {
	if scope.Policy.Mode != rules.Auto {
		return nil, errors.New("efr wrap needs auto, which cannot run here; efr sandbox check says more")
	}
	given, err := w.opened(scope)
	if err != nil {
		return nil, err
	}
	name, dir := filepath.Base(w.Argv[0]), safepath.Resolve(scope.Dir)
	agent := agentCalled(name, dir, scope, w.Env)
	state := agentstate.New(safepath.Resolve(scope.Paths.Secrets()), name, scope.Policy.Places.Project, dir, agent.layout)
	given.Private, given.Write = state.Mounts(), agent.written
	given.Line.Spellings = append(given.Line.Spellings, agent.spellings...)
	given.Variables, given.LoginHosts, given.UploadHosts = agent.keptVariables(w.Env), agent.Hosts, agent.Hosts
	if agent.Sandbox == catalog.ClaudeSandbox {
		agent.claude = claudeSandboxOf(w.Argv[1:], w.Env, dir)
	}
	if agent.claude != nil {
		given.Narrowing = agent.claude.narrowing(dir, scope.Policy.Places)
	}
	return &Prepared{
		Summary: shellquote.Join(w.Argv), Given: given, AsksForLogins: true, InSteps: true,
		Effects: []rules.Effect{{Kind: rules.Unread, Source: rules.FromShell, Part: name}},
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			if permit.Placement != rules.InSandbox {
				return Result{}, errors.New("a wrapped program runs only in the sandbox")
			}
			if len(given.Private) == 0 {
				return w.run(ctx, scope, permit, agent, dir)
			}
			if err := agent.makeFolders(); err != nil {
				return Result{}, err
			}
			stop, err := state.Start()
			if err != nil {
				return Result{}, err
			}
			result, err := w.run(ctx, scope, permit, agent, dir)
			if problem := stop(); problem != nil {
				result.Notices = append(result.Notices, "the agent's login or transcripts are still only in its private copy: "+problem.Error())
			}
			return result, err
		},
	}, nil
}

// opened is what the program sees of the closed folders: its own installation, and the paths that the user names.
func (w Wrapped) opened(scope *Scope) (grant rules.Grant, _ error) {
	places := scope.Policy.Places
	if program := w.Argv[0]; strings.Contains(program, "/") {
		if !filepath.IsAbs(program) {
			program = filepath.Join(scope.Dir, program)
		}
		grant.Programs = []string{program}
	}
	for _, path := range w.Reads {
		switch found := new(safepath.Disk).Resolve(path, true); {
		case !found.Exists:
			return grant, fmt.Errorf("--read %s: there is no such file or folder", path)
		case places.IsSecret(found.Path), places.IsOwn(found.Path):
			return grant, fmt.Errorf("--read %s: it holds secrets or efr's own data, which --read does not open", path)
		default:
			grant.Read, grant.Line.Spellings = append(grant.Read, found.Path), append(grant.Line.Spellings, path)
		}
	}
	return grant, nil
}
