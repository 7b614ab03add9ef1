package conversation

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
)

// Answer answers a question, and has a turn that was paused at it go on with some approvals.
func (m *Manager) Answer(answered *efrv1.Answered, from Caller, approvals efrv1.Approvals) (*efrv1.AnswerResponse, error) {
	m.answering.Lock()
	defer m.answering.Unlock()
	asked, err := m.gate.Log.Question(answered.QuestionId)
	if err != nil {
		return nil, err
	}
	var resumed *resumption
	if asked != nil && !m.gate.Desk.Waits(answered.QuestionId) {
		// All that can fail comes before the answer is spent.
		if resumed, err = m.prepareResume(asked, from, approvals); err != nil {
			return nil, err
		}
	}
	event, _, err := m.gate.Desk.Answer(answered)
	if err != nil {
		if resumed != nil {
			resumed.running.release()
		}
		return nil, answerError(err)
	}
	m.gate.Desk.SetAway(false)
	if resumed != nil {
		go m.resume(resumed, event)
	}
	return &efrv1.AnswerResponse{Conversation: event.Conversation, Seq: event.Seq, Resumed: resumed != nil}, nil
}

func answerError(err error) error {
	switch {
	case errors.Is(err, approval.ErrNoQuestion):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, rules.ErrLocalOnly), errors.Is(err, rules.ErrYesOrNo), errors.Is(err, rules.ErrNoWords):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, approval.ErrBadEdit):
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return err
}

// resumption is a paused turn that is ready to go on.
type resumption struct {
	running  *Turn
	start    gate.Start
	endpoint model.Endpoint
	events   []*efrv1.Event
}

// prepareResume returns nil for a question that no turn can go on from.
func (m *Manager) prepareResume(asked *efrv1.Event, from Caller, approvals efrv1.Approvals) (*resumption, error) {
	first, err := m.gate.Log.OpenTurn(asked.TurnId)
	if err != nil || first == nil || !store.HasModel(first.GetTurnStarted().GetOrigin()) || asked.GetQuestion().Host != "" {
		return nil, err
	}
	setup, err := m.Setup()
	if err != nil {
		return nil, err
	}
	if pausing := m.Running(asked.Conversation); pausing != nil && pausing.ID == asked.TurnId {
		// Either it is on its way out, or a time-out has just answered and it goes on.
		if still, err := m.gate.Log.Question(asked.GetQuestion().Id); err != nil || still == nil {
			return nil, err
		}
		<-pausing.Done
	}
	c := m.conversation(asked.Conversation)
	from = m.terminalOf(c, from)
	env, started := from.Env, proto.CloneOf(first.GetTurnStarted())
	started.Settings.Mode, _ = m.grantMode(setup.Config, started, started.Settings.GetMode())
	r := &resumption{start: gate.Start{
		ID: first.TurnId, Number: first.Turn, Conversation: c.Conversation, Started: started, Env: env, Umask: from.Umask, Approvals: approvals, Setup: setup,
	}}
	models := m.Models(setup.Config, env)
	if r.endpoint, err = models.Resolve(started.Provider, started.Settings.Model); err != nil {
		if r.endpoint, err = models.Resolve("", ""); err != nil {
			return nil, precondition(err)
		}
	}
	started.Provider, started.Settings.Model = r.endpoint.Provider, r.endpoint.Name
	if r.events, err = m.gate.Log.Turn(first); err != nil {
		return nil, err
	}
	if r.running, err = m.claim(c, first.TurnId); err != nil {
		return nil, err
	}
	if c.Shell.Dir() == "" { // the daemon has restarted since
		if err := c.Shell.Follow(started.Dir, model.WithoutKeys(setup.Config, env)); err != nil {
			r.running.release()
			return nil, err
		}
	}
	if asked.Delegate == "" { // a delegate moves its own copy of the shell
		c.Shell.Chdir(asked.GetQuestion().Dir)
	}
	return r, nil
}

func (m *Manager) resume(r *resumption, answer *efrv1.Event) {
	turn := m.gate.Begin(r.start)
	available, problems := m.toolsOf(r.running.ctx, turn)
	for _, problem := range problems {
		turn.Stage(turn.Main, gate.Notice(problem, true))
	}
	a := agent.New(turn, r.endpoint, available)
	r.running.drive(a, r.start.Started, func(ctx context.Context) error { return a.Resume(ctx, append(r.events, answer)) })
}
