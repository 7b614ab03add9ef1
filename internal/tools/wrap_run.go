package tools

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/shell"
)

// jobControl runs a program as a job of its terminal, as the user's shell would. When it stops, the client is
// told to stop too, and answers with a line once it goes on.
const jobControl = `set -m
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

// adviceForModel matches the end of a hint, which no user of efr wrap can follow.
var adviceForModel = regexp.MustCompile(` If the task calls for.*`)

// A wrappedRun is one run of a wrapped program.
type wrappedRun struct {
	// scope has the environment of the user's terminal, with its model keys.
	scope  *Scope
	permit Permit
	// script is the shell script that starts argv, and so looks the program up inside the sandbox.
	script   string
	argv     []string
	notices  []string
	cleanups []func()
}

func (w Wrapped) run(ctx context.Context, scope *Scope, permit Permit, agent wrappedAgent, dir string) (Result, error) {
	withKeys := *scope
	withKeys.Env = w.Env
	r := &wrappedRun{scope: &withKeys, permit: permit, script: `exec "$@"`, argv: w.Argv}
	defer func() {
		for _, cleanup := range r.cleanups {
			cleanup()
		}
	}()
	if terminal := w.Streams.Terminal; terminal != nil && terminal.Raw {
		r.script = jobControl
	}
	r.script = fmt.Sprintf("export %s=%s %s\n%s", efrv1.WrappedVariable, plan.LentDir, strings.Join(agent.Environment, " "), r.script)

	var err error
	switch {
	case agent.Sandbox == catalog.BwrapOnPath:
		err = r.replaceBwrap(ctx)
	case agent.claude != nil:
		err = r.replaceClaudesSandbox(agent.claude)
	}
	if err != nil {
		return Result{}, err
	}
	outcome, err := scope.Shell.Run(ctx, shell.Command{
		Argv: append([]string{"/bin/sh", "-c", r.script, "efr"}, r.argv...), Streams: w.Streams, Bounds: r.scope.bounds(r.permit), Unrecorded: true,
		State: scope.Shell.State(shell.Start{Dir: scope.nearestDir(scope.Dir, true), Env: scope.Env, Sandboxed: true, Fresh: true, Attended: true}),
	})
	if agent.claude != nil {
		r.notices = append(r.notices, agent.claude.newlyProtected(dir, permit.Grant.Narrowing.ReadOnly)...)
	}
	for _, note := range slices.Concat(outcome.Notes, outcome.Notices) {
		r.notices = append(r.notices, strings.TrimPrefix(adviceForModel.ReplaceAllString(note, ""), "efr ")) // the client puts its name first
	}
	return Result{
		Text:    strings.Join(append(slices.Clip(r.notices), fmt.Sprintf("exit status %d", outcome.Code)), "\n"),
		Notices: r.notices, ExitCode: outcome.Code, Failed: outcome.Code != 0,
	}, err
}

// replaceBwrap gives the program a stand-in for bubblewrap.
func (r *wrappedRun) replaceBwrap(ctx context.Context) error {
	server, err := startBwrapServer(ctx, r.scope, r.permit)
	if err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, server.stop)
	r.permit.Grant.Sockets = append(slices.Clip(r.permit.Grant.Sockets), server.socket())
	r.script, r.argv = withBwrap+r.script, append([]string{server.standIn()}, r.argv...)
	notice := "efr's sandbox took the place of the agent's own, and kept its limits on writing and on the network"
	if !r.scope.Shell.Box().HasUnixSockets() {
		notice = wire.BwrapNoSockets
	}
	r.notices = append(r.notices, notice)
	return nil
}
