package approval

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
)

// ErrStopping is the cause of a turn's context when the daemon stops. A question then stays in efr
// approvals, where an interrupt would withdraw it.
var ErrStopping = errors.New("efrd is stopping")

// ErrPaused says that the call waits in efr approvals, and that the turn must stop without ending.
var ErrPaused = errors.New("the turn waits for an approval")

// askUser stores a question and waits for its answer.
func (p *Panel) askUser(ctx context.Context, c Case) (*efrv1.Answered, error) {
	question := c.Question
	byItself := func(answer efrv1.Answer, by efrv1.Answerer, reason string) *efrv1.Answered {
		answered := &efrv1.Answered{CallId: question.Call.Id, Host: question.Host, Answer: answer, By: by, Reason: reason}
		c.Recorder.Stage(Event(answered))
		return answered
	}
	if c.Relayed {
		// efr never hears what that agent's user says, so the log gets no yes. The call goes on, and that agent holds it back.
		byItself(efrv1.Answer_ANSWER_DEFER, efrv1.Answerer_ANSWERER_AGENT, "left to that agent's own question")
		return &efrv1.Answered{CallId: question.Call.Id, Answer: efrv1.Answer_ANSWER_YES, By: efrv1.Answerer_ANSWERER_AGENT}, nil
	}
	// A running call cannot be put aside, and nor can a turn that only its client could go on with.
	durable := question.Host == "" && p.HasModel
	pause := durable && p.Approvals == efrv1.Approvals_APPROVALS_PAUSE
	if waits := pause || p.Approvals == efrv1.Approvals_APPROVALS_WAIT; !waits {
		return byItself(efrv1.Answer_ANSWER_NO, efrv1.Answerer_ANSWERER_NOBODY, "it needs a yes, and there is no terminal to ask"), nil
	}
	select {
	case p.floor <- struct{}{}:
		defer func() { <-p.floor }()
	case <-ctx.Done():
	}
	switch {
	case durable && p.isPaused():
		return nil, ErrPaused // this call is decided again when the turn goes on
	case ctx.Err() != nil:
		return byItself(efrv1.Answer_ANSWER_NO, efrv1.Answerer_ANSWERER_NOBODY, "the question was withdrawn"), nil
	}
	p.Notify("efr needs your answer: " + p.Hide(cmp.Or(question.Host, question.Summary)))
	if pause {
		return nil, p.pause(c, &efrv1.Event{Kind: &efrv1.Event_Question{Question: question}})
	}
	return p.await(ctx, c, durable)
}

func (p *Panel) isPaused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paused
}

func (p *Panel) pause(c Case, before ...*efrv1.Event) error {
	p.mu.Lock()
	p.paused = true
	p.mu.Unlock()
	paused := &efrv1.Event{Kind: &efrv1.Event_TurnPaused{TurnPaused: &efrv1.TurnPaused{QuestionId: c.Question.Id}}}
	return errors.Join(ErrPaused, c.Recorder.Commit(append(before, paused)...))
}

func (p *Panel) await(ctx context.Context, c Case, durable bool) (*efrv1.Answered, error) {
	question := c.Question
	nobody := func(by efrv1.Answerer, reason string) *efrv1.Answered {
		return &efrv1.Answered{Answer: efrv1.Answer_ANSWER_NO, By: by, Reason: reason}
	}
	clock := waitLimit{since: time.Now(), limits: c.Config.Questions, guardsDelete: c.Ruling.GuardsDelete}
	if deadline, fixed := clock.deadline(p.Desk.presence()); fixed {
		question.Deadline = timestamppb.New(deadline)
	}
	answers := p.Desk.expect(question.Id)
	defer p.Desk.forget(question.Id)
	if err := c.Recorder.Commit(&efrv1.Event{Kind: &efrv1.Event_Question{Question: question}}); err != nil {
		return nil, err
	}
	for {
		presence := p.Desk.presence()
		deadline, _ := clock.deadline(presence)
		var instead *efrv1.Answered
		select {
		case answered := <-answers:
			return answered, nil
		case <-presence.changed:
			continue
		case <-time.After(time.Until(deadline)):
			instead = nobody(efrv1.Answerer_ANSWERER_TIMEOUT, "")
		case <-ctx.Done():
			if durable && errors.Is(context.Cause(ctx), ErrStopping) && p.Desk.forget(question.Id) {
				return nil, p.pause(c)
			}
			instead = nobody(efrv1.Answerer_ANSWERER_NOBODY, "the question was withdrawn")
		}
		// Another answer may have won just now; either way one arrives.
		instead.QuestionId = question.Id
		if _, _, err := p.Desk.Answer(instead); err != nil && !errors.Is(err, ErrNoQuestion) {
			return nil, err
		}
		return <-answers, nil
	}
}

// waitLimit is how long one question waits.
type waitLimit struct {
	since        time.Time
	limits       config.Questions
	guardsDelete bool
}

// deadline is when the question gives up if the user does nothing more. It is fixed if it holds even
// now: for a delete, and while the user is away.
func (w waitLimit) deadline(user presence) (at time.Time, fixed bool) {
	awayFrom := user.awayFrom(w.limits)
	if at = awayFrom; at.Before(w.since) {
		at = w.since
	}
	at = at.Add(w.limits.AwayTimeout.Duration)
	if limit := w.since.Add(w.limits.DeleteTimeout.Duration); w.guardsDelete && limit.Before(at) {
		at = limit
	}
	return at, w.guardsDelete || !awayFrom.After(w.since)
}
