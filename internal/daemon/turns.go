package daemon

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
)

type turnService struct {
	efrv1.UnimplementedTurnServiceServer
	*Daemon
}

type eventStream = grpc.ServerStreamingServer[efrv1.Event]

func (s turnService) Choose(ctx context.Context, req *efrv1.ChooseRequest) (*efrv1.ChooseResponse, error) {
	var notes []string
	if name := req.Set.GetModel(); name != "" {
		notes = s.doubtModel(ctx, req.Caller, name)
	}
	out, err := s.conversations.Choose(req)
	if err == nil {
		out.Notes = notes
	}
	return out, err
}

func (s turnService) Explain(ctx context.Context, req *efrv1.ExplainRequest) (*efrv1.ExplainResponse, error) {
	ruling, err := s.conversations.Explain(ctx, req)
	return &efrv1.ExplainResponse{Ruling: ruling}, err
}

func (s turnService) Send(req *efrv1.SendRequest, stream eventStream) error {
	empty := strings.TrimSpace(req.Prompt+req.Attachment) == ""
	if empty && !req.New {
		return status.Error(codes.InvalidArgument, "the prompt is empty")
	}
	open := s.conversations.FromTerminal
	if peerOf(stream.Context()) == phone {
		open = s.conversations.FromPhone
	}
	opening, err := open(req)
	if err != nil || empty {
		return err
	}
	return s.streamTurn(opening, stream)
}

func (s turnService) Compact(req *efrv1.CompactRequest, stream eventStream) error {
	opening, err := s.conversations.ForCompaction(req)
	if err != nil {
		return err
	}
	return s.streamTurn(opening, stream)
}

func (d *Daemon) streamTurn(opening conversation.Opening, stream eventStream) error {
	d.gate.Desk.Touch()
	d.trimSoon()
	feed, err := d.log.FollowNew(opening.Conversation)
	if err != nil {
		return err
	}
	defer feed.Close()
	turn, err := d.conversations.Start(opening)
	if err != nil {
		return err
	}
	if err := feed.Until(stream.Context(), turn.Done, conversation.OfTurn(turn.ID, stream.Send)); err != nil {
		return err
	}
	return turn.Err
}

func (s turnService) Watch(req *efrv1.WatchRequest, stream eventStream) error {
	id, err := s.conversations.Named(req.Caller, req.Conversation)
	if err != nil {
		return err
	}
	after := req.After
	if req.LastTurns > 0 {
		before, err := s.seqBefore(id, int(req.LastTurns), func(e *efrv1.Event) bool { return e.GetTurnStarted() != nil })
		after = max(after, before)
		if err != nil {
			return err
		}
	}
	feed := s.log.Follow(id, after)
	defer feed.Close()
	if req.Follow == efrv1.Follow_FOLLOW_FOREVER {
		return feed.Until(stream.Context(), s.ctx.Done(), stream.Send)
	}
	if turn := s.conversations.Running(id); turn != nil && req.Follow == efrv1.Follow_FOLLOW_TURN {
		return feed.Until(stream.Context(), turn.Done, stream.Send)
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
			count--
			if count == 0 {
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
	id, err := s.conversations.Named(req.Caller, req.Conversation)
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	}
	return &efrv1.SteerResponse{}, s.conversations.Steer(ctx, id, req.Text, peerOf(ctx) == phone)
}

func (s turnService) Interrupt(_ context.Context, req *efrv1.InterruptRequest) (*efrv1.InterruptResponse, error) {
	id, err := s.conversations.Named(req.Caller, req.Conversation)
	if err != nil {
		return nil, err
	}
	if turn := s.conversations.Running(id); turn != nil {
		turn.Interrupt()
	}
	return &efrv1.InterruptResponse{}, nil
}

func (s turnService) SetAway(_ context.Context, req *efrv1.SetAwayRequest) (*efrv1.SetAwayResponse, error) {
	s.gate.Desk.SetAway(req.Away)
	return &efrv1.SetAwayResponse{}, nil
}

func (s turnService) Answer(ctx context.Context, req *efrv1.AnswerRequest) (*efrv1.AnswerResponse, error) {
	if efrv1.Name(req.Answer) == "" || req.Answer == efrv1.Answer_ANSWER_DEFER {
		return nil, status.Error(codes.InvalidArgument, "the answer must be no, yes, conversation, always, register or edit")
	}
	answered := &efrv1.Answered{QuestionId: req.QuestionId, Answer: req.Answer, By: efrv1.Answerer_ANSWERER_USER, Reason: req.Reason, Input: req.Input}
	from, approvals := conversation.CallerOf(req.Caller), req.Approvals
	if peerOf(ctx) == phone {
		answered.By, from, approvals = efrv1.Answerer_ANSWERER_PHONE, conversation.Caller{}, efrv1.Approvals_APPROVALS_WAIT
	} else if req.Relayed {
		answered.By = efrv1.Answerer_ANSWERER_AGENT
	}
	return s.conversations.Answer(answered, from, approvals)
}

func (s turnService) TypePassword(_ context.Context, req *efrv1.TypePasswordRequest) (*efrv1.TypePasswordResponse, error) {
	if !s.gate.Desk.TypePassword(req.CallId, req.Text) {
		return nil, status.Error(codes.NotFound, "that call no longer waits for a password")
	}
	return &efrv1.TypePasswordResponse{}, nil
}
