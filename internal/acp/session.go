package acp

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// A session is one conversation as the editor shows it.
type session struct {
	*agent
	id       sdk.SessionId
	caller   *efrv1.Caller
	hasForms bool

	// prompting is held during a prompt, and guards the fields below.
	prompting sync.Mutex
	// shown is the seq of the last stored event that the editor has had.
	shown uint64
	// ignoredServers says that the editor has named MCP servers, and that its user has yet to be told.
	ignoredServers bool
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

// planMode is the plan profile, which editors list among the modes.
const planMode = "plan"

var modes = []sdk.SessionMode{
	{Id: planMode, Name: "Plan", Description: new("Only reads, and ends with a plan")},
	{Id: "manual", Name: "Manual", Description: new("Asks before every call")},
	{Id: "cautious", Name: "Cautious", Description: new("Reads and edits the project, and asks before other commands")},
	{Id: "auto", Name: "Auto", Description: new("Runs commands in the sandbox, and asks only to leave it")},
	{Id: "full", Name: "Full", Description: new("Runs commands as you, with no sandbox")},
}

func modesOf(state *efrv1.StatusResponse) *sdk.SessionModeState {
	settings := state.GetChoices().GetSettings()
	current := sdk.SessionModeId(efrv1.Name(settings.GetMode()))
	if settings.GetProfile() == efrv1.Profile_PROFILE_PLAN {
		current = planMode
	}
	return &sdk.SessionModeState{CurrentModeId: current, AvailableModes: slices.DeleteFunc(slices.Clone(modes), func(mode sdk.SessionMode) bool {
		return mode.Id == "full" && mode.Id != current && state.FullMode != "allowed"
	})}
}

func (s *session) setMode(ctx context.Context, id sdk.SessionModeId) error {
	now, err := s.turns.Choose(ctx, &efrv1.ChooseRequest{Caller: s.caller})
	if err != nil {
		return failure(err)
	}
	set := &efrv1.Settings{}
	for number := range efrv1.Mode_name {
		if mode := efrv1.Mode(number); efrv1.Name(mode) == string(id) {
			set.Mode = mode
		}
	}
	switch {
	case id == planMode:
		set.Profile = efrv1.Profile_PROFILE_PLAN
	case set.Mode == efrv1.Mode_MODE_UNSPECIFIED:
		return invalid("there is no mode called %q; the modes are plan, manual, cautious, auto and full", id)
	case now.GetChoices().GetSettings().GetProfile() == efrv1.Profile_PROFILE_PLAN:
		set.Profile = efrv1.Profile_PROFILE_STANDARD
	}
	_, err = s.turns.Choose(ctx, &efrv1.ChooseRequest{Caller: s.caller, Set: set})
	return failure(err)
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
	if err := s.replay(ctx); err != nil {
		return err
	}
	s.listCommands()
	view := newView(s, false)
	if s.ignoredServers {
		s.ignoredServers = false
		view.note("efr does not start the editor's MCP servers; add those that you want to efr's config.toml")
	}
	if send.Prompt == "/undo" {
		return s.undo(ctx)
	}
	send.Caller, send.Approvals = s.caller, efrv1.Approvals_APPROVALS_WAIT
	// The stream outlasts a cancel, so that the editor sees how the turn's calls have ended.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	stream, err := s.turns.Send(lasting, send)
	if err != nil {
		return err
	}
	return s.follow(ctx, stream, view)
}

// follow shows a turn to its end and puts its questions to the editor. When ctx ends, the turn is interrupted.
func (s *session) follow(ctx context.Context, stream grpc.ServerStreamingClient[efrv1.Event], view *view) error {
	withdraw := map[string]context.CancelFunc{}
	keepRunning := func() bool { return false }
	ending := errors.New("the turn has paused; efr approvals list shows the question that it waits at")
	err := each(stream, func(event *efrv1.Event) {
		view.show(event)
		switch kind := event.Kind.(type) {
		case *efrv1.Event_TurnStarted:
			keepRunning = context.AfterFunc(ctx, s.interrupt)
		case *efrv1.Event_Question:
			asking, cancel := context.WithCancel(ctx)
			withdraw[kind.Question.Id] = cancel
			if kind.Question.Ruling.GetLocalOnly() {
				view.pointToTerminal(kind.Question)
			} else {
				go s.ask(asking, kind.Question)
			}
		case *efrv1.Event_Answered:
			if cancel := withdraw[kind.Answered.QuestionId]; cancel != nil {
				cancel()
			}
		case *efrv1.Event_TurnEnded:
			ending = errorOf(kind.TurnEnded)
		}
	})
	keepRunning()
	for _, cancel := range withdraw {
		cancel()
	}
	if err != nil {
		return err
	}
	return ending
}

func (s *session) interrupt() {
	_, _ = s.turns.Interrupt(context.Background(), &efrv1.InterruptRequest{Caller: s.caller}) // the turn's stream reports a lost daemon
}

func errorOf(end *efrv1.TurnEnded) error {
	switch {
	case end.Error != "":
		return errors.New(end.Error)
	case end.Ending == efrv1.Ending_ENDING_INTERRUPTED:
		return status.Error(codes.Canceled, "the turn was interrupted")
	}
	return nil
}
