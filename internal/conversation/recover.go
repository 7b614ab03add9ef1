package conversation

import (
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/store"
)

// Recover deals with the turns that were open when the last daemon stopped. One that waited for
// an answer is paused; any other has ended. No call is ever run again: it may have run already.
func (m *Manager) Recover() error {
	open, err := m.gate.Log.OpenTurns()
	if err != nil {
		return err
	}
	for _, first := range open {
		events, err := m.gate.Log.Turn(first)
		if err != nil {
			return err
		}
		if err := m.gate.Log.Append(conclusion(events, "efrd stopped while this turn ran")...); err != nil {
			return err
		}
	}
	return nil
}

// conclusion returns the events that bring a turn that nobody runs to rest.
func conclusion(events []*efrv1.Event, why string) (closing []*efrv1.Event) {
	var questions, calls []*efrv1.Event
	for _, event := range events {
		switch kind := event.Kind.(type) {
		case *efrv1.Event_Question:
			questions = append(questions, event)
		case *efrv1.Event_Answered:
			questions = slices.DeleteFunc(questions, func(q *efrv1.Event) bool { return q.GetQuestion().Id == kind.Answered.QuestionId })
		case *efrv1.Event_CallDecided:
			calls = append(withoutCall(calls, kind.CallDecided.Call.GetId()), event)
		case *efrv1.Event_CallFinished:
			calls = withoutCall(calls, kind.CallFinished.CallId)
		case *efrv1.Event_TurnEnded:
			return nil
		}
	}
	add := func(about, event *efrv1.Event) {
		event.Conversation, event.TurnId, event.Turn, event.Delegate = about.Conversation, about.TurnId, about.Turn, about.Delegate
		closing = append(closing, event)
	}

	var waiting *efrv1.Event
	for _, asked := range questions {
		if question := asked.GetQuestion(); waiting == nil && question.Host == "" && store.HasModel(events[0].GetTurnStarted().GetOrigin()) {
			waiting = asked
		} else {
			add(asked, &efrv1.Event{Kind: &efrv1.Event_Answered{Answered: &efrv1.Answered{
				QuestionId: question.Id, CallId: question.Call.GetId(), Host: question.Host,
				Answer: efrv1.Answer_ANSWER_NO, By: efrv1.Answerer_ANSWERER_NOBODY, Reason: why,
			}}})
		}
	}
	if waiting != nil {
		id := waiting.GetQuestion().Id
		if !slices.ContainsFunc(events, func(e *efrv1.Event) bool { return e.GetTurnPaused().GetQuestionId() == id }) {
			add(waiting, &efrv1.Event{Kind: &efrv1.Event_TurnPaused{TurnPaused: &efrv1.TurnPaused{QuestionId: id}}})
		}
		return closing
	}
	for _, decided := range slices.Backward(calls) {
		add(decided, &efrv1.Event{Kind: &efrv1.Event_CallFinished{CallFinished: &efrv1.CallFinished{
			CallId: decided.GetCallDecided().Call.GetId(), Outcome: efrv1.Outcome_OUTCOME_INTERRUPTED,
			Result: why + "; the call may have done none, part or all of its work",
		}}})
	}
	add(events[0], &efrv1.Event{Kind: &efrv1.Event_TurnEnded{TurnEnded: &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_INTERRUPTED, Error: why}}})
	return closing
}

func withoutCall(decided []*efrv1.Event, callID string) []*efrv1.Event {
	return slices.DeleteFunc(decided, func(e *efrv1.Event) bool { return e.GetCallDecided().Call.GetId() == callID })
}
