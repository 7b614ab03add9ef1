package approval

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
)

// The errors of [Desk.Answer], beside those of [rules.RemoteAnswer.Refusal].
var (
	ErrNoQuestion = errors.New("no such question waits; it may have been answered already (efr approvals list shows those that wait)")
	ErrBadEdit    = errors.New("an edit needs the call's new input as a JSON object, and a call that has not started")
)

// Desk is where questions wait, and knows whether the user is there to answer them.
type Desk struct {
	log *store.Store

	mu        sync.Mutex
	waiting   map[string]chan *efrv1.Answered
	passwords map[string]chan []byte
	user      presence
}

// presence is what is known of the user. Its channel is closed when that changes.
type presence struct {
	lastInput time.Time
	away      bool
	changed   chan struct{}
}

func (p presence) awayFrom(limits config.Questions) time.Time {
	if p.away {
		return p.lastInput
	}
	return p.lastInput.Add(limits.AwayAfter.Duration)
}

// NewDesk returns the desk for the questions of a log.
func NewDesk(log *store.Store) *Desk {
	return &Desk{
		log: log, waiting: map[string]chan *efrv1.Answered{}, passwords: map[string]chan []byte{},
		user: presence{lastInput: time.Now(), changed: make(chan struct{})},
	}
}

// Answer records the first answer to a question and hands it to the call that waits. It returns the
// stored event, and whether no call waits: the turn is paused then, and the caller must resume it.
func (d *Desk) Answer(answered *efrv1.Answered) (event *efrv1.Event, paused bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	asked, err := d.log.Question(answered.QuestionId)
	if err != nil {
		return nil, false, err
	}
	if err := mayAnswer(asked.GetQuestion(), answered); err != nil {
		return nil, false, err
	}
	answered.CallId, answered.Host = asked.GetQuestion().Call.GetId(), asked.GetQuestion().Host
	event = Event(answered)
	event.Conversation, event.TurnId, event.Turn, event.Delegate = asked.Conversation, asked.TurnId, asked.Turn, asked.Delegate
	if err := d.log.Append(event); err != nil {
		return nil, false, err
	}
	call, waits := d.waiting[answered.QuestionId]
	if waits {
		delete(d.waiting, answered.QuestionId)
		call <- answered
	}
	return event, !waits, nil
}

func mayAnswer(question *efrv1.Question, answered *efrv1.Answered) error {
	fromPhone := answered.By == efrv1.Answerer_ANSWERER_PHONE
	var object map[string]json.RawMessage
	switch {
	case question == nil:
		return ErrNoQuestion
	case fromPhone, answered.By == efrv1.Answerer_ANSWERER_AGENT:
		return rules.RemoteAnswer{
			Mode: ModeOf(question.Ruling.GetMode()), LocalOnly: question.Ruling.GetLocalOnly(),
			YesOrNo:     answered.Answer == efrv1.Answer_ANSWER_YES || answered.Answer == efrv1.Answer_ANSWER_NO,
			PhonesWords: fromPhone && inOwnWords(question, answered),
		}.Refusal()
	case answered.Answer != efrv1.Answer_ANSWER_EDIT:
		return nil
	case question.Host != "", json.Unmarshal([]byte(answered.Input), &object) != nil, object == nil:
		return ErrBadEdit
	}
	return nil
}

// inOwnWords reports whether an answer holds a text other than one of the agent's options.
func inOwnWords(question *efrv1.Question, answered *efrv1.Answered) bool {
	return answered.Reason != "" && !slices.Contains(question.GetInquiry().GetOptions(), answered.Reason)
}

// Waits reports whether a running call waits for a question, as opposed to a paused turn.
func (d *Desk) Waits(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.waiting[id] != nil
}

func (d *Desk) expect(id string) <-chan *efrv1.Answered {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting[id] = make(chan *efrv1.Answered, 1)
	return d.waiting[id]
}

// forget stops waiting for a question, and reports whether it still had no answer.
func (d *Desk) forget(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, waits := d.waiting[id]
	delete(d.waiting, id)
	return waits
}

// SetAway notes an input of the user's: that they leave, or any other, which means that they are here.
func (d *Desk) SetAway(away bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.user.changed)
	d.user = presence{lastInput: time.Now(), away: away, changed: make(chan struct{})}
}

// Touch notes an input that does not take back an "away", such as a prompt left to run.
func (d *Desk) Touch() {
	if !d.presence().away {
		d.SetAway(false)
	}
}

// Away reports whether the user counts as away.
func (d *Desk) Away(limits config.Questions) bool {
	return !d.presence().awayFrom(limits).After(time.Now())
}

func (d *Desk) presence() presence {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.user
}

// TypePassword hands a password to the call that waits for one, and reports whether one does.
func (d *Desk) TypePassword(callID string, text []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	call, waits := d.passwords[callID]
	if waits {
		delete(d.passwords, callID)
		call <- text
	}
	return waits
}

// Password has the user prompted, and waits for [Desk.TypePassword].
func (d *Desk) Password(ctx context.Context, callID string, prompt func()) ([]byte, error) {
	typed := make(chan []byte, 1)
	d.mu.Lock()
	d.passwords[callID] = typed
	d.mu.Unlock()
	defer d.TypePassword(callID, nil)
	prompt()
	select {
	case text := <-typed:
		return text, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
