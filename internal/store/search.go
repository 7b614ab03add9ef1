package store

import (
	"iter"
	"regexp"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Search finds a text, in any letter case, in the prompts, replies, calls and results among some events.
func Search(events Events, text string) iter.Seq2[*efrv1.Match, error] {
	const around = 60
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(text, "")))
	return func(yield func(*efrv1.Match, error) bool) {
		for event, err := range events {
			if err != nil {
				yield(nil, err)
				return
			}
			kind, said := wordsOf(event)
			at := pattern.FindStringIndex(said)
			if at == nil || kind == "" {
				continue
			}
			before, after := said[max(0, at[0]-around):at[0]], said[at[1]:min(len(said), at[1]+around)]
			after, _, _ = strings.Cut(after, "\n")
			excerpt := strings.ToValidUTF8(before[strings.LastIndexByte(before, '\n')+1:]+said[at[0]:at[1]]+after, "")
			if !yield(&efrv1.Match{Conversation: event.Conversation, Turn: event.Turn, Time: event.Time, Kind: kind, Excerpt: excerpt}, nil) {
				return
			}
		}
	}
}

func wordsOf(event *efrv1.Event) (kind, text string) {
	switch e := event.Kind.(type) {
	case *efrv1.Event_TurnStarted:
		return "prompt", e.TurnStarted.Prompt
	case *efrv1.Event_Steered:
		return "prompt", e.Steered.Text
	case *efrv1.Event_ModelReplied:
		return "reply", e.ModelReplied.Text
	case *efrv1.Event_CallDecided:
		return "call", e.CallDecided.Summary
	case *efrv1.Event_CallFinished:
		return "result", e.CallFinished.Result
	}
	return "", ""
}
