package gate

import (
	"context"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/tools"
)

// Admitted is a call of another agent's that has been decided, and has not run. That agent now asks its user, if the
// call needs a yes, and only then can it go on. The holder calls Run or Drop, once.
type Admitted struct {
	turn *Turn
	call approvedCall
}

// Admit is the first half of [Turn.Do]. It returns the call, or else the result with which that has ended.
func (t *Turn) Admit(ctx context.Context, req Request) (*Admitted, *efrv1.CallFinished, error) {
	call := t.consult(ctx, t.decide(ctx, req))
	call.relayed = true
	approved, err := t.approve(ctx, call)
	if err != nil {
		finished, err := t.conclude(call, nil, err)
		return nil, finished, err
	}
	return &Admitted{t, approved}, nil, t.Commit(call.Actor)
}

// NeedsYes reports whether the other agent must ask its user.
func (a *Admitted) NeedsYes() bool { return a.call.yes.GetBy() == efrv1.Answerer_ANSWERER_AGENT }

// Reasons are those of the call's ruling.
func (a *Admitted) Reasons() []string { return a.call.ruling.Reasons }

// Summary is the line, the path or the address that the call is about.
func (a *Admitted) Summary() string { return a.call.prepared.Summary }

// Run is the second half of [Turn.Do].
func (a *Admitted) Run(ctx context.Context) (*efrv1.CallFinished, error) {
	result, err := a.turn.act(ctx, a.call)
	return a.turn.conclude(a.call.announcedCall, result, err)
}

// Drop ends a call that the other agent has not come back for.
func (a *Admitted) Drop() error {
	_, err := a.turn.finish(a.call.announcedCall, &efrv1.CallFinished{Outcome: efrv1.Outcome_OUTCOME_REFUSED, Result: tools.ErrNotRun.Error()})
	return err
}
