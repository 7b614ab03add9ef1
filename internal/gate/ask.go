package gate

import (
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

// askUser stores a question and waits for its answer.
func (c *passage) askUser(ctx context.Context, question *efrv1.Question, guardsDelete bool) (*efrv1.Answered, error) {
	t := c.turn
	nobody := func(by efrv1.Answerer, reason string) *efrv1.Answered {
		return &efrv1.Answered{CallId: c.Call.Id, Host: question.Host, Answer: efrv1.Answer_ANSWER_NO, By: by, Reason: reason}
	}
	// A running call cannot be put aside, and nor can a turn that only its client could go on with.
	durable := question.Host == "" && t.hasModel()
	pause := t.Approvals == efrv1.Approvals_APPROVALS_PAUSE && durable
	if !pause && t.Approvals != efrv1.Approvals_APPROVALS_WAIT || ctx.Err() != nil {
		answered := nobody(efrv1.Answerer_ANSWERER_NOBODY, "it needs a yes, and there is no terminal to ask")
		c.stage(answeredEvent(answered))
		return answered, nil
	}

	asked := &efrv1.Event{Kind: &efrv1.Event_Question{Question: question}}
	paused := &efrv1.Event{Kind: &efrv1.Event_TurnPaused{TurnPaused: &efrv1.TurnPaused{QuestionId: question.Id}}}
	if pause {
		return nil, errors.Join(ErrPaused, t.Commit(c.Actor, asked, paused))
	}

	clock := patience{since: time.Now(), limits: c.setup.Config.Questions, guardsDelete: guardsDelete}
	if deadline, fixed := clock.deadline(t.Desk.presence()); fixed {
		question.Deadline = timestamppb.New(deadline)
	}
	answers := t.Desk.expect(question.Id)
	defer t.Desk.forget(question.Id)
	if err := t.Commit(c.Actor, asked); err != nil {
		return nil, err
	}
	for {
		presence := t.Desk.presence()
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
			if durable && errors.Is(context.Cause(ctx), ErrStopping) && t.Desk.forget(question.Id) {
				return nil, errors.Join(ErrPaused, t.Commit(c.Actor, paused))
			}
			instead = nobody(efrv1.Answerer_ANSWERER_NOBODY, "the question was withdrawn")
		}
		// Another answer may have won just now; either way one arrives.
		instead.QuestionId = question.Id
		if _, _, err := t.Desk.Answer(instead); err != nil && !errors.Is(err, ErrNoQuestion) {
			return nil, err
		}
		return <-answers, nil
	}
}

// patience is how long one question waits.
type patience struct {
	since        time.Time
	limits       config.Questions
	guardsDelete bool
}

// deadline is when the question gives up if the user does nothing more. It is fixed if it holds even
// now: for a delete, and while the user is away.
func (p patience) deadline(user presence) (at time.Time, fixed bool) {
	awayFrom := user.awayFrom(p.limits)
	if at = awayFrom; at.Before(p.since) {
		at = p.since
	}
	at = at.Add(p.limits.AwayTimeout.Duration)
	if limit := p.since.Add(p.limits.DeleteTimeout.Duration); p.guardsDelete && limit.Before(at) {
		at = limit
	}
	return at, p.guardsDelete || !awayFrom.After(p.since)
}
