package gate

import (
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Stage puts an event in line for the turn's next commit, and returns it as it will be stored: with the
// values of secret variables hidden. A call thus costs at most two commits, however many events it has.
func (t *Turn) Stage(actor *Actor, event *efrv1.Event) *efrv1.Event {
	event = t.address(actor, proto.CloneOf(event))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staged = append(t.staged, event)
	return event
}

// Show sends a live event to whoever follows the turn.
func (t *Turn) Show(actor *Actor, event *efrv1.Event) {
	if t.behind.Load().wait() == nil { // it must not overtake the start of its call
		t.Log.Publish(t.address(actor, event))
	}
}

func (t *Turn) address(actor *Actor, event *efrv1.Event) *efrv1.Event {
	efrv1.Scrub(event, t.redactor.Hide)
	event.Conversation, event.TurnId, event.Turn, event.Delegate = t.Conversation.ID, t.ID, t.Number, actor.ID
	return event
}

// Notice is the event of a line for the user.
func Notice(text string, warning bool) *efrv1.Event {
	return &efrv1.Event{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: text, Warning: warning}}}
}

func answeredEvent(answered *efrv1.Answered) *efrv1.Event {
	return &efrv1.Event{Kind: &efrv1.Event_Answered{Answered: answered}}
}

func (c *passage) stage(event *efrv1.Event) *efrv1.Event { return c.turn.Stage(c.Actor, event) }

// announce records the decision, and ends a call that is denied.
func (c *passage) announce() {
	if c.underWay() {
		return
	}
	decided := &efrv1.CallDecided{Call: c.Call, Summary: c.summary(), Ruling: c.describe()}
	c.stage(&efrv1.Event{Kind: &efrv1.Event_CallDecided{CallDecided: decided}})
}

func (c *passage) summary() string {
	if c.prepared == nil {
		return ""
	}
	return c.prepared.Summary
}
