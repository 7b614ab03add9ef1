// Package agent runs a model's turn: it asks the model, puts each of its calls through the gate, and
// asks again until the model has no more calls.
//
//	err := agent.New(turn, endpoint, tools).Start(ctx)
//
// What the model sees is always derived from the log, so a turn that was paused, or whose daemon has
// restarted, goes on by the same code as one that never stopped.
package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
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
	budget   budget
	// resumed holds the events of the turn from before its pause.
	resumed []*efrv1.Event
	// outputs are what the last commands of the user's printed.
	outputs []*efrv1.CommandOutput

	// changed says that a call of the turn has changed files.
	changed atomic.Bool

	mu sync.Mutex
	// warned says that the user has been told of a small context.
	warned bool
}

// New returns the agent of a turn. It adds delegate and recent_output to the others.
func New(turn *gate.Turn, endpoint model.Endpoint, available []tools.Tool) *Agent {
	a := &Agent{turn: turn, endpoint: endpoint, model: turn.Open(endpoint)}
	a.tools = append(slices.Clip(available), recentOutput{a})
	return a
}

// Start runs a new turn until it ends or pauses. Its error is a failure of the log.
func (a *Agent) Start(ctx context.Context) error {
	t := a.turn
	main := a.loop(t.Main)
	if err := main.recall(); err != nil {
		t.Leave()
		return err
	}
	started := t.Started
	for _, tool := range main.offered() {
		started.Tools = append(started.Tools, policyOf(tool, t.Setup.Config))
	}
	started.Terminal = a.takeTerminal(ctx, started.Terminal)
	scope := t.Scope(ctx, t.Main)
	unusable := errors.Join(expandCommand(scope, started), fitImages(started.Images))
	words := []string{started.Prompt, started.Command.GetText(), started.Attachment, typed(started.Terminal)}
	verdicts := t.Check(ctx, t.Main, config.StageInput, strings.TrimSpace(strings.Join(slices.DeleteFunc(words, isEmpty), "\n")))
	if verdict, blocked := verdicts.Blocked(); blocked {
		unusable = errors.New(verdict.String())
		// No later turn may carry it to the model.
		started.Prompt, started.Command, started.Attachment, started.Terminal, started.Images = "", nil, "", nil, nil
	}
	told := a.completePrompt(scope, started)
	main.record(&efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: started}})
	t.Note(t.Main, "", verdicts)
	if unusable != nil {
		return a.end(ctx, unusable)
	}
	if told != "" {
		t.Stage(t.Main, gate.Notice(told, false))
	}
	_, err := main.run(ctx, started.Attached)
	return a.end(ctx, err)
}

func isEmpty(text string) bool { return text == "" }

// Compact runs a turn that only has the conversation summed up. Its error is a failure of the log.
func (a *Agent) Compact(ctx context.Context, focus string) error {
	main := a.loop(a.turn.Main)
	err := main.recall()
	a.turn.Stage(a.turn.Main, &efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: a.turn.Started}})
	if err == nil && len(main.history.messages) == 0 {
		err = errors.New("this conversation has nothing to sum up yet")
	}
	if err == nil {
		main.history.request = "" // it has been dealt with
		err = main.compact(ctx, focus)
	}
	return a.end(ctx, err)
}

// Resume goes on with a paused turn, whose events end in an answer.
func (a *Agent) Resume(ctx context.Context, events []*efrv1.Event) error {
	a.turn.Resume(events)
	a.resumed = events
	for _, event := range events {
		a.turn.Meter.Add(cmp.Or(event.GetModelReplied().GetUsage(), event.GetSpent()))
		a.budget.recall(event)
		if event.GetCallFinished().GetChanged() {
			a.changed.Store(true)
		}
	}
	main := a.loop(a.turn.Main)
	err := main.recall()
	if err == nil {
		_, err = main.run(ctx, main.unfinished(events))
	}
	return a.end(ctx, err)
}

func (a *Agent) end(ctx context.Context, failure error) error {
	a.steers.close() // the next turn reads what this one had no time for
	ended := &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE, Usage: a.turn.Meter.Total()}
	switch {
	case errors.Is(failure, approval.ErrPaused):
		a.turn.Leave()
		return a.turn.Commit(a.turn.Main)
	case failure == nil:
		ended.Plan = a.turn.Main.Profile == rules.Plan
	case ctx.Err() != nil:
		ended.Ending = efrv1.Ending_ENDING_INTERRUPTED
		if errors.Is(context.Cause(ctx), approval.ErrStopping) {
			ended.Error = "efrd was stopped"
		}
	default:
		ended.Ending, ended.Error = efrv1.Ending_ENDING_FAILED, failure.Error()
	}
	return a.turn.End(ended)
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
