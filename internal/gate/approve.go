package gate

import (
	"context"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/rules"
)

// An approvedCall may run: it needed no yes, or it has had one.
type approvedCall struct {
	announcedCall
	// yes is nil if none was needed.
	yes *efrv1.Answered
	// register is the directory that the user has made a project with that yes, or "".
	register string
}

func (t *Turn) approve(ctx context.Context, call announcedCall) (approvedCall, error) {
	prior := call.prior
	switch {
	case call.resumed && !rules.Has(call.prepared.Effects, rules.Delegate):
		// A delegate can be entered again, since all that it does is calls of its own.
		return approvedCall{}, &stopError{efrv1.Outcome_OUTCOME_INTERRUPTED, "efrd stopped while this call ran; it may have done none, part or all of its work"}
	case prior != nil && !prior.Replaced && !approval.IsYes(prior.Answered.Answer):
		return t.obey(call, prior.Question, prior.Answered)
	case call.stop() != nil:
		return approvedCall{}, call.stop()
	case call.resumed, call.ruling.Decision >= rules.Sandbox:
		return approvedCall{announcedCall: call}, nil
	}
	question := t.question(call.decidedCall)
	if prior.Covers(t.panel.Shown(question)) {
		return t.obey(call, question, prior.Yes())
	}
	answered, err := t.panel.Answer(ctx, t.caseOf(call.decidedCall, question, call.relayed))
	if err != nil {
		return approvedCall{}, err
	}
	approved, err := t.obey(call, question, answered)
	if err != nil {
		return approvedCall{}, err
	}
	return approved, t.recheck(ctx, approved)
}

func (t *Turn) ask(ctx context.Context, call decidedCall, question *efrv1.Question) (*efrv1.Answered, error) {
	return t.panel.Answer(ctx, t.caseOf(call, question, false))
}

func (t *Turn) caseOf(call decidedCall, question *efrv1.Question, relayed bool) approval.Case {
	c := approval.Case{
		Question: question, Ruling: call.ruling, Config: call.scope.Config, Project: call.scope.Policy.Places.Project,
		Recorder: actorLog{t, call.Actor}, Relayed: relayed,
	}
	if !call.forUser {
		c.Hook = func(ctx context.Context) (hooks.Answer, bool) {
			return t.guard(call.scope).PermissionRequest(ctx, t.forHooks(call))
		}
	}
	return c
}

// obey does what an answer says.
func (t *Turn) obey(call announcedCall, question *efrv1.Question, answered *efrv1.Answered) (approvedCall, error) {
	if answered.Answer == efrv1.Answer_ANSWER_EDIT {
		t.panel.Keep(&approval.Prior{Question: question, Answered: answered, Replaced: true})
		return approvedCall{}, &editedError{&efrv1.Call{Id: call.Call.Id, Tool: call.Call.Tool, ModelId: call.Call.ModelId, Input: answered.Input}}
	}
	if !approval.IsYes(answered.Answer) {
		return approvedCall{}, &stopError{efrv1.Outcome_OUTCOME_REFUSED, t.panel.Refusal(question, answered)}
	}
	t.remember(call.decidedCall, answered.Answer)
	approved := approvedCall{announcedCall: call, yes: answered}
	if answered.Answer == efrv1.Answer_ANSWER_REGISTER {
		approved.register = question.RegisterDir
	}
	return approved, nil
}

// recheck reads an approved call once more, since the disk and the config may have changed while it
// waited. The call then acts on what was judged first, unless it has come to need more than it got.
func (t *Turn) recheck(ctx context.Context, call approvedCall) error {
	now := t.decide(ctx, call.Request)
	if len(now.prepared.Effects) > 0 && now.scope.Policy.Profile != call.scope.Policy.Profile {
		now.scope.Policy.Profile = call.scope.Policy.Profile // a hook has lifted it
		now = now.judged()
	}
	if now.stop() == nil && now.ruling.Outgrows(call.ruling, call.yes.By == efrv1.Answerer_ANSWERER_REVIEWER) {
		return &stopError{
			efrv1.Outcome_OUTCOME_REFUSED,
			"not run: what the call would do changed while it waited (" + strings.Join(now.ruling.Reasons, "; ") + "); make it again if it is still right",
		}
	}
	return now.stop()
}
