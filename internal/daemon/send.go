package daemon

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/store"
)

type turnService struct {
	efrv1.UnimplementedTurnServiceServer
	*Daemon
}

type eventStream = grpc.ServerStreamingServer[efrv1.Event]

func (s turnService) Send(req *efrv1.SendRequest, stream eventStream) error {
	empty := strings.TrimSpace(req.Prompt+req.Attachment) == ""
	if empty && !req.New {
		return status.Error(codes.InvalidArgument, "the prompt is empty")
	}
	address := s.fromTerminal
	if peerOf(stream.Context()) == phone {
		address = s.fromPhone
	}
	c, o, err := address(req)
	if err != nil || empty {
		return err
	}
	o.prompt, o.attachment = req.Prompt, req.Attachment
	s.gate.Desk.Touch()

	feed, err := s.log.FollowNew(c.ID)
	if err != nil {
		return err
	}
	defer feed.Close()
	turn, err := s.startTurn(c, o)
	if err != nil {
		return err
	}
	if err := feed.Until(stream.Context(), turn.done, only(turn.id, stream.Send)); err != nil {
		return err
	}
	return turn.failure
}

// only passes on the events of one turn.
func only(turnID string, send func(*efrv1.Event) error) func(*efrv1.Event) error {
	return func(event *efrv1.Event) error {
		if event.TurnId != turnID {
			return nil
		}
		return send(event)
	}
}

func (d *Daemon) fromTerminal(req *efrv1.SendRequest) (*conversation, opening, error) {
	from := callerOf(req.Caller)
	terminal, err := d.ownConversation(from.terminal, req.New)
	if err == nil && req.Conversation != "" && !req.New {
		terminal.Conversation, err = d.meant(nil, req.Conversation)
	}
	if err != nil {
		return nil, opening{}, err
	}
	c := d.conversation(terminal.Conversation)
	d.mu.Lock()
	c.env, d.lastEnv = from.env, from.env
	d.mu.Unlock()
	return c, opening{origin: efrv1.Origin_ORIGIN_TERMINAL, from: from, chosen: overlay(chosenBy(terminal), req.Settings), approvals: req.Approvals}, nil
}

// fromPhone takes nothing from the request's caller: a phone has no directory or environment to give.
func (d *Daemon) fromPhone(req *efrv1.SendRequest) (c *conversation, o opening, err error) {
	id := store.NewID()
	if req.Conversation != "" && !req.New {
		if id, err = d.meant(nil, req.Conversation); err != nil {
			return nil, o, err
		}
	}
	c = d.conversation(id)
	o, err = d.remembered(c, efrv1.Origin_ORIGIN_PHONE)
	return c, o, err
}

// startTurn starts a model's turn, which then runs apart from whoever asked for it.
func (d *Daemon) startTurn(c *conversation, o opening) (*runningTurn, error) {
	running, err := d.claim(c, store.NewID())
	if err != nil {
		return nil, err
	}
	start, err := d.plan(c, running.id, o)
	if err != nil {
		running.release()
		return nil, err
	}
	endpoint, err := d.models(start.Setup.Config, o.from.env).Resolve("", o.chosen.GetModel())
	if err != nil {
		running.release()
		return nil, precondition(err)
	}
	start.Number, start.Started.Provider, start.Started.Settings.Model = d.log.NextTurn(), endpoint.Provider, endpoint.Name
	go func() {
		turn := d.gate.Begin(start)
		available, problems := d.toolsOf(running.ctx, turn)
		start.Started.Notes = append(start.Started.Notes, problems...)
		a := agent.New(turn, endpoint, available)
		running.drive(a, start.Started, a.Start)
	}()
	return running, nil
}

// drive runs the turn's agent, and then gives the conversation's place back.
func (t *runningTurn) drive(a *agent.Agent, started *efrv1.TurnStarted, run func(context.Context) error) {
	defer t.release()
	t.agent, t.mode = a, started.Settings.GetMode()
	close(t.ready)
	if t.failure = run(t.ctx); t.failure != nil {
		slog.Error("record a turn", "turn", t.id, "error", t.failure)
	}
}

