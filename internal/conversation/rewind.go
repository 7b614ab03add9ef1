package conversation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/store"
)

// Rewind is the part of a conversation that a rewind drops.
type Rewind struct {
	// Point is the event to before which it goes: the start of a turn, or an earlier rewind.
	Point *efrv1.Event
	// Turns are the starts of the turns from there on, the oldest first.
	Turns []*efrv1.Event
	// Jobs are those that they started and that still run.
	Jobs []shell.Job
}

// RewindPoints yields the starts of a conversation's turns and its rewinds, the latest first, as far as no
// rewind has dropped them.
func (m *Manager) RewindPoints(id string) store.Events {
	return func(yield func(*efrv1.Event, error) bool) {
		for event, err := range store.WithoutRewound(m.gate.Log.Back(id)) {
			isPoint := event.GetTurnStarted() != nil || event.GetRewound() != nil
			if (isPoint || err != nil) && !yield(event, err) {
				return
			}
		}
	}
}

// IsUsersTurn reports whether an event starts a turn for something that the user sent, which the notice of a
// job and a compaction are not.
func IsUsersTurn(event *efrv1.Event) bool {
	return event.GetTurnStarted().GetPrompt() != "" && event.GetTurnStarted().Origin != efrv1.Origin_ORIGIN_JOB
}

// FindRewind works out a rewind to before a turn. Turn 0 stands for the user's last or, with redo, for the last rewind.
func (m *Manager) FindRewind(id string, turn uint64, redo bool) (r Rewind, err error) {
	for event, err := range m.RewindPoints(id) {
		if err != nil {
			return r, err
		}
		if event.GetTurnStarted() != nil {
			r.Turns = append(r.Turns, event)
		}
		isLast := IsUsersTurn(event)
		if redo {
			isLast = event.GetRewound() != nil && !event.GetRewound().Redo
		}
		if event.Turn == turn || (turn == 0 && isLast) {
			r.Point = event
			break
		}
	}
	switch {
	case r.Point == nil && turn != 0:
		return r, precondition(fmt.Errorf("turn %d is no turn of this conversation, or a rewind has dropped it; efr rewind --list shows the turns", turn))
	case r.Point == nil && redo:
		return r, precondition(errors.New("nothing to redo: this conversation has no rewind to take back"))
	case r.Point == nil:
		return r, precondition(errors.New("nothing to rewind: this conversation has no turn"))
	}
	slices.Reverse(r.Turns)
	r.Jobs = slices.DeleteFunc(m.shells.Jobs().List(), func(job shell.Job) bool { return !job.Ended.IsZero() || !r.drops(job) })
	return r, m.checkEnded(r)
}

func (r Rewind) drops(job shell.Job) bool {
	return job.Conversation == r.Point.Conversation && job.Started.After(r.Point.Time.AsTime())
}

// checkEnded refuses to drop a turn that may yet go on.
func (m *Manager) checkEnded(r Rewind) error {
	for _, started := range r.Turns {
		if open, err := m.gate.Log.OpenTurn(started.TurnId); err != nil {
			return err
		} else if open != nil {
			return precondition(fmt.Errorf("turn %d has not ended; wait for it or interrupt it with Ctrl+C in its terminal, and if it is paused, answer it in efr approvals", started.Turn))
		}
	}
	return nil
}

// CarryOut drops the turns of a rewind. It stops their jobs and calls revert, which takes the files back under
// the rewind's number and returns what the model must be told, if anything. If that fails, the turns stay.
func (m *Manager) CarryOut(r Rewind, number uint64, revert func() (note string, err error)) error {
	id := r.Point.Conversation
	c := m.conversation(id)
	place, err := m.claim(c, store.NewID())
	if err != nil {
		return err
	}
	defer place.release()
	if err := m.stopJobs(r); err != nil {
		return err
	}
	note, err := revert()
	if err != nil {
		return err
	}
	rewound := &efrv1.Rewound{BeforeTurn: r.Point.Turn, Redo: r.Point.GetRewound() != nil}
	events := []*efrv1.Event{{Conversation: id, TurnId: place.ID, Turn: number, Kind: &efrv1.Event_Rewound{Rewound: rewound}}}
	if note != "" {
		told := &efrv1.Undone{Turn: r.Point.Turn, Summary: note}
		events = append(events, &efrv1.Event{Conversation: id, TurnId: place.ID, Turn: number, Kind: &efrv1.Event_Undone{Undone: told}})
	}
	if err := m.gate.Log.Append(events...); err != nil {
		return fmt.Errorf("the files are as you asked, but the log cannot record the rewind, so the model still knows those turns: %w", err)
	}
	c.Rewind(r.Point.Time.AsTime())
	m.mu.Lock()
	defer m.mu.Unlock()
	c.ended = slices.DeleteFunc(c.ended, r.drops)
	return nil
}

// stopJobs notes in the last dropped turn that the jobs have gone. The model reads that only if the rewind fails or
// is taken back.
func (m *Manager) stopJobs(r Rewind) error {
	if len(r.Jobs) == 0 {
		return nil
	}
	var ids []string
	for _, job := range r.Jobs {
		_, _ = m.shells.Jobs().Stop(job.ID) // one that is forgotten has ended
		ids = append(ids, fmt.Sprint("job ", job.ID))
	}
	turn := r.Point.Turn
	if len(r.Turns) > 0 {
		turn = r.Turns[len(r.Turns)-1].Turn
	}
	told := &efrv1.Undone{Turn: turn, Summary: "The user has stopped " + strings.Join(ids, ", ") + "."}
	return m.gate.Log.Append(&efrv1.Event{Conversation: r.Point.Conversation, Turn: turn, Kind: &efrv1.Event_Undone{Undone: told}})
}
