package acp

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A turn is one that the editor has started.
type turn struct {
	*view
	stream grpc.ServerStreamingClient[efrv1.Event]
	// leave closes the stream.
	leave context.CancelFunc
	// inquiry is the id of the question at which it is suspended.
	inquiry string
}

// follow shows the turn and puts its questions to the editor. When ctx ends, the turn is interrupted.
//
// An editor without forms has no way to ask for the user's own words but the next prompt. So the agent's
// question then ends this prompt, and suspends the turn.
func (t *turn) follow(ctx context.Context) error {
	asking, withdrawAll := context.WithCancel(ctx)
	defer withdrawAll()
	withdraw := map[string]context.CancelFunc{}
	ending := errors.New("the turn has paused; efr approvals list shows the question that it waits at")
	for first := true; ; first = false {
		event, err := t.stream.Recv()
		if err != nil {
			t.leave()
			if errors.Is(err, io.EOF) {
				return ending
			}
			return err
		}
		if first { // only now is there a turn to interrupt
			defer context.AfterFunc(ctx, t.interrupt)()
		}
		t.show(event)
		switch question := event.GetQuestion(); {
		case event.GetTurnEnded() != nil:
			ending = errorOf(event.GetTurnEnded())
		case withdraw[event.GetAnswered().GetQuestionId()] != nil:
			withdraw[event.GetAnswered().QuestionId]()
		case question == nil, ctx.Err() != nil:
		case question.Ruling.GetLocalOnly():
			t.pointToTerminal(question)
		case question.Inquiry != nil && !question.Inquiry.YesOrNo && !t.hasForms:
			t.showInquiry(question.Inquiry)
			t.inquiry, t.suspended = question.Id, t
			return nil
		default:
			ctx, cancel := context.WithCancel(asking)
			withdraw[question.Id] = cancel
			go t.ask(ctx, question)
		}
	}
}

// answerWith reports whether a prompt has answered the question. It has not if that waits no longer, or if
// the prompt is more than words.
func (t *turn) answerWith(ctx context.Context, prompt *efrv1.SendRequest) bool {
	if prompt.Prompt == "" || prompt.Prompt == undoCommand || prompt.Attachment != "" || len(prompt.Images) > 0 {
		return false
	}
	_, err := t.turns.Answer(ctx, &efrv1.AnswerRequest{
		Caller: t.caller, QuestionId: t.inquiry, Approvals: efrv1.Approvals_APPROVALS_WAIT, Answer: efrv1.Answer_ANSWER_YES, Reason: prompt.Prompt,
	})
	return err == nil
}

// abandon ends a suspended turn, and shows the rest of it.
func (t *turn) abandon() {
	t.interrupt()
	_ = each(t.stream, t.show) // the next request reports a lost daemon
	t.leave()
}

func (t *turn) interrupt() {
	_, _ = t.turns.Interrupt(context.Background(), &efrv1.InterruptRequest{Caller: t.caller}) // the stream reports a lost daemon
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
