package conversation

import (
	"slices"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// eventsOf makes a turn from words such as "call:a", for the decision on the call a.
func eventsOf(origin efrv1.Origin, words string) []*efrv1.Event {
	events := []*efrv1.Event{{Kind: &efrv1.Event_TurnStarted{TurnStarted: &efrv1.TurnStarted{Origin: origin}}}}
	for word := range strings.FieldsSeq(words) {
		kind, id, _ := strings.Cut(word, ":")
		events = append(events, map[string]*efrv1.Event{
			"call":     {Kind: &efrv1.Event_CallDecided{CallDecided: &efrv1.CallDecided{Call: &efrv1.Call{Id: id}}}},
			"finish":   {Kind: &efrv1.Event_CallFinished{CallFinished: &efrv1.CallFinished{CallId: id}}},
			"ask":      {Kind: &efrv1.Event_Question{Question: &efrv1.Question{Id: id}}},
			"ask-host": {Kind: &efrv1.Event_Question{Question: &efrv1.Question{Id: id, Host: "example.org:443"}}},
			"answer":   {Kind: &efrv1.Event_Answered{Answered: &efrv1.Answered{QuestionId: id}}},
			"end":      {Kind: &efrv1.Event_TurnEnded{TurnEnded: &efrv1.TurnEnded{}}},
		}[kind])
	}
	return events
}

func wordsOf(events []*efrv1.Event) string {
	var words []string
	for _, event := range events {
		switch kind := event.Kind.(type) {
		case *efrv1.Event_Answered:
			words = append(words, efrv1.Name(kind.Answered.Answer)+":"+kind.Answered.QuestionId)
		case *efrv1.Event_CallFinished:
			words = append(words, efrv1.Name(kind.CallFinished.Outcome)+":"+kind.CallFinished.CallId)
		case *efrv1.Event_TurnPaused:
			words = append(words, "pause:"+kind.TurnPaused.QuestionId)
		case *efrv1.Event_TurnEnded:
			words = append(words, "end")
		}
	}
	return strings.Join(words, " ")
}

func TestATurnThatNobodyRunsComesToRest(t *testing.T) {
	const prompt, run = efrv1.Origin_ORIGIN_TERMINAL, efrv1.Origin_ORIGIN_RUN
	for _, c := range []struct {
		origin       efrv1.Origin
		events, want string
	}{
		{prompt, "call:a finish:a end", ""},
		{prompt, "call:a finish:a", "end"},
		{prompt, "call:delegate call:inner", "interrupted:inner interrupted:delegate end"},
		{prompt, "call:a call:a", "interrupted:a end"},
		{prompt, "call:a ask:q", "pause:q"},
		{prompt, "call:a ask:q call:b ask:r", "no:r pause:q"},
		// The answer is spent, and the call may have run.
		{prompt, "call:a ask:q answer:q", "interrupted:a end"},
		// Neither the connection nor the efr run that waited is there any more.
		{prompt, "call:a ask-host:q", "no:q interrupted:a end"},
		{run, "call:a ask:q", "no:q interrupted:a end"},
	} {
		events := eventsOf(c.origin, c.events)
		closing := conclusion(events, "stopped")
		if got := wordsOf(closing); got != c.want {
			t.Errorf("%s: got %q, want %q", c.events, got, c.want)
		}
		if again := conclusion(slices.Concat(events, closing), "stopped"); len(again) > 0 {
			t.Errorf("%s: a second start adds %q", c.events, wordsOf(again))
		}
	}
}
