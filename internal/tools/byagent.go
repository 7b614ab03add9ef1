package tools

import (
	"context"
	"errors"
)

// ErrNotRun ends a call that the other agent has not run, since its user or its own rules said no.
var ErrNotRun = errors.New("the other agent did not run it")

// AgentOutcome is how a call has ended that another agent carries out.
type AgentOutcome uint8

// The outcomes.
const (
	AgentRan AgentOutcome = iota
	AgentFailed
	AgentDeclined
)

// RunByAgent is a tool whose call another agent carries out. Its own run is the wait for that, so that the
// gate's snapshot lies around what the agent does.
type RunByAgent struct {
	Tool
	// Started is closed when the agent may go ahead.
	Started chan<- struct{}
	Ended   <-chan AgentOutcome
}

// Prepare implements [Tool].
func (t RunByAgent) Prepare(ctx context.Context, scope *Scope, input []byte) (*Prepared, error) {
	call, err := t.Tool.Prepare(ctx, scope, input)
	if err != nil {
		return nil, err
	}
	call.Preview = nil // the agent matches an edit in its own way
	call.Run = func(ctx context.Context, _ Permit) (Result, error) {
		close(t.Started)
		var outcome AgentOutcome
		select {
		case outcome = <-t.Ended:
		case <-ctx.Done():
		}
		if outcome == AgentDeclined {
			return Result{}, ErrNotRun
		}
		return Result{Text: "the other agent ran it", Failed: outcome == AgentFailed}, nil
	}
	return call, nil
}
