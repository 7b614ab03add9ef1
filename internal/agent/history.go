package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/model"
)

// history is one actor's conversation as its model sees it. Each request is the one before it plus what
// is new, which keeps the provider's cache and the model's signed reasoning. Only a summary rewrites it.
type history struct {
	messages []model.Message
	// sent counts the messages that have had a reply, and so may no longer change.
	sent int
	// open holds the calls with no result yet, by id.
	open map[string]openCall
	// facts holds what the model was last told of each topic.
	facts map[string]string
	// steers are in the log, and not yet among the messages.
	steers []string
	// tokens is the size of the conversation at the last reply.
	tokens int64
	// request is the latest task, and userWords are all that the user has said. A summary quotes both.
	request   string
	userWords []string
	// refusedTools holds the digests of the tools that the provider refuses.
	refusedTools []string
	// turn is where the latest turn starts.
	turn turnStart
}

type turnStart struct {
	id    string
	at    int
	facts map[string]string
	// told says that its facts have come, which stand before its prompt.
	told bool
	// checklist is the last one that the turn has set, and reminders are what it has been told to go on for.
	checklist []*efrv1.ChecklistItem
	reminders []string
}

type openCall struct {
	call *efrv1.Call
	// result is its place in messages, or -1 for a file that the user attached.
	result int
}

// noResult stands where a call's result will. Every provider demands one right after each call.
const noResult = "This call has no result: its turn was interrupted, or it still waits for an approval."

func newHistory() history { return history{open: map[string]openCall{}, facts: map[string]string{}} }

func (h *history) add(event *efrv1.Event) {
	switch kind := event.Kind.(type) {
	case *efrv1.Event_TurnStarted:
		h.start(event.TurnId, kind.TurnStarted)
	case *efrv1.Event_Steered:
		h.steers = append(h.steers, kind.Steered.Text)
		if !kind.Steered.Queued {
			h.takeSteers()
		}
	case *efrv1.Event_Told:
		h.learn(kind.Told.Facts)
		h.remind(kind.Told.Reminder)
		h.takeSteers()
	case *efrv1.Event_LeftOut:
		h.messages = without(model.Request{Messages: h.messages}, []*efrv1.LeftOut{kind.LeftOut}).Messages
		if kind.LeftOut.Kind == refusedTool {
			h.refusedTools = append(h.refusedTools, kind.LeftOut.Digest)
		}
	case *efrv1.Event_Undone:
		h.say("[efr] " + kind.Undone.Summary)
	case *efrv1.Event_TurnEnded:
		h.end(event.TurnId, kind.TurnEnded.Ending)
	case *efrv1.Event_Compacted:
		*h = history{
			open: map[string]openCall{}, facts: map[string]string{},
			turn:   turnStart{told: true, checklist: h.turn.checklist, reminders: h.turn.reminders},
			steers: h.steers, request: h.request, userWords: kind.Compacted.UserWords,
		}
		h.say(kind.Compacted.Summary)
	case *efrv1.Event_ModelReplied:
		h.reply(kind.ModelReplied)
	case *efrv1.Event_CallFinished:
		h.finish(kind.CallFinished)
	}
}

func (h *history) say(text string) {
	if text != "" {
		h.messages = append(h.messages, model.Message{Role: model.User, Text: text})
	}
}

func (h *history) remind(text string) {
	if text != "" {
		h.turn.reminders = append(h.turn.reminders, text)
		h.say("[efr] " + text)
	}
}

// timesReminded counts the turn's reminders that start with some words.
func (h *history) timesReminded(start string) (count int) {
	for _, text := range h.turn.reminders {
		if strings.HasPrefix(text, start) {
			count++
		}
	}
	return count
}

// lastWords returns the model's reply, if that has no calls and nothing has come after it.
func (h *history) lastWords() (string, bool) {
	if len(h.messages) == 0 || len(h.steers) > 0 {
		return "", false
	}
	last := h.messages[len(h.messages)-1]
	return last.Text, last.Role == model.Assistant
}

// size estimates the tokens of the next request.
func (h *history) size() int64 {
	const bytesPerToken = 4
	return h.tokens + int64(bytesOf(h.messages[min(h.sent, len(h.messages)):])/bytesPerToken)
}

func (h *history) start(turnID string, started *efrv1.TurnStarted) {
	h.takeSteers()
	h.turn = turnStart{id: turnID, at: len(h.messages), facts: maps.Clone(h.facts)}
	h.request = cmp.Or(started.Command.GetText(), started.Prompt)
	if started.Origin != efrv1.Origin_ORIGIN_JOB && started.Prompt != "" {
		h.userWords = append(h.userWords, started.Prompt)
	}
	if started.Attachment != "" {
		h.request += "\n\n<piped-input>\n" + started.Attachment + "\n</piped-input>"
	}
	h.say(typed(started.Terminal))
	if h.request != "" || len(started.Images) > 0 {
		h.messages = append(h.messages, model.Message{Role: model.User, Text: cmp.Or(h.request, "(see the image)"), Images: imagesOf(started.Images)})
	}
	for _, call := range started.Attached {
		h.open[call.Id] = openCall{call, -1}
	}
}

