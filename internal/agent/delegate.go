package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// maxDepth is how many delegates may stand below the main agent, one inside the other.
const maxDepth = 3

// delegate is the tool that starts a subagent. Each call of the subagent
// goes through the gate, in the same turn.
type delegate struct {
	parent *loop
	callID string
}

// Delegate returns the delegate tool for deciding a call of it. Only a turn's own can run.
func Delegate() tools.Tool { return delegate{} }

func (delegate) Spec() model.Tool {
	return model.Tool{
		Name: "delegate",
		Description: "Give a self-contained task to a subagent, and get its report. It has your tools but none of this conversation, " +
			"so say all that it needs. Use it for searches and side work whose details you do not need. Several in one reply work at the same time.",
		Schema: json.RawMessage(`{"type":"object","properties":{"task":{"type":"string"},` +
			`"mode":{"type":"string","enum":["manual","cautious","auto","full"],"description":"Never looser than yours, which is the default."},` +
			`"profile":{"type":"string","enum":["plan","readonly","standard"],"description":"Never looser than yours, which is the default."}},"required":["task"]}`),
	}
}

func (d delegate) Prepare(_ context.Context, _ *tools.Scope, input []byte) (*tools.Prepared, error) {
	in := struct {
		Task    string
		Mode    rules.Mode
		Profile rules.Profile
	}{Mode: rules.Full, Profile: rules.Standard}
	if err := json.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	if strings.TrimSpace(in.Task) == "" {
		return nil, errors.New("task is missing")
	}
	effects := []rules.Effect{{Kind: rules.Delegate, Source: rules.FromAgent}}
	return &tools.Prepared{Summary: in.Task, Effects: effects, Run: func(ctx context.Context, permit tools.Permit) (tools.Result, error) {
		if d.parent == nil {
			return tools.Result{}, errors.New("only a model's turn can delegate")
		}
		return d.run(ctx, in.Task, d.parent.turn.Delegate(d.parent.actor, d.callID, in.Mode, in.Profile), permit)
	}}, nil
}

func (d delegate) run(ctx context.Context, task string, actor *gate.Actor, permit tools.Permit) (tools.Result, error) {
	if permit.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, permit.Timeout, fmt.Errorf("timed out after %v", permit.Timeout))
		defer cancel()
	}
	sub := d.parent.loop(actor)
	sub.history.request = task
	sub.history.say(task)
	if err := sub.recall(); err != nil {
		return tools.Result{}, err
	}
	report, err := sub.run(ctx, sub.unfinished(sub.resumed))
	switch {
	case errors.Is(err, approval.ErrPaused):
		return tools.Result{}, err
	case err != nil && ctx.Err() != nil:
		return tools.Result{Text: "the subagent was stopped: " + context.Cause(ctx).Error(), Failed: true}, nil
	case err != nil:
		return tools.Result{Text: "the subagent failed: " + err.Error(), Failed: true}, nil
	}
	return tools.Result{Text: report}, nil
}
