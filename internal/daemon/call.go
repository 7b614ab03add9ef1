package daemon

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

// oneCall is a turn with no model: one call of one tool.
type oneCall struct {
	origin    efrv1.Origin // ORIGIN_RUN or ORIGIN_AGENT
	caller    *efrv1.Caller
	settings  *efrv1.Settings
	approvals efrv1.Approvals
	tool      tools.Tool
	input     string
	// label names the turn in lists, as a prompt would.
	label string
}

// callOnce puts a call through the gate as a turn of the caller's conversation, and hands each of the
// turn's events to send, from this goroutine. The call is interrupted when ctx ends.
func (d *Daemon) callOnce(ctx context.Context, one oneCall, send func(*efrv1.Event) error) error {
	idle, err := d.busy()
	if err != nil {
		return err
	}
	from := callerOf(one.caller)
	terminal, err := d.ownConversation(from.terminal, false)
	if err != nil {
		idle()
		return err
	}
	o := opening{origin: one.origin, from: from, chosen: overlay(chosenBy(terminal), one.settings), prompt: one.label, approvals: one.approvals}
	start, err := d.plan(d.conversation(terminal.Conversation), store.NewID(), o)
	if err != nil {
		idle()
		return err
	}
	feed, err := d.log.FollowNew(terminal.Conversation)
	if err != nil {
		idle()
		return err
	}
	defer feed.Close()
	if one.origin == efrv1.Origin_ORIGIN_RUN {
		d.gate.Desk.Touch()
	}

	callCtx, interrupt := context.WithCancel(d.ctx)
	defer context.AfterFunc(ctx, interrupt)() // also while send waits for a client that has stopped reading
	done := make(chan struct{})
	var failure error
	go func() {
		defer idle()
		defer close(done)
		start.Number = d.log.NextTurn()
		failure = runAlone(callCtx, d.gate.Begin(start), gate.Request{Call: newCall(one.tool.Spec().Name, one.input), Tool: one.tool})
	}()
	err = feed.Until(ctx, done, only(start.ID, send))
	interrupt()
	<-done
	return cmp.Or(failure, err)
}

func runAlone(ctx context.Context, turn *gate.Turn, request gate.Request) error {
	turn.Stage(turn.Main, &efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: turn.Started}})
	finished, err := turn.Do(ctx, request)
	if err != nil {
		turn.Leave()
		return err
	}
	ended := &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE}
	if finished.Outcome == efrv1.Outcome_OUTCOME_INTERRUPTED {
		ended.Ending = efrv1.Ending_ENDING_INTERRUPTED
	}
	return turn.End(ended)
}

// sharedTools are those that other agents may call.
func sharedTools() []tools.Tool { return append(shellTools(), tools.FileTools()...) }

func (s turnService) ListTools(context.Context, *efrv1.ListToolsRequest) (*efrv1.ListToolsResponse, error) {
	setup, err := s.setup()
	if err != nil {
		return nil, err
	}
	out := &efrv1.ListToolsResponse{}
	for _, tool := range sharedTools() {
		if spec := tool.Spec(); setup.Config.Withheld(spec.Name) == "" {
			out.Tools = append(out.Tools, &efrv1.ToolSpec{Name: spec.Name, Description: spec.Description, Schema: string(spec.Schema)})
		}
	}
	return out, nil
}

func (s turnService) CallTool(req *efrv1.CallToolRequest, stream eventStream) error {
	tool := tools.Named(sharedTools(), req.Tool)
	if tool == nil {
		return status.Errorf(codes.InvalidArgument, "there is no tool called %q; ListTools names them", req.Tool)
	}
	return s.callOnce(stream.Context(), oneCall{
		origin: efrv1.Origin_ORIGIN_AGENT, caller: req.Caller, settings: req.Settings, approvals: req.Approvals,
		tool: tool, input: req.Input, label: req.Tool + " " + req.Input[:min(len(req.Input), 200)],
	}, stream.Send)
}

func (s turnService) Explain(ctx context.Context, req *efrv1.ExplainRequest) (*efrv1.ExplainResponse, error) {
	from := callerOf(req.Caller)
	terminal, err := s.log.Terminal(from.terminal)
	if err != nil {
		return nil, err
	}
	setup, err := s.setup()
	if err = cmp.Or(err, checkChoices(req.Settings)); err != nil {
		return nil, err
	}
	turn := s.imagine(setup, from, overlay(overlay(configured(setup.Config), chosenBy(terminal)), req.Settings))
	ruling, err := turn.Explain(ctx, gate.Request{Call: newCall(req.Tool, req.Input), Tool: s.toolNamed(ctx, turn, req.Tool)})
	if errors.Is(err, gate.ErrBadInput) {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &efrv1.ExplainResponse{Ruling: ruling}, err
}

// imagine returns a turn that only decides: it has no id, and a hidden shell that never runs.
func (d *Daemon) imagine(setup gate.Setup, from caller, settings *efrv1.Settings) *gate.Turn {
	return d.gate.Begin(gate.Start{
		Conversation: &gate.Conversation{Shell: d.shells.Preview("", from.dir)},
		Started:      &efrv1.TurnStarted{Origin: efrv1.Origin_ORIGIN_TERMINAL, Dir: from.dir, Settings: settings},
		Env:          from.env, Setup: setup,
	})
}
