package view

import efrv1 "github.com/efr-dev/efr/api/efr/v1"

// Outcome is what a turn leaves for the user once it has ended.
type Outcome struct {
	// Reply is the model's last.
	Reply string
	// Suggestion is the last command that the model has suggested.
	Suggestion string
	// InAuto holds what auto mode would have decided in place of each question.
	InAuto []efrv1.Decision

	// proposed holds the command of each call of suggest that has not finished.
	proposed map[string]string
}

func (o *Outcome) take(event *efrv1.Event) {
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_TurnStarted:
		*o = Outcome{}
	case *efrv1.Event_ModelReplied:
		if event.GetDelegate() == "" {
			o.Reply = kind.ModelReplied.GetText()
		}
	case *efrv1.Event_Question:
		if decision := kind.Question.GetInAuto(); decision != efrv1.Decision_DECISION_UNSPECIFIED {
			o.InAuto = append(o.InAuto, decision)
		}
	case *efrv1.Event_CallDecided:
		if call := kind.CallDecided.GetCall(); call.GetTool() == suggestTool {
			if o.proposed == nil {
				o.proposed = map[string]string{}
			}
			o.proposed[call.GetId()] = kind.CallDecided.GetSummary()
		}
	case *efrv1.Event_CallFinished:
		if command, isSuggest := o.proposed[kind.CallFinished.GetCallId()]; isSuggest && kind.CallFinished.GetOutcome() == efrv1.Outcome_OUTCOME_OK {
			o.Suggestion = command
		}
	}
}
