// Package gate is the only road from a request to an action.
//
//	turn := g.Begin(start)
//	finished, err := turn.Do(ctx, gate.Request{Call: call, Tool: tool})
//
// [Turn.Do] reads a call, decides it, has it reviewed or asks, takes a snapshot, runs it and records
// each step. The agent, efr run, delegates, jobs, other agents and the phone all take it. An error at
// any step keeps the call from running.
package gate

import (
	"context"
	"errors"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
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
	Desk       *Desk
	// Open connects to a model, for turns and for the reviewer.
	Open func(model.Endpoint) model.Model
}

// Request is one call of a tool.
type Request struct {
	Call *efrv1.Call
	// Tool is nil when the call names no tool that exists.
	Tool tools.Tool
	// Actor makes the call. Nil is the turn's main agent.
	Actor *Actor
}

// ErrPaused says that the call waits in efr approvals, and that the turn must stop without ending.
var ErrPaused = errors.New("the turn waits for an approval")

// Do takes a call through the gate. However the call fares, the result is for the model; an error is
// [ErrPaused] or a failure of the log, and the turn cannot go on after either.
func (t *Turn) Do(ctx context.Context, req Request) (*efrv1.CallFinished, error) {
	c := t.read(ctx, req)
	if c.end == nil {
		c.consult(ctx)
	}
	c.announce()
	if err := c.settle(ctx); err != nil {
		return nil, err
	}
	if c.edited != nil {
		req.Call = c.edited
		return t.Do(ctx, req)
	}
	if err := c.save(ctx); err != nil {
		return nil, err
	}
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	return c.finish(), nil
}

// Explain decides a call as [Turn.Do] would, but asks no hook, runs nothing and records nothing.
func (t *Turn) Explain(ctx context.Context, req Request) (*efrv1.Ruling, error) {
	c := t.read(ctx, req)
	if c.unread != nil {
		return nil, c.unread
	}
	return c.describe(), nil
}

// passage is one call on its way through the gate. Each step does nothing once end is set.
type passage struct {
	Request
	turn *Turn

	setup    Setup
	scope    *tools.Scope
	prepared *tools.Call
	// unread is why the call could not be read.
	unread error
	ruling rules.Ruling
	// forUser says that neither a hook, the reviewer nor a new rule can answer for the user.
	forUser bool
	// approvedBy is who said yes, if anyone had to.
	approvedBy efrv1.Answerer
	// prior is the answer that the call brings from an earlier passage.
	prior *priorAnswer
	// edited is the call that the user put in this one's place.
	edited   *efrv1.Call
	snapshot *snapshot.Call

	end *efrv1.CallFinished
}

func (c *passage) stop(outcome efrv1.Outcome, result string) {
	c.end = &efrv1.CallFinished{CallId: c.Call.Id, Outcome: outcome, Result: result}
}

// DoAll takes the calls of one reply through the gate. A call that has not finished has a nil result.
func (t *Turn) DoAll(ctx context.Context, requests []Request) (results []*efrv1.CallFinished, err error) {
	results = make([]*efrv1.CallFinished, len(requests))
	for i, req := range requests {
		if err := ctx.Err(); err != nil {
			return results, err
		}
		if results[i], err = t.Do(ctx, req); err != nil {
			return results, err
		}
	}
	return results, nil
}
