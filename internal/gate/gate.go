// Package gate is the only road from a request to an action.
//
//	turn := g.Begin(start)
//	finished, err := turn.Do(ctx, gate.Request{Call: call, Tool: tool})
//
// [Turn.Do] reads a call, decides it, has it reviewed or asks, takes a snapshot, records it and runs it.
// The agent, efr run, delegates, jobs, other agents and the phone all take it. Each step takes the value
// of the one before, so a call that has not been decided, or whose start is not in the log, cannot be run.
package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// Gate holds what all turns share.
type Gate struct {
	Paths config.Paths
	// Programs are efr's own executables.
	Programs   []string
	Settings   *Settings
	Log        *store.Store
	Snapshots  *snapshot.Store
	Sandbox    *sandbox.Manager
	Registries *registry.Registries
	Desk       *approval.Desk
	// Open connects to a model, for turns and for the reviewer.
	Open func(model.Endpoint) model.Model
	// Notify runs notify.command with a line, and does not wait for it.
	Notify func(scope *tools.Scope, line string)
}

// Request is one call of a tool.
type Request struct {
	Call *efrv1.Call
	// Tool is nil when the call names no tool that exists.
	Tool tools.Tool
	// Actor makes the call. Nil is the turn's main agent.
	Actor *Actor
	// ByEfr says that no model chose the call, so the lists of tools that a model may use do not apply.
	ByEfr bool
}

// Do takes a call through the gate. However the call fares, the result is for the model; an error is
// [approval.ErrPaused] or a failure of the log, and the turn cannot go on after either.
func (t *Turn) Do(ctx context.Context, req Request) (*efrv1.CallFinished, error) {
	return t.carryOut(ctx, t.consult(ctx, t.decide(ctx, req)))
}

func (t *Turn) carryOut(ctx context.Context, call announcedCall) (*efrv1.CallFinished, error) {
	result, err := t.pass(ctx, call)
	if edit, ok := errors.AsType[*editedError](err); ok {
		call.Call = edit.call
		return t.Do(ctx, call.Request)
	}
	return t.conclude(call, result, err)
}

func (t *Turn) conclude(call announcedCall, result *efrv1.CallFinished, err error) (*efrv1.CallFinished, error) {
	if stop, ok := errors.AsType[*stopError](err); ok {
		result, err = &efrv1.CallFinished{Outcome: stop.outcome, Result: stop.result}, nil
	}
	if err != nil {
		return nil, err
	}
	return t.finish(call, result)
}

// pass is the road from a decision to a result.
func (t *Turn) pass(ctx context.Context, call announcedCall) (*efrv1.CallFinished, error) {
	approved, err := t.approve(ctx, call)
	if err != nil {
		return nil, err
	}
	return t.act(ctx, approved)
}

func (t *Turn) act(ctx context.Context, approved approvedCall) (*efrv1.CallFinished, error) {
	saved, err := t.save(ctx, approved)
	if err != nil {
		return nil, err
	}
	recorded, err := t.record(ctx, saved)
	if err != nil {
		t.endSnapshot(saved, nil)
		return nil, err
	}
	return t.run(ctx, recorded)
}

// A stopError ends a call before it has run. The turn goes on.
type stopError struct {
	outcome efrv1.Outcome
	result  string
}

func (s *stopError) Error() string { return s.result }

func denial(ruling rules.Ruling) *stopError {
	return &stopError{efrv1.Outcome_OUTCOME_DENIED, "denied: " + strings.Join(ruling.Reasons, "; ")}
}

// An editedError says that the user has put another call in this one's place.
type editedError struct{ call *efrv1.Call }

func (*editedError) Error() string { return "the call was edited" }

// ErrBadInput is wrapped by the error of a call that cannot be read.
var ErrBadInput = errors.New("bad input")

// Explain decides a call as [Turn.Do] would, but asks no hook, runs nothing and records nothing.
func (t *Turn) Explain(ctx context.Context, req Request) (*efrv1.Ruling, error) {
	call := t.decide(ctx, req)
	if call.unreadable != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadInput, call.unreadable)
	}
	return call.describe(), nil
}

// Reask brings the question of an imported turn under this machine's policy. A call that would run
// here unasked still waits, since nobody has approved it, and so does one that is denied here: the
// user may yet change the config, and a yes only has the call decided again.
func (t *Turn) Reask(ctx context.Context, req Request, id string) *efrv1.Question {
	call := t.decide(ctx, req)
	question := &efrv1.Question{Call: req.Call, Summary: call.prepared.Summary, Ruling: call.describe(), Dir: t.Started.Dir}
	if call.ruling.Decision >= rules.Sandbox {
		call = call.leftToUser("import", "it waited for an approval where it was exported")
	}
	if call.ruling.Decision != rules.Deny {
		question = t.question(call)
	}
	question.Id = id
	return t.panel.Shown(question)
}
