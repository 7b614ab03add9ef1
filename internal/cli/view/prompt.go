package view

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
)

// deafPause is the silence after which typing is no longer meant for a prompt that went away. The rest
// of a password must not become a steer.
const deafPause = 3 * time.Second

// prompt is a question or a password prompt that has the terminal. Events are taken meanwhile, but
// not drawn.
type prompt struct {
	event  *efrv1.Event
	cancel context.CancelFunc
	done   chan error
	// resumed may be read after done.
	resumed bool
}

func (s *Session) startPrompt(ctx context.Context) error {
	event := s.waiting[0]
	if text, ok := s.View.(*Text); ok {
		if question := event.GetQuestion(); question != nil {
			text.asked(question)
		}
		if err := text.clear(); err != nil {
			return err
		}
	}
	if s.terminal == nil {
		var err error
		if s.terminal, err = tty.Open(); err != nil {
			return err
		}
	}
	s.terminal.Highlight(s.Lexer)
	asking, cancel := context.WithCancel(ctx)
	p := &prompt{event: event, cancel: cancel, done: make(chan error, 1)}
	s.prompt = p
	// The answer is sent under ctx: its own Answered event ends asking.
	go func() {
		if question := event.GetQuestion(); question != nil {
			reply, err := s.terminal.Ask(asking, question)
			if err == nil {
				p.resumed, err = s.answer(ctx, question, reply)
			}
			p.done <- err
			return
		}
		text, err := s.terminal.Password(asking, event.GetPasswordPrompt())
		if err == nil {
			_, err = s.Turns.TypePassword(ctx, &efrv1.TypePasswordRequest{CallId: event.GetPasswordPrompt().GetCallId(), Text: text})
		}
		p.done <- err
	}()
	return nil
}

func (s *Session) answer(ctx context.Context, question *efrv1.Question, reply tty.Reply) (resumed bool, err error) {
	response, err := s.Turns.Answer(ctx, &efrv1.AnswerRequest{
		Caller: s.Caller, QuestionId: question.GetId(), Answer: reply.Answer, Reason: reply.Reason,
		Approvals: efrv1.Approvals_APPROVALS_WAIT,
	})
	return response.GetResumed(), err
}

func (s *Session) endPrompt(result error) error {
	p := s.prompt
	p.cancel()
	s.prompt, s.Resumed = nil, p.resumed
	if s.keys == nil {
		s.terminal.Close()
		s.terminal = nil
	}
	switch {
	case errors.Is(result, tty.ErrInterrupted):
		return s.interrupt()
	case errors.Is(result, tty.ErrDetached), errors.Is(result, tty.ErrNoTerminal):
		return tty.ErrDetached
	case errors.Is(result, context.Canceled):
		s.deafUntil = time.Now().Add(deafPause)
		return nil
	}
	s.warn(result)
	// If efrd could not act on the answer, as when a rule cannot be written, the question still waits.
	if result == nil || p.event.GetQuestion() == nil || status.Code(result) == codes.NotFound {
		s.waiting = slices.DeleteFunc(s.waiting, func(event *efrv1.Event) bool { return event == p.event })
	}
	return nil
}
