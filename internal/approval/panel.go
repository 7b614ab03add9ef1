// Package approval gets the answer to a call that needs one: from a hook, the reviewer or the user, now or
// after a pause.
//
//	answered, err := panel.Answer(ctx, approval.Case{Question: question, Ruling: ruling, …})
//
// It decides nothing about a call. Every failure in here leaves the question to the user, or is a no.
package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"google.golang.org/protobuf/proto"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
)

// A Recorder writes to a turn's log for one of its agents.
type Recorder interface {
	// Stage puts an event in line for the next commit.
	Stage(event *efrv1.Event) *efrv1.Event
	// Commit stores the staged events and then the given ones.
	Commit(events ...*efrv1.Event) error
}

// Terms are what is fixed for the questions of one turn.
type Terms struct {
	Desk         *Desk
	Log          *store.Store
	Conversation string
	Approvals    efrv1.Approvals
	// HasModel says that the turn is a model's. Only such a one has a reviewer, and can be paused.
	HasModel bool
	// Reviewer connects to the reviewer's model.
	Reviewer func(*config.Config) (model.Model, error)
	// Hide takes secret values out of a text, as the log does.
	Hide func(string) string
	// Notify tells the user, away from the terminal, that they are needed.
	Notify func(line string)
}

// Panel is all who answer the questions of one turn. It is safe for concurrent use.
type Panel struct {
	Terms
	// floor is held while a question stands, so that they come one by one.
	floor chan struct{}

	mu         sync.Mutex
	paused     bool
	refusals   int // by the reviewer, in a row
	unanswered []string
	priors     map[string]*Prior // by call
}

// NewPanel returns the panel of a turn.
func NewPanel(terms Terms) *Panel {
	return &Panel{Terms: terms, floor: make(chan struct{}, 1), priors: map[string]*Prior{}}
}

// Case is one question, and who may answer it.
type Case struct {
	Question *efrv1.Question
	Ruling   rules.Ruling
	Config   *config.Config
	Project  string
	Recorder Recorder
	// Relayed says that another agent's own prompt stands in for efr's question.
	Relayed bool
	// Hook asks the user's permission_request hooks. It is nil if only the user may answer.
	Hook func(context.Context) (answer hooks.Answer, asked bool)
}

// Answer puts a question to those who may answer it, in turn: a hook, the reviewer, the user. An error
// is [ErrPaused] or a failure of the log.
func (p *Panel) Answer(ctx context.Context, c Case) (*efrv1.Answered, error) {
	if c.Hook == nil {
		return p.askUser(ctx, c)
	}
	if answer, asked := c.Hook(ctx); asked {
		if answered := HookAnswer(c.Question.Call.Id, answer); c.settledBy(answered) {
			return answered, nil
		}
	}
	if c.Ruling.Decision == rules.Review && c.Config.Reviewer.Enabled && p.HasModel {
		if answered := p.review(ctx, c); c.settledBy(answered) {
			return answered, nil
		}
	}
	return p.askUser(ctx, c)
}

// settledBy records the answer of a hook or the reviewer, and reports whether it is a yes or a no.
func (c Case) settledBy(answered *efrv1.Answered) bool {
	answered.Host = c.Question.Host
	c.Recorder.Stage(Event(answered))
	if answered.Answer != efrv1.Answer_ANSWER_DEFER {
		return true
	}
	if ruling := c.Question.Ruling; answered.Reason != "" {
		ruling.Reasons = append(slices.Clip(ruling.Reasons), fmt.Sprintf("the %s leaves it to you: %s", efrv1.Name(answered.By), answered.Reason))
	}
	return false
}

// Event is the event of an answer.
func Event(answered *efrv1.Answered) *efrv1.Event {
	return &efrv1.Event{Kind: &efrv1.Event_Answered{Answered: answered}}
}

// HookAnswer is a hook's answer as the log holds it.
func HookAnswer(callID string, answer hooks.Answer) *efrv1.Answered {
	return &efrv1.Answered{CallId: callID, By: efrv1.Answerer_ANSWERER_HOOK, Answer: answerOf(answer.Decision), Reason: answer.Reason}
}

func answerOf(decision rules.Decision) efrv1.Answer {
	switch decision {
	case rules.Allow:
		return efrv1.Answer_ANSWER_YES
	case rules.Deny:
		return efrv1.Answer_ANSWER_NO
	default:
		return efrv1.Answer_ANSWER_DEFER
	}
}

// IsYes reports whether an answer lets its call run.
func IsYes(answer efrv1.Answer) bool {
	return slices.Contains([]efrv1.Answer{
		efrv1.Answer_ANSWER_YES, efrv1.Answer_ANSWER_CONVERSATION, efrv1.Answer_ANSWER_ALWAYS, efrv1.Answer_ANSWER_REGISTER,
	}, answer)
}

// Refusal tells the model why there was no yes.
func (p *Panel) Refusal(question *efrv1.Question, answered *efrv1.Answered) string {
	because := func(text string) string {
		if answered.Reason == "" {
			return text
		}
		return text + ": " + answered.Reason
	}
	switch answered.By {
	case efrv1.Answerer_ANSWERER_REVIEWER:
		return because("not approved: the reviewer refused") + "\nDo not work around this. If the task needs it, tell the user why; after their next message it is put to them."
	case efrv1.Answerer_ANSWERER_HOOK:
		return because("not approved: a hook of the user's denied it")
	case efrv1.Answerer_ANSWERER_TIMEOUT:
		p.noteUnanswered(question)
		return because("not approved: the user did not answer in time, so the call did not run") + ". Name it in your answer: " + question.Summary
	case efrv1.Answerer_ANSWERER_NOBODY:
		return fmt.Sprintf("%s (%s)", because("not approved"), strings.Join(question.Ruling.Reasons, "; "))
	default:
		return because("not approved: the user said no")
	}
}

func (p *Panel) noteUnanswered(question *efrv1.Question) {
	p.mu.Lock()
	defer p.mu.Unlock()
	what := question.Summary
	if question.Host != "" {
		what = "a connection to " + question.Host
	}
	p.unanswered = append(p.unanswered, fmt.Sprintf("%.120s", what))
}

// Unanswered names what did not run because nobody answered in time.
func (p *Panel) Unanswered() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.unanswered)
}

// Shown is a question as the log would keep it.
func (p *Panel) Shown(question *efrv1.Question) *efrv1.Question {
	question = proto.CloneOf(question)
	efrv1.Scrub(question, p.Hide)
	return question
}
