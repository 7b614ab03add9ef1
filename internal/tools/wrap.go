package tools

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools/agentstate"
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

// withBwrap puts its first argument on PATH as a script called bwrap, where an agent's own sandbox lets no
// command write.
const withBwrap = `bin=$(mktemp -d "$SCRATCH/bin-XXXXXX") && printf %s "$1" >"$bin/bwrap" && chmod +x "$bin/bwrap" || exit 125
PATH=$bin:$PATH
shift
`

const bwrapNotice = "efr's sandbox took the place of the agent's own, and kept its limits on writing and on the network, except that a command may commit"

// adviceForModel matches the end of a hint, which no user of efr wrap can follow.
var adviceForModel = regexp.MustCompile(` If the task calls for.*`)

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
func (w Wrapped) Prepare(_ context.Context, scope *Scope, _ []byte) (*Call, error) {
	if scope.Policy.Mode != rules.Auto {
		return nil, errors.New("efr wrap needs auto, which cannot run here; efr sandbox check says more")
	}
	given, err := w.opened(scope)
	if err != nil {
		return nil, err
	}
	var disk rules.Disk
	name, dir := filepath.Base(w.Argv[0]), disk.Resolve(scope.Dir, true).Path
	agent := agentCalled(name, dir, scope, w.Env)
	state := agentstate.New(disk.Resolve(scope.Paths.Secrets(), true).Path, name, scope.Policy.Places.Project, dir, agent.Layout)
	given.Private, given.Write = state.Mounts(), agent.written
	given.Line.Spellings = append(given.Line.Spellings, agent.spellings...)
	given.Variables, given.LoginHosts, given.UploadHosts = agent.keptVariables(w.Env), agent.hosts, agent.hosts
	return &Call{
		Summary: Quote(w.Argv), Given: given, AsksForLogins: true, InSteps: true,
		Effects: []rules.Effect{{Kind: rules.Unread, Source: rules.FromShell, Part: name}},
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			if permit.Placement != rules.InSandbox {
				return Result{}, errors.New("a wrapped program runs only in the sandbox")
			}
			if len(given.Private) == 0 {
				return w.run(ctx, scope, permit, agent)
			}
			if err := agent.makeFolders(); err != nil {
				return Result{}, err
			}
			stop, err := state.Start()
			if err != nil {
				return Result{}, err
			}
			result, err := w.run(ctx, scope, permit, agent)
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
		switch found := new(rules.Disk).Resolve(path, true); {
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

// argv starts the program through a shell, which looks it up inside the sandbox.
func (w Wrapped) argv(scope *Scope, agent knownAgent) ([]string, error) {
	script := `exec "$@"`
	if terminal := w.Streams.Terminal; terminal != nil && terminal.Raw {
		script = monitor
	}
	script = fmt.Sprintf("export %s=%s %s\n%s", efrv1.WrappedVariable, plan.LentDir, strings.Join(agent.settings, " "), script)
	if !agent.nestsBwrap {
		return append([]string{"/bin/sh", "-c", script, "efr"}, w.Argv...), nil
	}
	helper, err := scope.Shell.Box().Stub()
	if err != nil {
		return nil, err
	}
	quoted, err := syntax.Quote(helper, syntax.LangPOSIX)
	standIn := fmt.Sprintf("#!/bin/sh\nexec %s %s %x %x \"$@\"\n", quoted, wire.Bwrap, plan.OfflineFilter(), plan.ReadOnlyFilter())
	return append([]string{"/bin/sh", "-c", withBwrap + script, "efr", standIn}, w.Argv...), err
}

func (w Wrapped) run(ctx context.Context, scope *Scope, permit Permit, agent knownAgent) (Result, error) {
	argv, err := w.argv(scope, agent)
	if err != nil {
		return Result{}, err
	}
	withKeys := *scope
	withKeys.Env = w.Env
	call := shell.Call{
		Argv: argv, Streams: w.Streams, Bounds: withKeys.bounds(ctx, permit), Unrecorded: true,
		State: scope.Shell.State(shell.Start{Dir: scope.nearestDir(scope.Dir, true), Env: scope.Env, Sandboxed: true, Fresh: true, Attended: true}),
	}
	outcome, err := scope.Shell.Run(ctx, call)
	notes := slices.Concat(outcome.Notes, outcome.Notices)
	for i, note := range notes {
		notes[i] = strings.TrimPrefix(adviceForModel.ReplaceAllString(note, ""), "efr ") // the client puts its name first
	}
	if agent.nestsBwrap {
		notes = append(notes, bwrapNotice)
	}
	return Result{
		Text: strings.Join(append(notes, fmt.Sprintf("exit status %d", outcome.Code)), "\n"), Notices: slices.Clip(notes),
		ExitCode: outcome.Code, Failed: outcome.Code != 0,
	}, err
}