func (h *history) end(turnID string, ending efrv1.Ending) {
	h.takeSteers()
	switch neverAnswered := h.turn.id == turnID && h.sent <= h.turn.at; {
	case ending == efrv1.Ending_ENDING_FAILED && neverAnswered:
		// The user has seen it fail, and does not expect it to be acted on with their next prompt.
		h.messages, h.facts = h.messages[:h.turn.at], h.turn.facts
		h.userWords = slices.DeleteFunc(h.userWords, func(words string) bool { return words == h.request })
	case ending == efrv1.Ending_ENDING_INTERRUPTED:
		h.say("[efr] That turn was interrupted before it was done.")
	}
}

func (h *history) takeSteers() {
	for _, text := range h.steers {
		h.request, h.userWords = h.request+"\n\n"+text, append(h.userWords, text)
		h.say(text)
	}
	h.steers = nil
}

func (h *history) learn(facts []*efrv1.Fact) {
	beforePrompt := !h.turn.told && h.sent <= h.turn.at
	h.turn.told = true
	if len(facts) == 0 {
		return
	}
	var texts []string
	for _, fact := range facts {
		h.facts[fact.Topic], texts = fact.Text, append(texts, fact.Text)
	}
	at := len(h.messages)
	if beforePrompt {
		at = h.turn.at
	}
	h.messages = slices.Insert(h.messages, at, model.Message{Role: model.User, Text: "[efr] <facts>\n" + strings.Join(texts, "\n\n") + "\n</facts>"})
}

func (h *history) reply(replied *efrv1.ModelReplied) {
	message := model.Message{Role: model.Assistant, Text: replied.Text, Native: model.Native{Owner: replied.NativeOwner, Data: replied.Native}}
	for _, call := range replied.Calls {
		message.Calls = append(message.Calls, model.ToolCall{ID: call.ModelId, Name: call.Tool, Input: call.Input})
	}
	h.messages = append(h.messages, message)
	h.sent = len(h.messages)
	for _, call := range replied.Calls {
		h.open[call.Id] = openCall{call, len(h.messages)}
		h.messages = append(h.messages, model.Message{Role: model.ToolResult, CallID: call.ModelId, Text: noResult, Failed: true})
	}
	h.tokens = replied.Usage.GetInputTokens() + replied.Usage.GetOutputTokens()
}

func (h *history) finish(finished *efrv1.CallFinished) {
	open, isOpen := h.open[finished.CallId]
	if !isOpen {
		return
	}
	delete(h.open, finished.CallId)
	if len(finished.Checklist) > 0 {
		h.turn.checklist = finished.Checklist
	}
	result := model.Message{Role: model.User, Images: imagesOf(finished.Images)}
	switch {
	case open.result < 0:
		result.Text = fmt.Sprintf("<attached file=%q>\n%s\n</attached>", attachedPath(open.call), finished.Result)
	case open.result < h.sent:
		// Another turn has come between, and the model has been told that there was no result.
		result.Text = fmt.Sprintf("[efr] An earlier turn had waited for an approval, and now goes on. Its call %s %s has this result:\n%s",
			open.call.Tool, open.call.Input, finished.Result)
	default:
		at := &h.messages[open.result]
		at.Text, at.Images, at.Failed = finished.Result, result.Images, finished.Outcome != efrv1.Outcome_OUTCOME_OK
		return
	}
	h.messages = append(h.messages, result)
}

func imagesOf(stored []*efrv1.Image) (images []model.Image) {
	for _, image := range stored {
		images = append(images, model.Image{MediaType: image.MediaType, Data: image.Data})
	}
	return images
}

// recall reads the actor's history from the log, back to its last summary.
func (l *loop) recall() error {
	var events []*efrv1.Event
	for event, err := range l.turn.Log.DialogueBack(l.turn.Conversation.ID) {
		if err != nil {
			return err
		}
		if l.actor.Parent != nil && event.GetCallStarted().GetCallId() == l.actor.ID {
			break
		}
		if event.Delegate != l.actor.ID {
			continue
		}
		events = append(events, event)
		if event.GetCompacted() != nil {
			break
		}
	}
	for _, event := range slices.Backward(events) {
		l.history.add(event)
	}
	return nil
}

// unfinished returns the actor's calls that have no result among the events of a paused turn, as the user
// may have edited them.
func (l *loop) unfinished(events []*efrv1.Event) (calls []*efrv1.Call) {
	for _, event := range events {
		if event.Delegate != l.actor.ID {
			continue
		}
		calls = slices.Concat(calls, event.GetTurnStarted().GetAttached(), event.GetModelReplied().GetCalls())
		decided := event.GetCallDecided().GetCall()
		if event.GetModelReplied() != nil {
			l.resumedChanges = nil
		}
		if i := slices.IndexFunc(calls, func(call *efrv1.Call) bool { return call.Id == decided.GetId() }); i >= 0 {
			calls[i] = decided
		}
		finished := event.GetCallFinished()
		if i := slices.IndexFunc(calls, func(call *efrv1.Call) bool { return call.Id == finished.GetCallId() }); i >= 0 {
			if finished.Changed {
				l.resumedChanges = append(l.resumedChanges, calls[i])
			}
			calls = slices.Delete(calls, i, i+1)
		}
		if dir := event.GetQuestion().GetDir(); dir != "" && l.actor.Parent != nil {
			l.actor.Shell.Chdir(dir)
		}
	}
	for _, call := range calls {
		if _, known := l.history.open[call.Id]; !known { // a summary has come between
			l.history.open[call.Id], l.history.sent = openCall{call, 0}, max(l.history.sent, 1)
		}
		l.recalled[call.Id] = true
	}
	return calls
}
