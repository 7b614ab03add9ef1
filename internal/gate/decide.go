package gate

import (
	"cmp"
	"context"
	"fmt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// A decidedCall has been read into effects, and judged by the rules.
type decidedCall struct {
	Request
	scope *tools.Scope
	// prepared is empty for a call that was denied unread.
	prepared *tools.Prepared
	// unreadable is what is wrong with the input.
	unreadable error
	ruling     rules.Ruling
	// forUser says that neither a hook, the reviewer nor a new rule can answer for the user.
	forUser bool
}

func (t *Turn) decide(ctx context.Context, req Request) decidedCall {
	req.Actor = cmp.Or(req.Actor, t.Main)
	name := req.Call.Tool
	call := decidedCall{Request: req, scope: t.scope(ctx, t.setup(), req.Actor, name), prepared: &tools.Prepared{}}
	if reason := call.scope.Config.Withheld(name); reason != "" && !req.ByEfr {
		return call.denied("tool policy", reason)
	}
	prepared, err := prepare(ctx, call)
	if err != nil {
		call.unreadable = err
		return call.denied("bad input", err.Error())
	}
	call.prepared = prepared
	return call.judged()
}

func prepare(ctx context.Context, call decidedCall) (*tools.Prepared, error) {
	if call.Tool == nil {
		return nil, fmt.Errorf("there is no tool called %q", call.Call.Tool)
	}
	prepared, err := call.Tool.Prepare(ctx, call.scope, []byte(call.Call.Input))
	if err != nil {
		return nil, err
	}
	tools.GatherFacts(call.scope, prepared.Effects)
	if prepared.ReadUnconfined == nil {
		return prepared, nil
	}
	// A line can mean more outside the sandbox than in it. One that is to run there is read both ways.
	if first := rules.Decide(call.scope.Policy, prepared.Effects); first.Placement != rules.InSandbox {
		more, err := prepared.ReadUnconfined()
		tools.GatherFacts(call.scope, more)
		prepared.Effects = append(prepared.Effects, more...)
		return prepared, err
	}
	return prepared, nil
}

func (c decidedCall) judged() decidedCall {
	c.ruling = rules.Decide(c.scope.Policy, c.prepared.Effects)
	if c.ruling.Placement == rules.InSandbox {
		c.ruling.Grant = c.ruling.Grant.With(c.prepared.Given)
	}
	if c.prepared.Inquiry != nil {
		return c.leftToUser("a question of the agent's", "the agent asks you")
	}
	return c
}

func (c decidedCall) denied(rule, reason string) decidedCall {
	c.ruling = c.ruling.Overruled(rules.Deny, rule, reason)
	return c
}

func (c decidedCall) leftToUser(rule, reason string) decidedCall {
	if c.ruling.Decision != rules.Deny {
		c.ruling, c.forUser = c.ruling.Overruled(rules.Ask, rule, reason), true
	}
	return c
}

// stop returns why a call that is denied ends, and nil for any other.
func (c decidedCall) stop() error {
	switch {
	case c.unreadable != nil:
		return &stopError{efrv1.Outcome_OUTCOME_FAILED, "bad input: " + c.unreadable.Error()}
	case c.ruling.Decision == rules.Deny:
		return denial(c.ruling)
	}
	return nil
}

func (c decidedCall) describe() *efrv1.Ruling {
	return approval.Describe(c.Actor.Mode, c.scope.Policy.Places, c.ruling)
}
