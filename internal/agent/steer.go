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
	return a.steers.add(text)
}

// steers wait for the model's next step. They are logged only then, so that the log has them in the
// order in which the model saw them.
type steers struct {
	mu      sync.Mutex
	waiting []string
	closed  bool
}

func (s *steers) add(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrEnded
	}
	s.waiting = append(s.waiting, text)
	return nil
}

func (s *steers) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.waiting
	s.waiting = nil
	return taken
}

func (s *steers) closeIfEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = len(s.waiting) == 0
	return s.closed
}

func (s *steers) close() []string {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return s.take()
}

func steeredEvent(text string) *efrv1.Event {
	return &efrv1.Event{Kind: &efrv1.Event_Steered{Steered: &efrv1.Steered{Text: text}}}
}
