package view

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/screen"
)

// View is one way to show events. What Show was given is on the screen after the next Draw.
type View interface {
	Show(*efrv1.Event)
	Draw(Input) error
}

// Stream is a source of events.
type Stream interface {
	Recv() (*efrv1.Event, error)
}

// Session follows a conversation for the user: it shows events, asks questions, steers and interrupts.
type Session struct {
	Turns  efrv1.TurnServiceClient
	Caller *efrv1.Caller
	View   View
	// Asks says that questions are put to the user.
	Asks bool
	// Command carries out a comma command that is typed during a turn, and returns what to tell the user.
	// It reports false for a line that is none.
	Command func(ctx context.Context, line string) (said string, isCommand bool)
	// Background lets the shell calls that run in a conversation go on as jobs, and counts them.
	Background func(ctx context.Context, conversation string) (int, error)
	// Lexer, if set, colours the diff of a question.
	Lexer screen.Lexer
	// Signals end the turn, but for SIGHUP, which only ends the session.
	Signals <-chan os.Signal

	// Last is the latest event from the log, and End the last turn's end, once it has one.
	Last *efrv1.Event
	End  *efrv1.TurnEnded
	// Outcome is that of the last turn.
	Outcome Outcome
	// Resumed says that an answer set a paused turn going, which a new stream must follow.
	Resumed bool

	// running is the id of the turn on the screen, and others are those of turns beside it.
	running string
	others  []string
	// waiting are the questions and password prompts that have no answer yet.
	waiting  []*efrv1.Event
	terminal *tty.Terminal
	// keys is set while typing steers.
	keys   <-chan tty.Key
	input  Input
	prompt *prompt
	// Keys before deafUntil were meant for a prompt that went away.
	deafUntil time.Time
	// stopSent says that efrd knows of input.Stopping.
	stopSent bool
}

// Take shows an event and notes what it opens or closes.
func (s *Session) Take(event *efrv1.Event) {
	if event.GetSeq() != 0 {
		s.Last = event
	}
	if s.beside(event) {
		return
	}
	s.Outcome.take(event)
	switch {
	case event.GetQuestion() != nil, event.GetPasswordPrompt() != nil:
		s.waiting = append(s.waiting, event)
	case event.GetDelegate() != "":
	case event.GetTurnStarted() != nil:
		s.End = nil
	case event.GetTurnEnded() != nil:
		s.End = event.GetTurnEnded()
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(asking *efrv1.Event) bool { return closes(event, asking) })
	if s.prompt != nil && closes(event, s.prompt.event) {
		s.prompt.cancel()
	}
	s.View.Show(event)
}

// beside reports whether an event is of a turn with no model, such as efr run's, that began while the
// turn on the screen ran. It has a screen of its own.
func (s *Session) beside(event *efrv1.Event) bool {
	origin := event.GetTurnStarted().GetOrigin()
	switch {
	case s.running != "" && (origin == efrv1.Origin_ORIGIN_RUN || origin == efrv1.Origin_ORIGIN_AGENT):
		s.others = append(s.others, event.GetTurnId())
	case event.GetTurnStarted() != nil:
		s.running = event.GetTurnId()
	case event.GetTurnId() == s.running && (event.GetTurnEnded() != nil || event.GetTurnPaused() != nil):
		s.running = ""
	}
	return slices.Contains(s.others, event.GetTurnId())
}

// closes reports whether an event leaves nothing to ask about an earlier one.
func closes(event, asking *efrv1.Event) bool {
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_Answered:
		return asking.GetQuestion() != nil && kind.Answered.GetQuestionId() == asking.GetQuestion().GetId()
	case *efrv1.Event_CallFinished:
		id := kind.CallFinished.GetCallId()
		return id == asking.GetQuestion().GetCall().GetId() || id == asking.GetPasswordPrompt().GetCallId()
	case *efrv1.Event_TurnEnded:
		return event.GetTurnId() == asking.GetTurnId() && event.GetDelegate() == ""
	}
	return false
}

// Waiting returns the questions that have no answer.
func (s *Session) Waiting() []*efrv1.Question {
	var questions []*efrv1.Question
	for _, event := range s.waiting {
		if question := event.GetQuestion(); question != nil {
			questions = append(questions, question)
		}
	}
	return questions
}

