package acp

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// A session is one conversation as the editor shows it.
type session struct {
	*agent
	id       sdk.SessionId
	caller   *efrv1.Caller
	hasForms bool
	// modeChanged says that the user has chosen another mode since the last turn started.
	modeChanged atomic.Bool

	// prompting is held during a prompt, and guards the fields below.
	prompting sync.Mutex
	// shown is the seq of the last stored event that the editor has had.
	shown uint64
	// ignoredServers says that the editor has named MCP servers, and that its user has yet to be told.
	ignoredServers bool
	// suspended is a turn whose question the next prompt answers.
	suspended *turn
}

// each calls f with every message of a stream.
func each[Message any](stream grpc.ServerStreamingClient[Message], f func(*Message)) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		f(message)
	}
}

// open gives the session its settings, and makes it known to later requests.
func (s *session) open(ctx context.Context, settings *efrv1.Settings) (*sdk.SessionModeState, error) {
	if _, err := s.turns.Choose(ctx, &efrv1.ChooseRequest{Caller: s.caller, Set: settings}); err != nil {
		return nil, err
	}
	state, err := efrv1.NewDaemonServiceClient(s.efr.Conn()).Status(ctx, &efrv1.StatusRequest{Caller: s.caller})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.id == "" {
		s.id = sdk.SessionId(state.Conversation)
	}
	s.sessions[s.id] = s
	// An editor drops an update that comes before the response which names its session, and the SDK does
	// not say when that has gone out. Each prompt lists the commands again.
	time.AfterFunc(200*time.Millisecond, s.listCommands)
	return modesOf(state), nil
}

// listCommands tells the editor what a prompt may start with, since some send no other slash.
func (s *session) listCommands() {
	commands := []sdk.AvailableCommand{{Name: "undo", Description: "Take back what the last turn changed"}}
	request := &efrv1.ListPromptCommandsRequest{Caller: s.caller}
	list, _ := efrv1.NewAgentServiceClient(s.efr.Conn()).ListPromptCommands(context.Background(), request) // a prompt reports a lost daemon
	for _, command := range list.GetCommands() {
		commands = append(commands, sdk.AvailableCommand{Name: command.Name, Description: screen.Line(command.Description)})
	}
	s.update(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
}

// update tells the editor something, also after a cancel. One that has left cannot be told.
func (s *session) update(update sdk.SessionUpdate) {
	_ = s.editor.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: s.id, Update: update})
}

// replay shows the stored events that the editor has not had: all of a loaded conversation, and later the
// turns that a job, a terminal or the phone has started.
func (s *session) replay(ctx context.Context) error {
	stream, err := s.turns.Watch(ctx, &efrv1.WatchRequest{Caller: s.caller, After: s.shown})
	if err != nil {
		return err
	}
	return each(stream, newView(s, true).show)
}

func (s *session) prompt(ctx context.Context, send *efrv1.SendRequest) error {
	s.prompting.Lock()
	defer s.prompting.Unlock()
	if t := s.suspended; t != nil {
		s.suspended = nil
		// A turn keeps its mode, so after a change the words start a new one.
		if !s.modeChanged.Load() && t.answerWith(ctx, send) {
			return t.follow(ctx)
		}
		t.abandon()
	}
	if err := s.replay(ctx); err != nil {
		return err
	}
	s.listCommands()
	view := newView(s, false)
	if s.ignoredServers {
		s.ignoredServers = false
		view.note("efr does not start the editor's MCP servers; add those that you want to efr's config.toml")
	}
	if send.Prompt == undoCommand {
		return s.undo(ctx)
	}
	s.modeChanged.Store(false)
	send.Caller, send.Approvals = s.caller, efrv1.Approvals_APPROVALS_WAIT
	// The stream outlasts a cancel, so that the editor sees how the turn's calls have ended.
	lasting, leave := context.WithCancel(context.WithoutCancel(ctx))
	stream, err := s.turns.Send(lasting, send)
	if err != nil {
		leave()
		return err
	}
	return (&turn{view: view, stream: stream, leave: leave}).follow(ctx)
}

// close ends a turn that would otherwise go on with nobody watching. A running prompt ends its own.
func (s *session) close() {
	s.prompting.Lock()
	defer s.prompting.Unlock()
	if s.suspended != nil {
		s.suspended.abandon()
	}
}
