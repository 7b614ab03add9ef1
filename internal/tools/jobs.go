package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
)

// Jobs looks at and stops the conversation's own jobs. Each job was decided as the call that started it.
type Jobs struct{}

// Spec implements [Tool].
func (Jobs) Spec() model.Tool {
	return model.Tool{
		Name: "jobs",
		Description: "List the jobs that shell calls with background started, with their ports; read a job's output " +
			"so far; or stop a job. You are told when a job ends, so do not poll for that.",
		Schema: json.RawMessage(`{"type":"object","properties":{
"op":{"type":"string","enum":["list","output","stop"]},
"id":{"type":"integer","description":"The job, for output and stop."}
},"required":["op"],"additionalProperties":false}`),
	}
}

// Prepare implements [Tool].
func (Jobs) Prepare(_ context.Context, scope *Scope, input []byte) (*Call, error) {
	var in struct {
		Op string      `json:"op"`
		ID json.Number `json:"id"` // models also write "1"
	}
	if err := readFields(input, &in, "op"); err != nil {
		return nil, err
	}
	jobs, effects := scope.Shell.Jobs(), []rules.Effect{{Kind: rules.ReadJobs, Source: rules.FromAgent}}
	if in.Op == "stop" {
		effects[0].Kind = rules.StopJob
	}
	if in.Op == "list" {
		return &Call{Summary: in.Op, Effects: effects, Run: func(context.Context, Permit) (Result, error) {
			return Result{Text: listJobs(jobs)}, nil
		}}, nil
	}
	act := map[string]func(int) (shell.Job, error){"output": jobs.Get, "stop": jobs.Stop}[in.Op]
	if act == nil {
		return nil, fmt.Errorf("unknown op %.40q; the ops are list, output and stop", in.Op)
	}
	id, err := strconv.Atoi(in.ID.String())
	if err != nil {
		return nil, fmt.Errorf("%s needs the id of a job; list shows them", in.Op)
	}
	return &Call{Summary: fmt.Sprintf("%s %d", in.Op, id), Effects: effects, Run: func(context.Context, Permit) (Result, error) {
		job, err := act(id)
		if err != nil {
			return failedWith(fmt.Errorf("%w\n%s", err, listJobs(jobs))), nil
		}
		return Result{Text: job.Report()}, nil
	}}, nil
}

func listJobs(jobs shell.Jobs) string {
	var lines []string
	for _, job := range jobs.List() {
		lines = append(lines, job.String())
	}
	return cmp.Or(strings.Join(lines, "\n"), "this conversation has no jobs")
}
