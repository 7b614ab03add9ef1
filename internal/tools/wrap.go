package tools

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
)

// monitor runs a program as a job of its terminal, as the user's shell would. When it stops, the client is
// told to stop too, and answers with a line once it goes on.
const monitor = `set -m
"$@"
while status=$?; [ $status -ge 147 ] && [ $status -le 150 ] && jobs %% >/dev/null 2>&1; do
	printf '` + efrv1.StoppedMark + `' >/dev/tty
	read -r _
	fg >/dev/null
done
exit $status`

// Wrapped runs a whole program of the user's choice in the sandbox, such as another agent or a shell.
type Wrapped struct {
	Argv    []string
	Streams *shell.Streams
	// Env is the environment of the user's terminal, with its model keys.
	Env []string
}

// Spec implements [Tool].
func (Wrapped) Spec() model.Tool { return model.Tool{Name: "wrap"} }

// Prepare implements [Tool]. What the program will do cannot be read, so the sandbox alone holds it.
func (w Wrapped) Prepare(_ context.Context, scope *Scope, _ []byte) (*Call, error) {
	if scope.Policy.Mode != rules.Auto {
		return nil, errors.New("efr wrap needs auto, which cannot run here; efr sandbox check says more")
	}
	name := filepath.Base(w.Argv[0])
	needs := needsOf(name, scope, w.Env)
	given, program := needs.grant(scope.Policy.Places, w.Env), w.Argv[0]
	if strings.Contains(program, "/") { // any other lies on PATH, which every call sees
		if !filepath.IsAbs(program) {
			program = filepath.Join(scope.Dir, program)
		}
		given.Programs = []string{program}
	}
	return &Call{
		Summary: strings.Join(w.Argv, " "), Given: given, AsksForLogins: true, InSteps: true,
		Effects: []rules.Effect{{Kind: rules.Unread, Source: rules.FromShell, Part: name}},
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			if permit.Placement != rules.InSandbox {
				return Result{}, errors.New("a wrapped program runs only in the sandbox")
			}
			if err := needs.makeState(scope.Policy.Places); err != nil {
				return Result{}, err
			}
			return w.run(ctx, scope, permit)
		},
	}, nil
}

func (w Wrapped) run(ctx context.Context, scope *Scope, permit Permit) (Result, error) {
	script := `exec "$@"`
	if terminal := w.Streams.Terminal; terminal != nil && terminal.Raw {
		script = monitor
	}
	withKeys := *scope
	withKeys.Env = w.Env
	call := shell.Call{
		Argv: append([]string{"/bin/sh", "-c", script, "efr"}, w.Argv...), Streams: w.Streams, Bounds: withKeys.bounds(ctx, permit), Unrecorded: true,
		State: scope.Shell.State(shell.Start{Dir: scope.nearestDir(scope.Dir, true), Env: scope.Env, Sandboxed: true, Fresh: true, Attended: true}),
	}
	outcome, err := scope.Shell.Run(ctx, call)
	notes := slices.Concat(outcome.Notes, outcome.Notices)
	return Result{
		Text: strings.Join(append(notes, fmt.Sprintf("exit status %d", outcome.Code)), "\n"), Notices: slices.Clip(notes),
		ExitCode: outcome.Code, Failed: outcome.Code != 0,
	}, err
}
