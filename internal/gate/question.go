package gate

import (
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
)

func (t *Turn) question(call decidedCall) *efrv1.Question {
	question := &efrv1.Question{Id: store.NewID(), Call: call.Call, Summary: call.prepared.Summary, Ruling: call.describe(), Dir: call.scope.Dir}
	if inquiry := call.prepared.Inquiry; inquiry != nil {
		question.Inquiry = &efrv1.Inquiry{Text: inquiry.Text, Options: inquiry.Options, YesOrNo: inquiry.YesOrNo}
	}
	if call.prepared.Preview != nil {
		// The model must not read this error before a yes: it could tell what a masked file holds.
		diff, err := call.prepared.Preview()
		question.Diff = diff
		if err != nil {
			question.Ruling.Reasons = append(slices.Clip(question.Ruling.Reasons), "the change will fail: "+err.Error())
		}
	}
	lasting := call.lasting()
	for _, rule := range lasting {
		question.AlwaysRules += config.RuleTOML(rule)
	}
	question.AlwaysDescription = rules.DescribeRules(lasting)
	// A question that is left to the user may be the one about a failed snapshot.
	if !call.forUser {
		question.RegisterDir, question.Undo, question.InAuto = t.registrable(call), t.undoCoverage(call), call.inAuto()
	}
	return question
}

// undoCoverage says how much of a call undo could take back, or "" if the call changes nothing.
func (t *Turn) undoCoverage(call decidedCall) string {
	if !call.canWrite() {
		return ""
	}
	if cfg := call.scope.Config; !cfg.Snapshot.Enabled || !cfg.Undo.Enabled {
		return "undo is switched off"
	}
	switch request := t.snapshotRequest(call); {
	case len(request.Beyond) > 0:
		return "undo cannot take all of it back"
	case request.Narrow, call.ruling.Placement == rules.InSandbox:
		return "undo covers it"
	case request.Project != "":
		return "undo covers " + call.scope.Policy.Places.Short(request.Project)
	}
	return "undo covers only the paths that it names"
}

// inAuto is how auto mode would decide a call of a cautious turn.
func (c decidedCall) inAuto() efrv1.Decision {
	if c.Actor.Mode == rules.Cautious {
		if decision, couldRun := rules.DecideAsAuto(c.scope.Policy, c.prepared.Effects, c.scope.Config.Reviewer.Enabled); couldRun {
			return approval.APIDecision(decision)
		}
	}
	return efrv1.Decision_DECISION_UNSPECIFIED
}

// lasting returns the rules that the answers "for this conversation" and "always" add.
func (c decidedCall) lasting() []rules.Rule {
	if c.forUser {
		return nil
	}
	policy := c.scope.Policy
	policy.Mode = c.Actor.Mode
	return rules.Narrowest(policy, c.ruling)
}

// remember keeps what a yes means for later calls.
func (t *Turn) remember(call decidedCall, answer efrv1.Answer) {
	var added []rules.Rule
	var edits []config.Edit
	if answer == efrv1.Answer_ANSWER_CONVERSATION || answer == efrv1.Answer_ANSWER_ALWAYS {
		added = call.lasting()
	}
	for i, rule := range added {
		edits, added[i].Name = append(edits, config.AddRule(rule)), "your yes for this conversation"
	}
	if answer == efrv1.Answer_ANSWER_ALWAYS && len(edits) > 0 {
		added = nil
		t.Settings.approved(func() {
			if err := config.Apply(t.Paths, edits...); err != nil {
				t.Stage(call.Actor, Notice("the rule was not saved, so this is a yes for once: "+err.Error(), true))
			}
		})
	}
	t.Conversation.addAnswers(added, call.ruling.Grant.StandingLogins())
}
