package gate

import (
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Stage puts an event in line for the turn's next commit, and returns it as it will be stored: with the
// values of secret variables hidden.
func (t *Turn) Stage(actor *Actor, event *efrv1.Event) *efrv1.Event {
	event = t.address(actor, proto.CloneOf(event))
	t.logging.Lock()
	defer t.logging.Unlock()
	t.staged = append(t.staged, event)
	return event
}

// Show sends a live event to whoever follows the turn.
func (t *Turn) Show(actor *Actor, event *efrv1.Event) { t.Log.Publish(t.address(actor, event)) }

// Commit stores the staged events and then the given ones. After an error they are dropped, and so is
// every later one but the turn's end: nothing may be done that depends on them.
func (t *Turn) Commit(actor *Actor, events ...*efrv1.Event) error {
	for _, event := range events {
		t.Stage(actor, event)
	}
	// The lock is held until they are stored, so that a caller whose events another has taken waits for that.
	t.logging.Lock()
	defer t.logging.Unlock()
	staged := t.staged
	t.staged = nil
	if t.lost == nil {
		t.lost = t.Log.Append(staged...)
	}
	return t.lost
}

// actorLog is the [approval.Recorder] of one actor.
type actorLog struct {
	turn  *Turn
	actor *Actor
}

func (l actorLog) Stage(event *efrv1.Event) *efrv1.Event { return l.turn.Stage(l.actor, event) }
func (l actorLog) Commit(events ...*efrv1.Event) error   { return l.turn.Commit(l.actor, events...) }

func (t *Turn) address(actor *Actor, event *efrv1.Event) *efrv1.Event {
	efrv1.Scrub(event, t.redactor.Hide)
	event.Conversation, event.TurnId, event.Turn, event.Delegate = t.Conversation.ID, t.ID, t.Number, actor.ID
	return event
}

// Notice is the event of a line for the user.
func Notice(text string, warning bool) *efrv1.Event {
	return &efrv1.Event{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: text, Warning: warning}}}
}
