package agent

import (
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
)

// history is one actor's conversation as its model sees it.
type history struct {
	messages []model.Message
	// open lists the calls with no result yet, in order.
	open []openCall
	// recalled holds the ids of the calls that were read back from the log.
	recalled map[string]bool
	// tokens is the size of the conversation at the last reply.
	tokens int64
	// request is the latest task, which a summary keeps word for word.
	request string
}

type openCall struct {
	call   *efrv1.Call
	turnID string
	result int // its place in messages
}

// noResult stands where a call's result will. Every provider demands one right after each call.
const noResult = "This call has no result: its turn was interrupted, or it still waits for an approval."

func (h *history) add(event *efrv1.Event) {
	switch kind := event.Kind.(type) {
	case *efrv1.Event_TurnStarted:
		h.request = kind.TurnStarted.Prompt
		if attachment := kind.TurnStarted.Attachment; attachment != "" {
			h.request += "\n\n<piped-input>\n" + attachment + "\n</piped-input>"
		}
		h.say(h.request)
	case *efrv1.Event_Steered:
		h.request += "\n\n" + kind.Steered.Text
		h.say(kind.Steered.Text)
	case *efrv1.Event_Undone:
		h.say("[efr] " + kind.Undone.Summary)
	case *efrv1.Event_TurnEnded:
		if kind.TurnEnded.Ending == efrv1.Ending_ENDING_INTERRUPTED {
			h.say("[efr] That turn was interrupted before it was done.")
		}
	case *efrv1.Event_Compacted:
		h.messages, h.open, h.tokens = nil, nil, 0
		h.say(kind.Compacted.Summary)
	case *efrv1.Event_ModelReplied:
		h.reply(event.TurnId, kind.ModelReplied)
	case *efrv1.Event_CallDecided:
		if i := h.find(kind.CallDecided.Call.GetId()); i >= 0 {
			h.open[i].call = kind.CallDecided.Call // the user may have edited it
		}
	case *efrv1.Event_CallFinished:
		if i := h.find(kind.CallFinished.CallId); i >= 0 {
			result := &h.messages[h.open[i].result]
			result.Text, result.Failed = kind.CallFinished.Result, kind.CallFinished.Outcome != efrv1.Outcome_OUTCOME_OK
			h.open = slices.Delete(h.open, i, i+1)
		}
	}
}

func (h *history) say(text string) {
	if text != "" {
		h.messages = append(h.messages, model.Message{Role: model.User, Text: text})
	}
}

func (h *history) reply(turnID string, replied *efrv1.ModelReplied) {
	message := model.Message{Role: model.Assistant, Text: replied.Text, Native: model.Native{Owner: replied.NativeOwner, Data: replied.Native}}
	for _, call := range replied.Calls {
		message.Calls = append(message.Calls, model.Call{ID: call.ModelId, Name: call.Tool, Input: call.Input})
	}
	h.messages = append(h.messages, message)
	for _, call := range replied.Calls {
		h.open = append(h.open, openCall{call: call, turnID: turnID, result: len(h.messages)})
		h.messages = append(h.messages, model.Message{Role: model.ToolResult, CallID: call.ModelId, Text: noResult, Failed: true})
	}
	h.tokens = replied.Usage.GetInputTokens() + replied.Usage.GetOutputTokens()
}

func (h *history) find(callID string) int {
	return slices.IndexFunc(h.open, func(o openCall) bool { return o.call.Id == callID })
}

// unfinished returns the calls of a turn that have no result: those that a pause left.
func (h *history) unfinished(turnID string) (calls []*efrv1.Call) {
	h.recalled = map[string]bool{}
	for _, o := range h.open {
		if o.turnID == turnID {
			calls, h.recalled[o.call.Id] = append(calls, o.call), true
		}
	}
	return calls
}

// recall reads the actor's history from the log, back to its last summary. A paused turn, which
// started at the seq resumed, goes on as if the turns after it had not happened yet.
func (l *loop) recall(resumed uint64) error {
	var events []*efrv1.Event
	for event, err := range l.turn.Log.DialogueBack(l.turn.Conversation.ID) {
		if err != nil {
			return err
		}
		own := event.TurnId == l.turn.ID
		if l.actor.Parent != nil && own && event.GetCallStarted().GetCallId() == l.actor.ID {
			break
		}
		if event.Delegate != l.actor.ID || resumed != 0 && event.Seq > resumed && !own {
			continue
		}
		if events = append(events, event); event.GetCompacted() != nil {
			break
		}
	}
	for _, event := range slices.Backward(events) {
		l.history.add(event)
	}
	return nil
}
