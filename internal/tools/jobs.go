package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
)

// Jobs looks at, types into and stops the conversation's own jobs. Each job was decided as the call that started it.
type Jobs struct{}

// Spec implements [Tool].
func (Jobs) Spec() model.Tool {
	return model.Tool{
		Name: "jobs",
		Description: "List your background jobs, read one's output, or stop it. send types into a job, such as a debugger, and " +
			"returns what came once it rests. wait returns when it ends or wants input. You are told when a job ends, so do not poll.",
		Schema: json.RawMessage(`{"type":"object","properties":{
"op":{"type":"string","enum":["list","output","wait","send","stop"]},
"id":{"type":"integer"},
"input":{"type":"string","description":"The keys to send. End a line with \\n."},
"timeout_s":{"type":"number"}
},"required":["op"],"additionalProperties":false}`),
	}
}

const (
	// defaultSendTime bounds the wait for a program that never rests.
	defaultSendTime = 30 * time.Second
	maxTypedBytes   = 64 << 10
)

// Prepare implements [Tool].
func (Jobs) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		Op       string      `json:"op"`
		ID       json.Number `json:"id"` // models also write "1"
		Input    string      `json:"input"`
		TimeoutS float64     `json:"timeout_s"`
	}
	if err := readFields(input, &in, "op"); err != nil {
		return nil, err
	}
	jobs := scope.Shell.Jobs()
	call := &Prepared{Summary: in.Op, Effects: []rules.Effect{{Kind: rules.ReadJobs, Source: rules.FromAgent}}}
	if in.Op == "list" {
		call.Run = func(context.Context, Permit) (Result, error) { return Result{Text: listJobs(jobs)}, nil }
		return call, nil
	}
	id, badID := strconv.Atoi(in.ID.String())
	call.Summary = fmt.Sprintf("%s %d", in.Op, id)
	var act func(context.Context) (shell.Job, error)
	patience := defaultShellTime
	switch in.Op {
	case "output":
		act = func(context.Context) (shell.Job, error) { return jobs.Read(id) }
	case "stop":
		act, call.Effects[0].Kind = func(context.Context) (shell.Job, error) { return jobs.Stop(id) }, rules.StopJob
	case "wait":
		act = func(ctx context.Context) (shell.Job, error) { return jobs.Wait(ctx, id) }
	case "send":
		act, patience = func(ctx context.Context) (shell.Job, error) { return jobs.Send(ctx, id, in.Input) }, defaultSendTime
	default:
		return nil, fmt.Errorf("unknown op %.40q; the ops are list, output, wait, send and stop", in.Op)
	}
	if badID != nil {
		return nil, fmt.Errorf("%s needs the id of a job; list shows them", in.Op)
	}
	if in.Op == "send" {
		job, err := jobs.Get(id)
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, listJobs(jobs))
		}
		if in.Input == "" || len(in.Input) > maxTypedBytes {
			return nil, fmt.Errorf("send needs an input of 1 to %d bytes", maxTypedBytes)
		}
		call.Summary = fmt.Sprintf("type %q into job %d (%s)", in.Input, id, job.Line)
		lines, dir, err := jobs.AsTyped(id, in.Input)
		if err != nil {
			return nil, err
		}
		job.Dir = dir
		call.Effects = typingEffects(scope, job, lines)
	}
	if in.TimeoutS > 0 {
		patience = time.Duration(min(in.TimeoutS, maxShellTimeout.Seconds()) * float64(time.Second))
	}
	call.Run = func(ctx context.Context, permit Permit) (Result, error) {
		ctx, cancel := context.WithTimeout(ctx, min(patience, cmp.Or(permit.Timeout, patience)))
		defer cancel()
		job, err := act(ctx)
		if err != nil {
			return failedWith(fmt.Errorf("%w\n%s", err, listJobs(jobs))), nil
		}
		return Result{Text: job.Report()}, nil
	}
	return call, nil
}

// typingEffects judges keys as code that runs where the job does. The job may be a shell, so they are also
// read as a command line, of which the writes count, and whatever not even full would let through. In a plain
// sandbox, which holds them as it holds any script, only the deletes do.
func typingEffects(scope *Scope, job shell.Job, keys string) []rules.Effect {
	sandboxed := job.Placement == rules.InSandbox
	part := fmt.Sprintf("keys for job %d", job.ID)
	effects := []rules.Effect{{Kind: rules.Unread, Source: rules.FromShell, Part: part}}
	if scope.Policy.Mode == rules.Auto && (!sandboxed || job.Widened) {
		// A yes to the job's own line did not cover other work with the same rights.
		effects = append(effects, rules.Effect{Kind: rules.Outside, Source: rules.FromShell, Part: part})
	}
	view := scope.view(sandboxed)
	view.Dir, view.Env = job.Dir, scope.Env
	asLine := cmdline.Read(keys, view)
	GatherFacts(scope, asLine)
	loosest := scope.Policy
	loosest.Mode, loosest.Ancestry = rules.Full, nil
	for _, e := range asLine {
		counts := e.Kind == rules.Delete
		if !sandboxed || job.Widened {
			counts = e.Writes() || (e.Kind != rules.Unparsed && rules.Decide(loosest, []rules.Effect{e}).Decision != rules.Allow)
		}
		if counts {
			effects = append(effects, e)
		}
	}
	return effects
}

func listJobs(jobs shell.Jobs) string {
	var lines []string
	for _, job := range jobs.List() {
		lines = append(lines, job.String())
	}
	return cmp.Or(strings.Join(lines, "\n"), "this conversation has no jobs")
}
