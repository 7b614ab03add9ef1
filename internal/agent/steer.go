package agent

import (
	"context"
	"errors"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
)

// ErrEnded is the error of a steer that comes too late.
var ErrEnded = errors.New("the turn has ended; send it as a new prompt")

// Steer gives the running turn a message of the user's. The model reads it before its next step, and
// the turn does not end until it has.
func (a *Agent) Steer(ctx context.Context, text string) error {
	t := a.turn
	if verdict, blocked := t.Note(t.Main, "", t.Check(ctx, t.Main, config.StageInput, text)).Blocked(); blocked {
		return errors.New(verdict.String())
	}
	a.steers.mu.Lock()
	defer a.steers.mu.Unlock()
	if a.steers.closed {
		return ErrEnded
	}
	// It is stored at once, so that every view shows it and no crash loses it.
	event := t.Stage(t.Main, &efrv1.Event{Kind: &efrv1.Event_Steered{Steered: &efrv1.Steered{Text: text, Queued: true}}})
	a.steers.waiting = append(a.steers.waiting, event)
	return t.Commit(t.Main)
}

// steers are in the log, and wait for the model's next step.
type steers struct {
	mu      sync.Mutex
	waiting []*efrv1.Event
	closed  bool
}

// tell hands the model the facts that are new, a reminder or "", and the steers that wait. It holds the steers' lock, so that
// the log has each steer before the event that delivers it.
func (l *loop) tell(facts []*efrv1.Fact, reminder string) {
	if l.actor.Parent == nil {
		l.steers.mu.Lock()
		defer l.steers.mu.Unlock()
		for _, event := range l.steers.waiting {
			l.history.add(event)
		}
		l.steers.waiting = nil
	}
	if len(facts) > 0 || reminder != "" || len(l.history.steers) > 0 {
		l.record(&efrv1.Event{Kind: &efrv1.Event_Told{Told: &efrv1.Told{Facts: facts, Reminder: reminder}}})
	}
}

func (s *steers) closeIfEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = len(s.waiting) == 0
	return s.closed
}

func (s *steers) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}
