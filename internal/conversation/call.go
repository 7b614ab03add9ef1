package conversation

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// OneCall is a turn with no model: one call of one tool.
type OneCall struct {
	Origin    efrv1.Origin // ORIGIN_RUN or ORIGIN_AGENT
	Caller    *efrv1.Caller
	Settings  *efrv1.Settings
	Approvals efrv1.Approvals
	Tool      tools.Tool
	Input     string
	// Label names the turn in lists, as a prompt would.
	Label string
}

// planCalls settles a turn with no model in the caller's conversation, which is in use until done is called.
func (m *Manager) planCalls(one OneCall) (_ gate.Start, done func(), _ error) {
	from := CallerOf(one.Caller)
	terminal, err := m.ownConversation(from.Terminal, false)
	if err != nil {
		return gate.Start{}, nil, err
	}
	c := m.conversation(terminal.Conversation)
	start, err := m.plan(c, store.NewID(), Opening{
		origin: one.Origin, from: from, chosen: overlay(chosenBy(terminal), one.Settings), prompt: one.Label, approvals: one.Approvals,
	})
	if err != nil {
		return start, nil, err
	}
	start.Number = m.gate.Log.NextTurn()
	return start, m.use(c), nil
}

// CallOnce puts a call through the gate as a turn of the caller's conversation, and hands each of the
// turn's events to send, from this goroutine. The call is interrupted when ctx ends.
func (m *Manager) CallOnce(ctx context.Context, one OneCall, send func(*efrv1.Event) error) error {
	start, done, err := m.planCalls(one)
	if err != nil {
		return err
	}
	defer done()
	if one.Origin == efrv1.Origin_ORIGIN_RUN {
		m.gate.Desk.Touch()
	}
	return m.follow(ctx, start, send, func(ctx context.Context) error {
		turn := m.begin(start)
		finished, err := turn.Do(ctx, gate.Request{Call: newCall(one.Tool.Spec().Name, one.Input), Tool: one.Tool})
		if err != nil {
			turn.Leave()
			return err
		}
		ended := &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE}
		if finished.Outcome == efrv1.Outcome_OUTCOME_INTERRUPTED {
			ended.Ending = efrv1.Ending_ENDING_INTERRUPTED
		}
		return turn.End(ended)
	})
}

func (m *Manager) begin(start gate.Start) *gate.Turn {
	turn := m.gate.Begin(start)
	turn.Stage(turn.Main, &efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: turn.Started}})
	return turn
}

// follow does some work of a turn, and meanwhile hands that turn's events to send.
func (m *Manager) follow(ctx context.Context, start gate.Start, send func(*efrv1.Event) error, work func(context.Context) error) error {
	feed, err := m.gate.Log.FollowNew(start.Conversation.ID)
	if err != nil {
		return err
	}
	defer feed.Close()
	idle, err := m.busy()
	if err != nil {
		return err
	}
	workCtx, interrupt := context.WithCancel(m.life)
	defer context.AfterFunc(ctx, interrupt)() // also while send waits for a client that has stopped reading
	done := make(chan struct{})
	var failure error
	go func() {
		defer idle()
		defer close(done)
		failure = work(workCtx)
	}()
	err = feed.Until(ctx, done, OfTurn(start.ID, send))
	interrupt()
	<-done
	return cmp.Or(failure, err)
}

// OfTurn passes on the events of one turn.
func OfTurn(turnID string, send func(*efrv1.Event) error) func(*efrv1.Event) error {
	return func(event *efrv1.Event) error {
		if event.TurnId != turnID {
			return nil
		}
		return send(event)
	}
}

// Explain decides a call without running it.
func (m *Manager) Explain(ctx context.Context, req *efrv1.ExplainRequest) (*efrv1.Ruling, error) {
	from := CallerOf(req.Caller)
	terminal, err := m.gate.Log.Terminal(from.Terminal)
	if err != nil {
		return nil, err
	}
	setup, err := m.Setup()
	if err = cmp.Or(err, checkChoices(req.Settings)); err != nil {
		return nil, err
	}
	turn := m.preview(setup, from, overlay(overlay(configured(setup.Config), chosenBy(terminal)), req.Settings))
	ruling, err := turn.Explain(ctx, gate.Request{Call: newCall(req.Tool, req.Input), Tool: m.toolNamed(ctx, turn, req.Tool)})
	if errors.Is(err, gate.ErrBadInput) {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return ruling, err
}

// preview returns a turn that only decides: it has no id, and a hidden shell that never runs.
func (m *Manager) preview(setup gate.Setup, from Caller, settings *efrv1.Settings) *gate.Turn {
	return m.gate.Begin(gate.Start{
		Conversation: &gate.Conversation{Shell: m.shells.Preview("", from.Dir)},
		Started:      &efrv1.TurnStarted{Origin: efrv1.Origin_ORIGIN_TERMINAL, Dir: from.Dir, Settings: settings},
		Env:          from.Env, Setup: setup,
	})
}
