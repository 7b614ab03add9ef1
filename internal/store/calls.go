package store

import (
	"iter"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// callWindow is how many calls back an event is still added to its call's record, as the connections
// of a job that runs on are. It bounds the memory for a log of any length.
const callWindow = 4096

// Calls gathers events into one record for each call, in the order in which the calls came.
func Calls(events Events) iter.Seq2[*efrv1.CallRecord, error] {
	return func(yield func(*efrv1.CallRecord, error) bool) {
		var window []*efrv1.CallRecord
		byCall := map[string]*efrv1.CallRecord{}
		// flush drops a record whose decision lay before the first event.
		flush := func(keep int) bool {
			for ; len(window) > keep; window = window[1:] {
				record := window[0]
				if id := record.Decided.GetCall().GetId(); byCall[id] == record {
					delete(byCall, id)
				}
				if record.Decided != nil && !yield(record, nil) {
					return false
				}
			}
			return true
		}
		for event, err := range events {
			if err != nil {
				yield(nil, err)
				return
			}
			id := callOf(event)
			if id == "" {
				continue
			}
			// A call that the user edited is decided a second time, and gets a second record.
			if record := byCall[id]; record == nil || (record.Decided != nil && event.GetCallDecided() != nil) {
				byCall[id] = &efrv1.CallRecord{Time: event.Time, Conversation: event.Conversation, TurnId: event.TurnId, Turn: event.Turn}
				window = append(window, byCall[id])
			}
			addToRecord(byCall[id], event)
			if !flush(callWindow) {
				return
			}
		}
		flush(0)
	}
}

func callOf(event *efrv1.Event) string {
	return event.GetCallDecided().GetCall().GetId() + event.GetAnswered().GetCallId() + event.GetHostReached().GetCallId() + event.GetLoginUsed().GetCallId() +
		event.GetGuardrailChecked().GetCallId() + event.GetCallStarted().GetCallId() + event.GetCallFinished().GetCallId()
}

func addToRecord(record *efrv1.CallRecord, event *efrv1.Event) {
	switch kind := event.Kind.(type) {
	case *efrv1.Event_CallDecided:
		record.Decided = kind.CallDecided
	case *efrv1.Event_Answered:
		record.Answers = append(record.Answers, kind.Answered)
	case *efrv1.Event_HostReached:
		record.Hosts = append(record.Hosts, kind.HostReached)
	case *efrv1.Event_LoginUsed:
		record.Logins = append(record.Logins, kind.LoginUsed)
	case *efrv1.Event_GuardrailChecked:
		record.Guardrails = append(record.Guardrails, kind.GuardrailChecked)
	case *efrv1.Event_CallStarted:
		record.Started = kind.CallStarted
	case *efrv1.Event_CallFinished:
		record.Finished = kind.CallFinished
	}
}
