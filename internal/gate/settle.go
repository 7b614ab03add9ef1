package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
)

// settle gets a yes for a call that needs one, or ends it.
func (c *passage) settle(ctx context.Context) error {
	prior := c.turn.takeAnswer(c.Call.Id)
	c.prior = prior
	switch {
	case c.underWay():
		if c.end == nil && c.ruling.Decision == rules.Deny {
			c.stopDenied()
		}
		return nil
	case prior != nil && !prior.replaced && !isYes(prior.answered.Answer):
		c.end = nil
		c.act(prior.question, prior.answered)
		return nil
	case c.end != nil, c.ruling.Decision >= rules.Sandbox:
		return nil
	}
	question := c.question(c.ruling)
	if prior != nil && prior.covers(c.turn.shown(question)) {
		c.act(question, prior.yes())
		return nil
	}
	answered, err := c.answer(ctx, question, c.ruling)
	if err != nil {
		return err
	}
	if c.act(question, answered); c.end == nil && c.edited == nil {
		c.recheck(ctx)
	}
	return nil
}

// answer puts a question to those who may answer it, in turn: a hook, the reviewer, the user.
func (c *passage) answer(ctx context.Context, question *efrv1.Question, ruling rules.Ruling) (*efrv1.Answered, error) {
	forUser := c.forUser && question.Host == ""
	decided := func(answered *efrv1.Answered) bool {
		answered.Host = question.Host
		c.stage(answeredEvent(answered))
		if answered.Answer == efrv1.Answer_ANSWER_DEFER && answered.Reason != "" {
			question.Ruling.Reasons = append(slices.Clip(question.Ruling.Reasons), fmt.Sprintf("the %s leaves it to you: %s", efrv1.Name(answered.By), answered.Reason))
		}
		return answered.Answer != efrv1.Answer_ANSWER_DEFER
	}
	if !forUser {
		call := c.forHooks()
		call.Ruling = ruling
		if answer, asked := c.turn.guard(c.scope).PermissionRequest(ctx, call); asked {
			if answered := hookAnswer(c.Call.Id, answer); decided(answered) {
				return answered, nil
			}
		}
	}
	if !forUser && ruling.Decision == rules.Review {
		if answered := c.review(ctx, question); answered != nil && decided(answered) {
			return answered, nil
		}
	}
	return c.askUser(ctx, question, ruling.GuardsDelete)
}

func (c *passage) question(ruling rules.Ruling) *efrv1.Question {
	question := &efrv1.Question{
		Id: store.NewID(), Call: c.Call, Summary: c.summary(), Ruling: describe(c.Actor.Mode, ruling), Dir: c.scope.Dir,
	}
	if slices.ContainsFunc(c.prepared.Effects, changesSettings) {
		question.Ruling.LocalOnly = true // a phone never changes settings
	}
	if c.prepared.Preview != nil {
		// The model must not read this error before a yes: it could tell what a masked file holds.
		diff, err := c.prepared.Preview()
		if question.Diff = diff; err != nil {
			question.Ruling.Reasons = append(slices.Clip(question.Ruling.Reasons), "the change will fail: "+err.Error())
		}
	}
	for _, rule := range c.lifting(ruling) {
		question.AlwaysRules += config.RuleTOML(rule)
	}
	return question
}

// lifting returns the rules that the answers "for this conversation" and "always" add.
func (c *passage) lifting(ruling rules.Ruling) []rules.Rule {
	if c.forUser {
		return nil
	}
	policy := c.scope.Policy
	policy.Mode = c.Actor.Mode
	return rules.Narrowest(policy, ruling)
}

func isYes(answer efrv1.Answer) bool {
	return answer == efrv1.Answer_ANSWER_YES || answer == efrv1.Answer_ANSWER_CONVERSATION || answer == efrv1.Answer_ANSWER_ALWAYS
}

// act does what an answer says.
func (c *passage) act(question *efrv1.Question, answered *efrv1.Answered) {
	switch {
	case isYes(answered.Answer):
		c.approvedBy = answered.By
		c.remember(answered.Answer, c.ruling)
	case answered.Answer == efrv1.Answer_ANSWER_EDIT:
		c.edited = &efrv1.Call{Id: c.Call.Id, Tool: c.Call.Tool, ModelId: c.Call.ModelId, Input: answered.Input}
		c.turn.verdict = &priorAnswer{question: question, answered: answered, replaced: true}
	default:
		c.stop(efrv1.Outcome_OUTCOME_REFUSED, c.refusal(question, answered))
	}
}

// remember adds the rules of a yes that is meant to last.
func (c *passage) remember(answer efrv1.Answer, ruling rules.Ruling) {
	switch answer {
	case efrv1.Answer_ANSWER_CONVERSATION:
		added := c.lifting(ruling)
		for i := range added {
			added[i].Name = "your yes for this conversation"
		}
		c.turn.Conversation.addRules(added)
	case efrv1.Answer_ANSWER_ALWAYS:
		var edits []config.Edit
		for _, rule := range c.lifting(ruling) {
			edits = append(edits, config.AddRule(rule))
		}
		if len(edits) == 0 {
			return
		}
		c.turn.Settings.approved(func() {
			if err := config.Apply(c.turn.Paths, edits...); err != nil {
				c.stage(Notice("the rule was not saved, so this is a yes for once: "+err.Error(), true))
			}
		})
	default:
	}
}

// refusal tells the model why there was no yes.
func (c *passage) refusal(question *efrv1.Question, answered *efrv1.Answered) string {
	because := func(text string) string {
		if answered.Reason == "" {
			return text
		}
		return text + ": " + answered.Reason
	}
	switch answered.By {
	case efrv1.Answerer_ANSWERER_REVIEWER:
		return because("not approved: the reviewer refused") + "\nDo not work around this. If the task needs it, tell the user why; after their next message it is put to them."
	case efrv1.Answerer_ANSWERER_HOOK:
		return because("not approved: a hook of the user's denied it")
	case efrv1.Answerer_ANSWERER_TIMEOUT:
		c.turn.noteUnanswered(question)
		return because("not approved: the user did not answer in time, so the call did not run") + ". Name it in your answer: " + question.Summary
	case efrv1.Answerer_ANSWERER_NOBODY:
		return fmt.Sprintf("%s (%s)", because("not approved"), strings.Join(question.Ruling.Reasons, "; "))
	default:
		return because("not approved: the user said no")
	}
}

// recheck reads an approved call once more, since the disk and the config may have changed while it
// waited. The call then acts on what was judged first, unless it has come to need more than it got.
func (c *passage) recheck(ctx context.Context) {
	now := c.turn.read(ctx, c.Request)
	if now.end == nil && c.scope.Policy.Profile != now.scope.Policy.Profile {
		now.scope.Policy.Profile = c.scope.Policy.Profile
		now.ruling = now.decide(now.scope.Policy, now.prepared.Effects)
	}
	switch {
	case now.end != nil:
		c.end = now.end
	case now.ruling.Decision == rules.Deny:
		c.ruling = now.ruling
		c.stopDenied()
	case now.ruling.LocalOnly && !c.ruling.LocalOnly,
		now.ruling.Decision == rules.Ask && c.approvedBy == efrv1.Answerer_ANSWERER_REVIEWER:
		c.stop(efrv1.Outcome_OUTCOME_REFUSED, "not run: what the call would do changed while it waited ("+strings.Join(now.ruling.Reasons, "; ")+"); make it again if it is still right")
	}
}
