package approval

import (
	"cmp"
	"regexp"
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Prior is the user's answer to a call that comes through the gate a second time: after a pause or an edit.
type Prior struct {
	Question *efrv1.Question
	Answered *efrv1.Answered
	// Replaced says that the call now has the input that the user gave it.
	Replaced bool
}

// Resume takes the last answer from the events of a paused turn. It holds for one passage of its call.
func (p *Panel) Resume(events []*efrv1.Event) {
	var question *efrv1.Question
	var last *Prior
	for _, event := range events {
		question = cmp.Or(event.GetQuestion(), question)
		if answered := event.GetAnswered(); question != nil && answered.GetQuestionId() == question.Id {
			last = &Prior{Question: question, Answered: answered}
		}
	}
	if last != nil {
		p.Keep(last)
	}
}

// Keep holds an answer for the next passage of its call.
func (p *Panel) Keep(prior *Prior) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.priors[prior.Answered.CallId] = prior
}

// Take returns the answer that is kept for a call, once, or nil.
func (p *Panel) Take(callID string) *Prior {
	p.mu.Lock()
	defer p.mu.Unlock()
	prior := p.priors[callID]
	delete(p.priors, callID)
	return prior
}

// Yes is the answer as it counts for a call that it covers. Whoever edits a call wants it run.
func (p *Prior) Yes() *efrv1.Answered {
	if p.Replaced {
		return &efrv1.Answered{Answer: efrv1.Answer_ANSWER_YES, By: p.Answered.By}
	}
	return p.Answered
}

// Covers reports whether the answer also answers the question that the call raises now. An approval
// covers only what was shown. An edit covers a call that asks under no new rule.
func (p *Prior) Covers(now *efrv1.Question) bool {
	if p == nil {
		return false
	}
	then := p.Question
	sameInput := now.Diff == then.Diff && now.Call.Input == then.Call.GetInput()
	switch {
	case now.Ruling.LocalOnly && !then.Ruling.LocalOnly:
		return false
	case now.Ruling.Placement > then.Ruling.Placement:
		return false
	case now.Dir != then.Dir, now.Call.Tool != then.Call.GetTool():
		return false
	case !p.Replaced && !sameInput:
		return false
	}
	return !slices.ContainsFunc(now.Ruling.Verdicts, func(v *efrv1.Verdict) bool {
		return v.Decision < efrv1.Decision_DECISION_SANDBOX && !p.showed(v)
	})
}

// showed reports whether the question had a verdict. Its reason holds where a push goes, which may have changed.
func (p *Prior) showed(v *efrv1.Verdict) bool {
	return slices.ContainsFunc(p.Question.Ruling.Verdicts, func(old *efrv1.Verdict) bool {
		if old.Rule != v.Rule || old.Decision != v.Decision {
			return false
		}
		return p.Replaced || (old.Effect == v.Effect && withoutAmounts(old.Reason) == withoutAmounts(v.Reason))
	})
}

// amount matches a measure with its unit, such as the free disk. A number alone may be part of an address.
var amount = regexp.MustCompile(`(^|[ (])\d[\d.,]* ?([kKMGTP]?i?B|bytes?|files?|%)($|[ ,;:)])`)

// withoutAmounts takes out of a reason what changes by itself while a question waits.
func withoutAmounts(reason string) string { return amount.ReplaceAllString(reason, "$1#$3") }