// Follow takes part in a stream until it ends and nothing is left to ask. It fails with
// [tty.ErrDetached] when the user leaves the turn running, and with [tty.ErrInterrupted] when they do
// not wait for it to stop.
func (s *Session) Follow(ctx context.Context, stream Stream) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.Resumed = false
	s.takeKeys()
	defer func() { err = errors.Join(err, s.leave()) }()

	events, failure := receive(ctx, stream)
	frames := time.NewTicker(frame)
	defer frames.Stop()
	for draw := true; events != nil || s.prompt != nil || (s.Asks && len(s.waiting) > 0 && !s.Resumed); {
		if err := s.act(ctx, draw); err != nil {
			return err
		}
		keys, answered := s.keys, (<-chan error)(nil)
		if s.prompt != nil {
			keys, answered = nil, s.prompt.done
		}
		draw = true
		select {
		case event, open := <-events:
			if !open {
				events, err = nil, *failure
				break
			}
			s.Take(event)
			// Output comes in floods and can wait for the next frame. A token cannot.
			draw = len(events) == 0 && event.GetCallOutput() == nil
		case key, open := <-keys:
			err = s.press(ctx, key, open)
		case result := <-answered:
			err = s.endPrompt(result)
		case signal := <-s.Signals:
			if signal == syscall.SIGHUP {
				return tty.ErrDetached
			}
			err = s.interrupt()
		case <-frames.C:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// receive turns a stream into a channel. Once that is closed, the error says why, unless the stream ended.
func receive(ctx context.Context, stream Stream) (<-chan *efrv1.Event, *error) {
	events, failure := make(chan *efrv1.Event, 64), new(error)
	go func() {
		defer close(events)
		for {
			event, err := stream.Recv()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					*failure = err
				}
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events, failure
}

// act does what the session's state calls for.
func (s *Session) act(ctx context.Context, draw bool) error {
	// A turn can be stopped only once it has started.
	if s.input.Stopping && !s.stopSent && s.Last != nil {
		s.stopSent = true
		_, err := s.Turns.Interrupt(ctx, &efrv1.InterruptRequest{Caller: s.Caller, Conversation: s.Last.GetConversation()})
		s.warn(err)
	}
	switch {
	case s.prompt != nil:
		return nil
	case s.Asks && len(s.waiting) > 0:
		return s.startPrompt(ctx)
	case draw:
		return s.View.Draw(s.input)
	}
	return nil
}

// takeKeys lets typing steer, unless the keyboard is someone else's: that of a pager, of the foreground
// job, or of the shell, for which lines already wait.
func (s *Session) takeKeys() {
	if _, isText := s.View.(*Text); !isText || !term.IsTerminal(1) || tty.Background(os.Stdout) || tty.Unread(os.Stdout) {
		return
	}
	if terminal, err := tty.Open(); err == nil {
		s.terminal, s.keys, s.input.Keys = terminal, terminal.Keys(), true
	}
}

func (s *Session) press(ctx context.Context, key tty.Key, open bool) error {
	switch {
	case !open, key.Kind == tty.Detach:
		return tty.ErrDetached
	case key.Kind == tty.Interrupt:
		return s.interrupt()
	case key.Kind == tty.MakeJob:
		calls, err := s.Background(ctx, s.Last.GetConversation())
		if err == nil && calls == 0 {
			err = errors.New("no command is running that could go on as a job")
		}
		s.warn(err)
	case !key.Types() && key.Kind != tty.Enter:
	case key.At.Before(s.deafUntil):
		s.terminal.NoteTyping(key)
		s.deafUntil = key.At.Add(deafPause)
		if key.Kind == tty.Enter {
			s.deafUntil = time.Time{}
		}
	case key.Kind == tty.Enter:
		s.steer(ctx)
	default:
		s.terminal.NoteTyping(key)
		s.input.Steer = tty.Edit(s.input.Steer, key)
	}
	return nil
}

func (s *Session) steer(ctx context.Context) {
	text := strings.TrimSpace(strings.ToValidUTF8(s.input.Steer, "?"))
	if said, isCommand := s.Command(ctx, text); isCommand {
		s.View.Show(&efrv1.Event{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: said}}})
		s.input.Steer = ""
		return
	}
	text = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(text, ",!"), ", "))
	if text != "" {
		_, err := s.Turns.Steer(ctx, &efrv1.SteerRequest{
			Caller: s.Caller, Conversation: s.Last.GetConversation(), Text: text,
		})
		s.warn(err)
		if err != nil {
			return
		}
		if view, ok := s.View.(*Text); ok {
			view.steered(text)
		}
	}
	s.input.Steer = ""
}

func (s *Session) interrupt() error {
	if s.input.Stopping {
		return tty.ErrInterrupted
	}
	s.input.Stopping, s.Asks = true, false
	if s.prompt != nil {
		s.prompt.cancel()
	}
	return nil
}

// warn shows a failure that does not end the turn.
func (s *Session) warn(err error) {
	if err != nil {
		s.View.Show(&efrv1.Event{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: status.Convert(err).Message(), Warning: true}}})
	}
}

// Flush writes out all that was taken, and leaves no live rows.
func (s *Session) Flush() error {
	if text, ok := s.View.(*Text); ok {
		text.endReply()
		return text.clear()
	}
	return s.View.Draw(Input{})
}

// leave gives the terminal back.
func (s *Session) leave() error {
	if s.prompt != nil {
		s.prompt.cancel()
		<-s.prompt.done //nolint:errcheck // A withdrawn question has no result.
		s.prompt = nil
	}
	if text, ok := s.View.(*Text); ok && s.input.Steer != "" {
		text.notice("not sent: "+screen.Line(s.input.Steer), false)
	}
	err := s.Flush()
	if s.terminal != nil {
		s.terminal.Close()
	}
	s.terminal, s.keys, s.input.Steer = nil, nil, ""
	return err
}
