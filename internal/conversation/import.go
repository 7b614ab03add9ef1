package conversation

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

// Import takes the turns of an export that this machine lacks.
func (m *Manager) Import(ctx context.Context, from Caller, export store.Export) (*efrv1.ImportResponse, error) {
	setup, err := m.Setup()
	if err != nil {
		return nil, err
	}
	terminal, err := m.gate.Log.Terminal(from.Terminal)
	if err != nil {
		return nil, err
	}
	m.answering.Lock() // two imports of one file must not both find it new
	defer m.answering.Unlock()
	turns, err := m.newTurns(export.Events)
	if err != nil {
		return nil, err
	}
	out := &efrv1.ImportResponse{Conversation: export.Events[0].Conversation}
	var events []*efrv1.Event
	numbers, err := m.localNumbers(export.Events)
	if err != nil {
		return nil, err
	}
	for _, turn := range turns {
		if rewound := turn[0].GetRewound(); rewound != nil {
			rewound.BeforeTurn = numbers[rewound.BeforeTurn]
		} else {
			turn = append(turn, conclusion(turn, "the turn had not ended when it was exported")...)
		}
		if asked := pendingQuestion(turn); asked != nil {
			if err := m.adopt(ctx, turn, asked, setup, from, overlay(configured(setup.Config), chosenBy(terminal))); err != nil {
				return nil, err
			}
			if out.Question == nil || asked.GetQuestion().Id == export.Question {
				out.Question = asked
			}
		}
		number := m.gate.Log.NextTurn()
		numbers[turn[0].Turn] = number
		for _, event := range turn {
			event.Turn = number
		}
		events = append(events, turn...)
	}
	return out, m.gate.Log.Append(events...)
}

// localNumbers maps the numbers that an export has for the turns that this machine has to those that they have here.
func (m *Manager) localNumbers(events []*efrv1.Event) (map[uint64]uint64, error) {
	byID := map[string]uint64{}
	for event, err := range m.gate.Log.After(events[0].Conversation, 0) {
		if err != nil {
			return nil, err
		}
		byID[event.TurnId] = event.Turn
	}
	numbers := map[uint64]uint64{}
	for _, event := range events {
		if event.GetTurnStarted() != nil || event.GetRewound() != nil {
			numbers[event.Turn] = byID[event.TurnId]
		}
	}
	return numbers, nil
}

// newTurns groups events by turn, a rewind being one, and leaves out the turns that this machine has: a question that was
// answered here cannot be brought back for a second yes.
func (m *Manager) newTurns(events []*efrv1.Event) (turns [][]*efrv1.Event, err error) {
	known := map[string]bool{}
	for event, err := range m.gate.Log.After(events[0].Conversation, 0) {
		if err != nil {
			return nil, err
		}
		known[event.TurnId] = true
	}
	place := map[string]int{}
	for _, event := range events {
		open, err := m.gate.Log.OpenTurn(event.TurnId)
		waiting, waitingErr := m.gate.Log.Question(event.GetQuestion().GetId())
		if err := errors.Join(err, waitingErr); err != nil {
			return nil, err
		}
		i, started := place[event.TurnId]
		switch {
		case known[event.TurnId]:
		case open != nil, waiting != nil, event.GetQuestion() != nil && event.GetQuestion().Id == "":
			return nil, precondition(errors.New("the export is damaged: it uses the id of a turn or a question of this machine"))
		case started:
			turns[i] = append(turns[i], event)
		case (event.GetTurnStarted().GetSettings() != nil || event.GetRewound() != nil) && store.ValidID(event.TurnId):
			place[event.TurnId], turns = len(turns), append(turns, []*efrv1.Event{event})
		case event.GetUndone() != nil && len(turns) > 0:
			turns[len(turns)-1] = append(turns[len(turns)-1], event)
		}
	}
	if len(turns) == 0 {
		return nil, status.Error(codes.AlreadyExists, "every turn of this export is here already; efr approvals list shows the questions that wait")
	}
	return turns, nil
}

func pendingQuestion(turn []*efrv1.Event) *efrv1.Event {
	for _, asked := range turn {
		if id := asked.GetQuestion().GetId(); id != "" && !slices.ContainsFunc(turn, func(e *efrv1.Event) bool { return e.GetAnswered().GetQuestionId() == id }) {
			return asked
		}
	}
	return nil
}

// adopt moves a paused turn to the caller's directory and under this machine's settings, where those
// are stricter, and puts its question anew. What the user then sees is what this machine would run.
func (m *Manager) adopt(ctx context.Context, turn []*efrv1.Event, asked *efrv1.Event, setup gate.Setup, from Caller, local *efrv1.Settings) error {
	call := asked.GetQuestion().Call
	if call == nil {
		return precondition(errors.New("the export is damaged: its question has no call"))
	}
	started := turn[0].GetTurnStarted()
	started.Dir, started.Project = from.Dir, gate.ProjectOf(setup.Projects, from.Dir)
	settings := started.Settings
	settings.Mode, _ = m.grantMode(setup.Config, started, min(settings.Mode, local.Mode))
	settings.Profile = min(settings.Profile, local.Profile)
	started.Chosen = nil

	here := m.preview(setup, from, settings)
	request := gate.Request{Call: call, Tool: m.toolNamed(ctx, here, call.Tool)}
	asked.Kind = &efrv1.Event_Question{Question: here.Reask(ctx, request, asked.GetQuestion().Id)}
	return nil
}
