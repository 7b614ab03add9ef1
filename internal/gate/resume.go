package gate

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
)

// priorAnswer is the user's answer to a call that comes through the gate a second time.
type priorAnswer struct {
	question *efrv1.Question
	answered *efrv1.Answered
	// replaced says that the call now has the input that the user gave it.
	replaced bool
}

// Resume brings a new Turn to where its earlier events, which end in an answer, left it. The calls
// that have no result then go through [Turn.Do] again, and the answer holds for that one passage.
func (t *Turn) Resume(events []*efrv1.Event) {
	var question *efrv1.Question
	tool := map[string]string{}
	for _, event := range events {
		switch kind := event.Kind.(type) {
		case *efrv1.Event_CallDecided:
			tool[kind.CallDecided.Call.GetId()] = kind.CallDecided.Call.GetTool()
		case *efrv1.Event_Question:
			question = kind.Question
		case *efrv1.Event_Answered:
			if question != nil && kind.Answered.QuestionId == question.Id {
				t.verdict = &priorAnswer{question: question, answered: kind.Answered}
			}
		case *efrv1.Event_CallStarted:
			t.ran[tool[kind.CallStarted.CallId]]++
			t.underWay[kind.CallStarted.CallId] = true
		case *efrv1.Event_CallFinished:
			delete(t.underWay, kind.CallFinished.CallId)
		}
	}
}

// DelegateTool is the name of the tool that starts a subagent.
const DelegateTool = "delegate"

// underWay reports whether the call started before a pause, and is only entered again. A delegate's
// alone can be, since all that it does is calls of its own.
func (c *passage) underWay() bool { return c.Call.Tool == DelegateTool && c.turn.underWay[c.Call.Id] }

func (t *Turn) takeAnswer(callID string) *priorAnswer {
	prior := t.verdict
	if prior == nil || prior.answered.CallId != callID {
		return nil
	}
	t.verdict = nil
	return prior
}

// yes is the answer as it counts for a call that it covers. Whoever edits a call wants it run.
func (p *priorAnswer) yes() *efrv1.Answered {
	if p.replaced {
		return &efrv1.Answered{Answer: efrv1.Answer_ANSWER_YES, By: p.answered.By}
	}
	return p.answered
}

// covers reports whether the answer also answers the question that the call raises now. An approval
// covers only what was shown. An edit covers a call that asks under no new rule.
func (p *priorAnswer) covers(now *efrv1.Question) bool {
	then := p.question
	if now.Ruling.LocalOnly && !then.Ruling.LocalOnly || now.Ruling.Placement > then.Ruling.Placement || now.Dir != then.Dir {
		return false
	}
	if now.Call.Tool != then.Call.GetTool() || !p.replaced && (now.Diff != then.Diff || now.Call.Input != then.Call.Input) {
		return false
	}
	return !slices.ContainsFunc(now.Ruling.Verdicts, func(v *efrv1.Verdict) bool {
		return v.Decision < efrv1.Decision_DECISION_SANDBOX && !slices.ContainsFunc(then.Ruling.Verdicts, func(old *efrv1.Verdict) bool {
			return old.Rule == v.Rule && old.Decision == v.Decision && (p.replaced || old.Effect == v.Effect)
		})
	})
}

// shown is a question as the log would keep it.
func (t *Turn) shown(question *efrv1.Question) *efrv1.Question {
	question = proto.CloneOf(question)
	efrv1.Scrub(question, t.redactor.Hide)
	return question
}

// Reask brings the question of an imported turn under this machine's policy. A call that would run
// here unasked still waits, since nobody has approved it, and so does one that is denied here: the
// user may yet change the config, and a yes only has the call decided again.
func (t *Turn) Reask(ctx context.Context, req Request, id string) *efrv1.Question {
	c := t.read(ctx, req)
	question := &efrv1.Question{Call: req.Call, Summary: c.summary(), Ruling: c.describe(), Dir: t.Started.Dir}
	if c.ruling.Decision >= rules.Sandbox {
		c.ruling, c.forUser = overruled(c.ruling, rules.Ask, "import", "it waited for an approval where it was exported"), true
	}
	if c.ruling.Decision != rules.Deny {
		question = c.question(c.ruling)
	}
	question.Id = id
	return t.shown(question)
}
