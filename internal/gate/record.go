package gate

import (
	"runtime"

	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Stage puts an event in line for the turn's next commit, and returns it as it will be stored: with the
// values of secret variables hidden. A call thus costs two commits, however many events it has.
func (t *Turn) Stage(actor *Actor, event *efrv1.Event) *efrv1.Event {
	event = t.address(actor, proto.CloneOf(event))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.staged = append(t.staged, event)
	return event
}

// Staged reports whether any event waits for a commit.
func (t *Turn) Staged() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.staged) > 0
}

// Commit stores the staged events and then the given ones. After an error they are dropped, and
// nothing may be done that depends on them.
func (t *Turn) Commit(actor *Actor, events ...*efrv1.Event) error {
	for _, event := range events {
		t.Stage(actor, event)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	staged := t.staged
	t.staged = nil
	if err := t.behind.Load().wait(); err != nil {
		return err
	}
	return t.Log.Append(staged...)
}

// pendingCommit is one that the disk works on while the turn goes on. Nil is none.
type pendingCommit struct {
	done chan struct{}
	err  error
}

func (p *pendingCommit) wait() error {
	if p == nil {
		return nil
	}
	<-p.done
	return p.err
}

// commitBehind starts to store the staged events. No later event of the turn overtakes them, and if
// they are lost, so is every later one but the turn's end.
func (t *Turn) commitBehind() *pendingCommit {
	defer runtime.Gosched() // the disk can only start once the goroutine has run
	t.mu.Lock()
	defer t.mu.Unlock()
	pending := &pendingCommit{done: make(chan struct{})}
	staged, earlier := t.staged, t.behind.Swap(pending)
	t.staged = nil
	go func() {
		defer close(pending.done)
		if pending.err = earlier.wait(); pending.err == nil {
			pending.err = t.Log.Append(staged...)
		}
	}()
	return pending
}

// Show sends a live event to whoever follows the turn.
func (t *Turn) Show(actor *Actor, event *efrv1.Event) {
	if t.behind.Load().wait() == nil {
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