// notify has the model of a conversation told that a job has ended, as soon as no turn runs there.
func (d *Daemon) notify(conversationID, notice string) {
	c := d.conversation(conversationID)
	d.mu.Lock()
	c.notices = append(c.notices, notice)
	d.mu.Unlock()
	d.deliverNotices(c)
}

func (d *Daemon) deliverNotices(c *conversation) {
	d.mu.Lock()
	notices := c.notices
	if c.turn != nil || len(notices) == 0 {
		d.mu.Unlock()
		return
	}
	c.notices = nil
	d.mu.Unlock()

	text := strings.Join(notices, "\n")
	o, err := d.remembered(c, efrv1.Origin_ORIGIN_JOB)
	if err == nil {
		o.prompt = text
		_, err = d.startTurn(c, o)
	}
	if errors.Is(err, errTurnRuns) {
		d.notify(c.ID, text)
	} else if err != nil {
		slog.Info("a job's end starts no turn", "conversation", c.ID, "reason", err)
	}
}

func (s turnService) Watch(req *efrv1.WatchRequest, stream eventStream) error {
	id, err := s.meant(req.Caller, req.Conversation)
	if err != nil {
		return err
	}
	after := req.After
	if req.LastTurns > 0 {
		before, err := s.seqBefore(id, int(req.LastTurns), func(e *efrv1.Event) bool { return e.GetTurnStarted() != nil })
		if after = max(after, before); err != nil {
			return err
		}
	}
	feed := s.log.Follow(id, after)
	defer feed.Close()
	if req.Follow == efrv1.Follow_FOLLOW_FOREVER {
		return feed.Until(stream.Context(), s.ctx.Done(), stream.Send)
	}
	if turn := s.running(id); turn != nil && req.Follow == efrv1.Follow_FOLLOW_TURN {
		return feed.Until(stream.Context(), turn.done, stream.Send)
	}
	return feed.Drain(stream.Send)
}

// seqBefore returns the seq just before the last so many events of a kind, or 0 if there are no more.
func (d *Daemon) seqBefore(conversationID string, count int, counts func(*efrv1.Event) bool) (uint64, error) {
	for event, err := range d.log.Back(conversationID) {
		if err != nil {
			return 0, err
		}
		if counts(event) {
			if count--; count == 0 {
				return event.Seq - 1, nil
			}
		}
	}
	return 0, nil
}

func (s turnService) Steer(ctx context.Context, req *efrv1.SteerRequest) (*efrv1.SteerResponse, error) {
	if strings.TrimSpace(req.Text) == "" {
		return nil, status.Error(codes.InvalidArgument, "the steer is empty")
	}
	noTurn := precondition(errors.New("no turn is running; send it as a prompt"))
	id, err := s.meant(req.Caller, req.Conversation)
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	}
	turn := s.running(id)
	if turn == nil {
		return nil, noTurn
	}
	select {
	case <-turn.ready:
	case <-turn.done:
		return nil, noTurn
	}
	if peerOf(ctx) == phone && turn.mode > efrv1.Mode_MODE_CAUTIOUS {
		return nil, status.Errorf(codes.PermissionDenied, "a phone cannot steer a turn that runs as %s; interrupt it, or send a prompt when it has ended", efrv1.Name(turn.mode))
	}
	s.gate.Desk.Touch()
	if err := turn.agent.Steer(ctx, req.Text); err != nil {
		return nil, precondition(err)
	}
	return &efrv1.SteerResponse{}, nil
}

func (s turnService) Interrupt(_ context.Context, req *efrv1.InterruptRequest) (*efrv1.InterruptResponse, error) {
	id, err := s.meant(req.Caller, req.Conversation)
	if err != nil {
		return nil, err
	}
	if turn := s.running(id); turn != nil {
		turn.interrupt()
	}
	return &efrv1.InterruptResponse{}, nil
}

func (s turnService) SetAway(_ context.Context, req *efrv1.SetAwayRequest) (*efrv1.SetAwayResponse, error) {
	s.gate.Desk.SetAway(req.Away)
	return &efrv1.SetAwayResponse{}, nil
}
