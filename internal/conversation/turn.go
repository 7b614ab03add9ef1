package conversation

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/store"
)

// Turn is a conversation's one place for a model's turn.
type Turn struct {
	ID string
	// Done is closed when the turn's last event has been stored. Err is set before, to a failure of the log.
	Done chan struct{}
	Err  error
	// Interrupt ends it early.
	Interrupt context.CancelFunc

	ctx context.Context
	// ready is closed once agent and mode are set.
	ready   chan struct{}
	agent   *agent.Agent
	mode    rules.Mode
	release func()
}

// Running returns the model's turn that runs in a conversation, or nil.
func (m *Manager) Running(conversationID string) *Turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.live[conversationID]; c != nil {
		return c.turn
	}
	return nil
}

// RunningTurns counts the turns of models.
func (m *Manager) RunningTurns() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.live {
		if c.turn != nil {
			count++
		}
	}
	return count
}

var errTurnRuns = precondition(errors.New("a turn is running in this conversation; steer it with ,! or watch it with efr resume, or start another conversation with efr new"))

// claim takes the conversation's place for a turn. The caller gives it back with its release.
func (m *Manager) claim(c *conversation, turnID string) (*Turn, error) {
	idle, err := m.busy()
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.turn != nil {
		idle()
		return nil, errTurnRuns
	}
	turn := &Turn{ID: turnID, ready: make(chan struct{}), Done: make(chan struct{})}
	turn.ctx, turn.Interrupt = context.WithCancel(m.life)
	turn.release = func() {
		turn.Interrupt()
		m.mu.Lock()
		c.turn = nil
		m.mu.Unlock()
		close(turn.Done)
		m.tellOfJobs(c)
		idle()
	}
	c.turn = turn
	return turn, nil
}

// Start starts a model's turn, which then runs apart from whoever asked for it.
func (m *Manager) Start(o Opening) (*Turn, error) {
	c := m.conversation(o.Conversation)
	running, err := m.claim(c, store.NewID())
	if err != nil {
		return nil, err
	}
	start, err := m.plan(c, running.ID, o)
	if err != nil {
		running.release()
		return nil, err
	}
	endpoint, err := m.Models(start.Setup.Config, o.from.Env).Resolve("", o.chosen.GetModel())
	if err != nil {
		running.release()
		return nil, precondition(err)
	}
	start.Number, start.Started.Provider, start.Started.Settings.Model = m.gate.Log.NextTurn(), endpoint.Provider, endpoint.Name
	go func() {
		turn := m.gate.Begin(start)
		// A summary is asked for with the tools too, since the provider's cache starts with them.
		available, problems := m.toolsOf(running.ctx, turn)
		start.Started.Notes = append(start.Started.Notes, problems...)
		a := agent.New(turn, endpoint, available)
		run := a.Start
		if o.compacts {
			run = func(ctx context.Context) error { return a.Compact(ctx, o.focus) }
		}
		running.drive(a, start.Started, run)
	}()
	return running, nil
}

// drive runs the turn's agent, and then gives the conversation's place back.
func (t *Turn) drive(a *agent.Agent, started *efrv1.TurnStarted, run func(context.Context) error) {
	defer t.release()
	t.agent, t.mode = a, approval.ModeOf(started.Settings.GetMode())
	close(t.ready)
	t.Err = run(t.ctx)
	if t.Err != nil {
		slog.Error("record a turn", "turn", t.ID, "error", t.Err)
	}
}

// Steer gives the user's words to the turn that runs in a conversation.
func (m *Manager) Steer(ctx context.Context, conversationID, text string, fromPhone bool) error {
	noTurn := precondition(errors.New("no turn is running; send it as a prompt"))
	turn := m.Running(conversationID)
	if turn == nil {
		return noTurn
	}
	select {
	case <-turn.ready:
	case <-turn.Done:
		return noTurn
	}
	if fromPhone && !rules.PhoneMaySay(turn.mode) {
		return status.Errorf(codes.PermissionDenied, "a phone cannot steer a turn that runs as %s; interrupt it, or send a prompt when it has ended", turn.mode)
	}
	m.gate.Desk.Touch()
	if err := turn.agent.Steer(ctx, text); err != nil {
		return precondition(err)
	}
	return nil
}

// jobEnded has the model of a conversation told, as soon as no turn runs there.
func (m *Manager) jobEnded(job shell.Job) {
	c := m.conversation(job.Conversation)
	m.mu.Lock()
	c.ended = append(c.ended, job)
	m.mu.Unlock()
	m.tellOfJobs(c)
}

func (m *Manager) tellOfJobs(c *conversation) {
	m.mu.Lock()
	jobs := c.ended
	if c.turn != nil || len(jobs) == 0 {
		m.mu.Unlock()
		return
	}
	c.ended = nil
	m.mu.Unlock()
	jobs = slices.DeleteFunc(jobs, func(job shell.Job) bool {
		now, _ := m.shells.Jobs().Get(job.ID) // one that is forgotten has not been heard of
		return now.EndHeard
	})
	if len(jobs) == 0 {
		return
	}
	o, err := m.remembered(c, efrv1.Origin_ORIGIN_JOB)
	for _, job := range jobs {
		// The notice holds no output: the model reads that with a call, where guardrails see it.
		o.prompt = strings.TrimSpace(o.prompt + "\n[efr] " + job.String() + ". The jobs tool has its output.")
		o.forPhone = o.forPhone || job.ForPhone
	}
	if err == nil {
		_, err = m.Start(o)
	}
	if errors.Is(err, errTurnRuns) {
		for _, job := range jobs {
			m.jobEnded(job)
		}
	} else if err != nil {
		slog.Info("a job's end starts no turn", "conversation", c.ID, "reason", err)
	}
}
