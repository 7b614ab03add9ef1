package gate

import (
	"context"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// consult lets the user's guardrails and hooks have their say on a decided call.
func (c *passage) consult(ctx context.Context) {
	if c.underWay() {
		return
	}
	guards := c.turn.guard(c.scope)
	if c.ruling.Decision == rules.Deny && !c.lifted(ctx, guards) {
		c.stopDenied()
		return
	}
	subject := hooks.Subject{Stage: config.StageTool, Tool: c.Call.Tool, Input: []byte(c.Call.Input)}
	if verdict, blocked := c.turn.Note(c.Actor, c.Call.Id, guards.Check(ctx, subject)).Blocked(); blocked {
		c.deny("guardrail "+verdict.Name, verdict.String())
		return
	}
	switch answer := guards.BeforeCall(ctx, c.forHooks()); answer.Decision {
	case rules.Allow:
	case rules.Ask:
		c.ruling, c.forUser = overruled(c.ruling, rules.Ask, answer.Rule, answer.Reason), true
	default:
		c.deny(answer.Rule, answer.Reason)
	}
}

// lifted lets a permission_request hook lift a denial of the profile. The mode then still decides.
func (c *passage) lifted(ctx context.Context, guards hooks.Guard) bool {
	answer, asked := guards.PermissionRequest(ctx, c.forHooks())
	if !asked || answer.Decision != rules.Allow {
		return false
	}
	c.stage(answeredEvent(hookAnswer(c.Call.Id, answer)))
	c.scope.Policy.Profile = rules.Standard
	c.ruling = c.decide(c.scope.Policy, c.prepared.Effects)
	return c.ruling.Decision != rules.Deny
}

func (c *passage) forHooks() hooks.Call {
	return hooks.Call{
		ID: c.Call.Id, Tool: c.Call.Tool, Input: []byte(c.Call.Input), Summary: c.summary(), Dir: c.scope.Dir,
		Conversation: c.turn.Conversation.ID, Policy: c.scope.Policy, Ruling: c.ruling,
	}
}

func hookAnswer(callID string, answer hooks.Answer) *efrv1.Answered {
	return &efrv1.Answered{CallId: callID, By: efrv1.Answerer_ANSWERER_HOOK, Answer: answerOf(answer.Decision), Reason: answer.Reason}
}

func answerOf(decision rules.Decision) efrv1.Answer {
	switch decision {
	case rules.Allow:
		return efrv1.Answer_ANSWER_YES
	case rules.Deny:
		return efrv1.Answer_ANSWER_NO
	default:
		return efrv1.Answer_ANSWER_DEFER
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
