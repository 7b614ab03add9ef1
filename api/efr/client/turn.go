package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Answer is a handler's answer to a question. The zero Answer is a no.
type Answer struct {
	answer efrv1.Answer
	reason string
	input  string

	leave, relayed bool
}

// Yes lets this one call run.
func Yes() Answer { return Answer{answer: efrv1.Answer_ANSWER_YES} }

// No refuses the call. The model reads the reason.
func No(reason string) Answer { return Answer{reason: reason} }

// Edit replaces the call's input with other JSON. The call is then decided again.
func Edit(input string) Answer { return Answer{answer: efrv1.Answer_ANSWER_EDIT, input: input} }

// Leave leaves the question waiting for the user, in efr approvals and on the phone.
func Leave() Answer { return Answer{leave: true} }

// Relayed marks an answer as passed on from another agent's interface. efrd takes no such answer to a
// question that is local only.
func (a Answer) Relayed() Answer {
	a.relayed = true
	return a
}

// turn follows the events of one turn.
type turn struct {
	Options
	turns  efrv1.TurnServiceClient
	caller *efrv1.Caller

	// asking ends the handler of each question that waits.
	asking   map[string]context.CancelFunc
	handlers sync.WaitGroup

	result Result
	ended  bool
}

func (t *turn) approvals() efrv1.Approvals {
	if t.Approve == nil {
		return efrv1.Approvals_APPROVALS_UNSPECIFIED
	}
	return efrv1.Approvals_APPROVALS_WAIT
}

func (t *turn) follow(ctx context.Context, stream grpc.ServerStreamingClient[efrv1.Event]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer t.handlers.Wait()
	defer cancel()
	failure := errors.New("efrd closed the stream before the turn ended")
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return failure
		}
		if err != nil {
			return err
		}
		if t.OnEvent != nil {
			t.OnEvent(event)
		}
		t.see(ctx, event)
		if end := event.GetTurnEnded(); end != nil && event.GetDelegate() == "" {
			t.ended, t.result.Notes, failure = true, end.GetNotes(), ending(end)
		}
	}
}

// interruptTimeout is how long a turn gets to end its calls.
const interruptTimeout = 10 * time.Second

// interrupt ends a turn, which outlives a client that merely leaves, and waits until the conversation
// can take the next prompt. A failure means that there is no turn, or no daemon, left to wait for.
func (t *turn) interrupt(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptTimeout)
	defer cancel()
	if _, err := t.turns.Interrupt(ctx, &efrv1.InterruptRequest{Caller: t.caller}); err != nil {
		return
	}
	stream, err := t.turns.Watch(ctx, &efrv1.WatchRequest{Caller: t.caller, LastTurns: 1, Follow: efrv1.Follow_FOLLOW_TURN})
	for err == nil {
		_, err = stream.Recv()
	}
}

func ending(end *efrv1.TurnEnded) error {
	switch {
	case end.GetEnding() == efrv1.Ending_ENDING_DONE:
		return nil
	case end.GetError() != "":
		return errors.New(end.GetError())
	}
	return errors.New("the turn was interrupted")
}

func (t *turn) see(ctx context.Context, event *efrv1.Event) {
	t.result.Conversation = event.GetConversation()
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_ModelReplied:
		if event.GetDelegate() == "" {
			t.result.Text = kind.ModelReplied.GetText()
		}
	case *efrv1.Event_CallFinished:
		t.result.Calls = append(t.result.Calls, kind.CallFinished)
	case *efrv1.Event_Question:
		if t.Approve != nil {
			ctx, cancel := context.WithCancel(ctx)
			t.asking[kind.Question.GetId()] = cancel
			t.handlers.Go(func() { t.answer(ctx, kind.Question) })
		}
	case *efrv1.Event_Answered:
		if cancel, ok := t.asking[kind.Answered.GetQuestionId()]; ok {
			cancel()
		}
	}
}

func (t *turn) answer(ctx context.Context, question *efrv1.Question) {
	answer := t.Approve(ctx, question)
	if answer.leave {
		return
	}
	request := &efrv1.AnswerRequest{
		Caller: t.caller, QuestionId: question.GetId(), Approvals: efrv1.Approvals_APPROVALS_WAIT,
		Answer: max(answer.answer, efrv1.Answer_ANSWER_NO), Reason: answer.reason, Input: answer.input, Relayed: answer.relayed,
	}
	if _, err := t.turns.Answer(ctx, request); err != nil {
		// An answer that efrd does not take, such as an edit that is no JSON, must not leave the turn
		// waiting. If the no fails too, someone else has answered or the stream reports the fault.
		request.Answer, request.Reason, request.Relayed = efrv1.Answer_ANSWER_NO, err.Error(), false
		_, _ = t.turns.Answer(ctx, request)
	}
}
