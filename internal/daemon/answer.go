package daemon

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/store"
)

func (s turnService) Answer(ctx context.Context, req *efrv1.AnswerRequest) (*efrv1.AnswerResponse, error) {
	if efrv1.Name(req.Answer) == "" || req.Answer == efrv1.Answer_ANSWER_DEFER {
		return nil, status.Error(codes.InvalidArgument, "the answer must be no, yes, conversation, always or edit")
	}
	answered := &efrv1.Answered{QuestionId: req.QuestionId, Answer: req.Answer, By: efrv1.Answerer_ANSWERER_USER, Reason: req.Reason, Input: req.Input}
	from, approvals := callerOf(req.Caller), req.Approvals
	if peerOf(ctx) == phone {
		answered.By, from, approvals = efrv1.Answerer_ANSWERER_PHONE, caller{}, efrv1.Approvals_APPROVALS_WAIT
	} else if req.Relayed {
		answered.By = efrv1.Answerer_ANSWERER_AGENT
	}

	s.answering.Lock()
	defer s.answering.Unlock()
	asked, err := s.log.Question(req.QuestionId)
	if err != nil {
		return nil, err
	}
	var resumed *resumption
	if asked != nil && !s.gate.Desk.Waits(req.QuestionId) {
		// All that can fail comes before the answer is spent.
		if resumed, err = s.prepareResume(asked, from, approvals); err != nil {
			return nil, err
		}
	}
	event, _, err := s.gate.Desk.Answer(answered)
	if err != nil {
		if resumed != nil {
			resumed.running.release()
		}
		return nil, answerError(err)
	}
	s.gate.Desk.SetAway(false)
	if resumed != nil {
		go s.resume(resumed, event)
	}
	return &efrv1.AnswerResponse{Conversation: event.Conversation, Seq: event.Seq, Resumed: resumed != nil}, nil
}

func answerError(err error) error {
	switch {
	case errors.Is(err, gate.ErrNoQuestion):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, gate.ErrLocalOnly), errors.Is(err, gate.ErrYesOrNo):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, gate.ErrBadEdit):
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return err
}

// resumption is a paused turn that is ready to go on.
type resumption struct {
	running  *runningTurn
	start    gate.Start
	endpoint model.Endpoint
	events   []*efrv1.Event
}

// prepareResume returns nil for a question that no turn can go on from.
func (d *Daemon) prepareResume(asked *efrv1.Event, from caller, approvals efrv1.Approvals) (*resumption, error) {
	first, err := d.log.OpenTurn(asked.TurnId)
	if err != nil || first == nil || !store.HasModel(first.GetTurnStarted().GetOrigin()) || asked.GetQuestion().Host != "" {
		return nil, err
	}
	setup, err := d.setup()
	if err != nil {
		return nil, err
	}
	if pausing := d.running(asked.Conversation); pausing != nil && pausing.id == asked.TurnId {
		// Either it is on its way out, or a time-out has just answered and it goes on.
		if still, err := d.log.Question(asked.GetQuestion().Id); err != nil || still == nil {
			return nil, err
		}
		<-pausing.done
	}
	c := d.conversation(asked.Conversation)
	env, started := d.envOf(c, from.env), proto.CloneOf(first.GetTurnStarted())
	started.Settings.Mode, _ = d.grantMode(setup.Config, started.Settings.GetMode(), started.Origin, started.Project)
	r := &resumption{start: gate.Start{
		ID: first.TurnId, Number: first.Turn, Conversation: c.Conversation, Started: started, Env: env, Approvals: approvals, Setup: setup,
	}}
	models := d.models(setup.Config, env)
	if r.endpoint, err = models.Resolve(started.Provider, started.Settings.Model); err != nil {
		if r.endpoint, err = models.Resolve("", ""); err != nil {
			return nil, precondition(err)
		}
	}
	started.Provider, started.Settings.Model = r.endpoint.Provider, r.endpoint.Name
	if r.events, err = d.log.Turn(first); err != nil {
		return nil, err
	}
	if r.running, err = d.claim(c, first.TurnId); err != nil {
		return nil, err
	}
	if c.Shell.Dir() == "" { // the daemon has restarted since
		if err := c.Shell.Follow(started.Dir, model.WithoutKeys(setup.Config, env)); err != nil {
			r.running.release()
			return nil, err
		}
	}
	c.Shell.Chdir(asked.GetQuestion().Dir)
	return r, nil
}

func (d *Daemon) resume(r *resumption, answer *efrv1.Event) {
	turn := d.gate.Begin(r.start)
	available, problems := d.toolsOf(r.running.ctx, turn)
	for _, problem := range problems {
		turn.Stage(turn.Main, gate.Notice(problem, true))
	}
	a := agent.New(turn, r.endpoint, available)
	r.running.drive(a, r.start.Started, func(ctx context.Context) error { return a.Resume(ctx, append(r.events, answer)) })
}

func (s turnService) TypePassword(_ context.Context, req *efrv1.TypePasswordRequest) (*efrv1.TypePasswordResponse, error) {
	if !s.gate.Desk.TypePassword(req.CallId, req.Text) {
		return nil, status.Error(codes.NotFound, "that call no longer waits for a password")
	}
	return &efrv1.TypePasswordResponse{}, nil
}
