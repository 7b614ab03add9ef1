package gate

import (
	"context"
	"fmt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// An announcedCall has been before the user's hooks and guardrails, and its decision is staged for the log.
type announcedCall struct {
	decidedCall
	// prior is the user's answer from before a pause or an edit, or nil.
	prior *approval.Prior
	// resumed says that the call had started when its turn was paused.
	resumed bool
	// relayed says that another agent asks its user, if the call needs a yes.
	relayed bool
}

func (t *Turn) consult(ctx context.Context, call decidedCall) announcedCall {
	if t.wasUnderWay(call.Call.Id) {
		return announcedCall{decidedCall: call, resumed: true}
	}
	call = t.guarded(ctx, t.counted(call))
	decided := &efrv1.CallDecided{Call: call.Call, Summary: call.prepared.Summary, Ruling: call.describe()}
	t.Stage(call.Actor, &efrv1.Event{Kind: &efrv1.Event_CallDecided{CallDecided: decided}})
	return announcedCall{decidedCall: call, prior: t.panel.Take(call.Call.Id)}
}

// counted holds a call to its tool's max_calls. One that needs no yes is counted at once, since it may
// start beside the next; any other is counted when it has had its yes.
func (t *Turn) counted(call decidedCall) decidedCall {
	name := call.Call.Tool
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit := call.scope.Config.Tools[name].MaxCalls; limit != nil && len(t.ran[name]) >= *limit {
		return call.denied("tools."+name+".max_calls", fmt.Sprintf("%s may run at most %d times in a turn (max_calls), and has reached that limit", name, *limit))
	}
	if call.ruling.Decision >= rules.Sandbox {
		t.count(name, call.Call.Id)
	}
	return call
}

// guarded lets the user's guardrails and hooks have their say.
func (t *Turn) guarded(ctx context.Context, call decidedCall) decidedCall {
	guards := t.guard(call.scope)
	if call.ruling.Decision == rules.Deny {
		if call = t.lifted(ctx, call); call.ruling.Decision == rules.Deny {
			return call
		}
	}
	subject := hooks.Subject{Stage: config.StageTool, Tool: call.Call.Tool, Input: []byte(call.Call.Input)}
	if verdict, blocked := t.Note(call.Actor, call.Call.Id, guards.Check(ctx, subject)).Blocked(); blocked {
		return call.denied("guardrail "+verdict.Name, verdict.String())
	}
	switch answer := guards.BeforeCall(ctx, t.forHooks(call)); answer.Decision {
	case rules.Allow:
		return call
	case rules.Ask:
		return call.leftToUser(answer.Rule, answer.Reason)
	default:
		return call.denied(answer.Rule, answer.Reason)
	}
}

// lifted lets a permission_request hook lift a denial of the profile. The mode then still decides.
func (t *Turn) lifted(ctx context.Context, call decidedCall) decidedCall {
	answer, asked := t.guard(call.scope).PermissionRequest(ctx, t.forHooks(call))
	if !asked || answer.Decision != rules.Allow {
		return call
	}
	t.Stage(call.Actor, approval.Event(approval.HookAnswer(call.Call.Id, answer)))
	call.scope.Policy.Profile = rules.Standard
	return call.judged()
}

func (t *Turn) forHooks(c decidedCall) hooks.Input {
	return hooks.Input{
		ID: c.Call.Id, Tool: c.Call.Tool, Input: []byte(c.Call.Input), Summary: c.prepared.Summary, Dir: c.scope.Dir,
		Conversation: t.Conversation.ID, Policy: c.scope.Policy, Ruling: c.ruling,
	}
}

// OwnBox is the sandbox box in which the programs of the config start. They belong to no conversation.
const OwnBox = "efrd"

func (t *Turn) guard(scope *tools.Scope) hooks.Guard {
	return hooks.Guard{Config: scope.Config, Runner: program.Host{Box: t.Sandbox.Box(OwnBox), Places: scope.Policy.Places, Env: scope.Env}}
}

// CanBlock reports whether a guardrail may block at a stage, so that such text must not be streamed.
func (t *Turn) CanBlock(stage config.Stage) bool {
	return hooks.Guard{Config: t.setup().Config}.CanBlock(stage, "")
}

// Check runs the guardrails of the stage input or output on a text.
func (t *Turn) Check(ctx context.Context, actor *Actor, stage config.Stage, text string) hooks.Verdicts {
	if text == "" || len(t.setup().Config.Guardrails) == 0 {
		return nil
	}
	return t.guard(t.Scope(ctx, actor)).Check(ctx, hooks.Subject{Stage: stage, Text: text})
}

// Note stages an event for each verdict of a guardrail, and returns the verdicts.
func (t *Turn) Note(actor *Actor, callID string, verdicts hooks.Verdicts) hooks.Verdicts {
	for _, v := range verdicts {
		t.Stage(actor, &efrv1.Event{Kind: &efrv1.Event_GuardrailChecked{GuardrailChecked: &efrv1.GuardrailChecked{
			Name: v.Name, Stage: string(v.Stage), Verdict: string(v.Outcome), Reason: v.Reason, CallId: callID,
		}}})
	}
	return verdicts
}
