// Package agent runs a model's turn: it asks the model, puts each of its calls through the gate, and
// asks again until the model has no more calls.
//
//	err := agent.New(turn, endpoint, tools).Start(ctx)
//
// What the model sees is always derived from the log, so a turn that was paused, or whose daemon has
// restarted, goes on by the same code as one that never stopped.
package agent

import (
	"context"
	"errors"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// Agent is what the main agent of a turn and its delegates share.
type Agent struct {
	turn     *gate.Turn
	endpoint model.Endpoint
	model    model.Model
	tools    []tools.Tool
	steers   steers
	usage    *efrv1.Usage
}

// New returns the agent of a turn. It adds the delegate tool to the others.
func New(turn *gate.Turn, endpoint model.Endpoint, available []tools.Tool) *Agent {
	return &Agent{turn: turn, endpoint: endpoint, model: turn.Open(endpoint), tools: available, usage: &efrv1.Usage{}}
}

// Start runs a new turn until it ends or pauses. Its error is a failure of the log.
func (a *Agent) Start(ctx context.Context) error {
	t := a.turn
	main := a.loop(t.Main)
	if err := main.recall(0); err != nil {
		t.Leave()
		return err
	}
	started := t.Started
	for _, tool := range main.offered() {
		started.Tools = append(started.Tools, policyOf(tool, t.Setup.Config))
	}
	verdicts := t.Check(ctx, t.Main, config.StageInput, strings.TrimSpace(started.Prompt+"\n"+started.Attachment))
	verdict, blocked := verdicts.Blocked()
	if blocked {
		started.Prompt, started.Attachment = "", "" // no later turn may carry it to the model
	}
	main.record(&efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: started}})
	t.Note(t.Main, "", verdicts)
	if blocked {
		return a.end(ctx, main, errors.New(verdict.String()))
	}
	_, err := main.run(ctx)
	return a.end(ctx, main, err)
}

// Resume goes on with a paused turn, whose events end in an answer.
func (a *Agent) Resume(ctx context.Context, events []*efrv1.Event) error {
	a.turn.Resume(events)
	for _, event := range events {
		a.count(event.GetModelReplied().GetUsage())
	}
	main := a.loop(a.turn.Main)
	err := main.recall(events[0].Seq)
	if err == nil {
		_, err = main.run(ctx)
	}
	return a.end(ctx, main, err)
}

func (a *Agent) end(ctx context.Context, main *loop, failure error) error {
	for _, text := range a.steers.close() { // the next turn reads what this one had no time for
		main.record(steeredEvent(text))
	}
	ended := &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE, Usage: a.usage}
	switch {
	case errors.Is(failure, gate.ErrPaused):
		a.turn.Leave()
		return a.turn.Commit(a.turn.Main)
	case failure == nil:
		ended.Plan = a.turn.Main.Profile == rules.Plan
	case ctx.Err() != nil:
		ended.Ending = efrv1.Ending_ENDING_INTERRUPTED
		if errors.Is(context.Cause(ctx), gate.ErrStopping) {
			ended.Error = "efrd was stopped"
		}
	default:
		ended.Ending, ended.Error = efrv1.Ending_ENDING_FAILED, failure.Error()
	}
	return a.turn.End(ended)
}

func (a *Agent) count(usage *efrv1.Usage) {
	a.usage.InputTokens += usage.GetInputTokens()
	a.usage.CachedTokens += usage.GetCachedTokens()
	a.usage.OutputTokens += usage.GetOutputTokens()
}

func policyOf(tool tools.Tool, cfg *config.Config) *efrv1.ToolPolicy {
	name := tool.Spec().Name
	table := cfg.Tools[name]
	policy := &efrv1.ToolPolicy{
		Name: name, Approval: string(table.Approval), TimeoutMs: table.Timeout.Milliseconds(),
		MaxBytes: int64(table.MaxBytes), SideEffects: string(table.SideEffects),
	}
	if policy.Approval == "" {
		policy.Approval = string(rules.ApprovalPolicy)
	}
	if table.MaxCalls != nil {
		policy.MaxCalls = new(int64(*table.MaxCalls))
	}
	return policy
}
