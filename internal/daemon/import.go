package daemon

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

type importStream = grpc.ClientStreamingServer[efrv1.ImportRequest, efrv1.ImportResponse]

func (s approvalService) Import(stream importStream) error {
	from, export, err := receiveExport(stream)
	if err != nil {
		return err
	}
	setup, err := s.setup()
	if err != nil {
		return err
	}
	terminal, err := s.log.Terminal(from.terminal)
	if err != nil {
		return err
	}
	s.answering.Lock() // two imports of one file must not both find it new
	defer s.answering.Unlock()
	turns, err := s.newTurns(export.Events)
	if err != nil {
		return err
	}

	out := &efrv1.ImportResponse{Conversation: export.Events[0].Conversation}
	var events []*efrv1.Event
	for _, turn := range turns {
		turn = append(turn, conclusion(turn, "the turn had not ended when it was exported")...)
		if asked := pendingQuestion(turn); asked != nil {
			if err := s.adopt(stream.Context(), turn, asked, setup, from, overlay(configured(setup.Config), chosenBy(terminal))); err != nil {
				return err
			}
			if out.Question == nil || asked.GetQuestion().Id == export.Question {
				out.Question = asked
			}
		}
		number := s.log.NextTurn()
		for _, event := range turn {
			event.Turn = number
		}
		events = append(events, turn...)
	}
	if err := s.log.Append(events...); err != nil {
		return err
	}
	return stream.SendAndClose(out)
}

func receiveExport(stream importStream) (from caller, export store.Export, err error) {
	var data []byte
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return from, export, err
		}
		if part.Caller != nil {
			from = callerOf(part.Caller)
		}
		if data = append(data, part.Data...); len(data) > store.MaxExport {
			return from, export, status.Errorf(codes.FailedPrecondition, "the export is larger than %d MiB, which is the most that efr reads", store.MaxExport>>20)
		}
	}
	if export, err = store.ReadExport(data); err != nil {
		err = precondition(err)
	}
	return from, export, err
}

// newTurns groups events by turn, and leaves out the turns that this machine has: a question that was
// answered here cannot be brought back for a second yes.
func (d *Daemon) newTurns(events []*efrv1.Event) (turns [][]*efrv1.Event, err error) {
	known := map[string]bool{}
	for event, err := range d.log.After(events[0].Conversation, 0) {
		if err != nil {
			return nil, err
		}
		known[event.TurnId] = true
	}
	place := map[string]int{}
	for _, event := range events {
		open, err := d.log.OpenTurn(event.TurnId)
		waiting, waitingErr := d.log.Question(event.GetQuestion().GetId())
		if err := errors.Join(err, waitingErr); err != nil {
			return nil, err
		}
		i, started := place[event.TurnId]
		switch {
		case known[event.TurnId]:
		case open != nil || waiting != nil || event.GetQuestion() != nil && event.GetQuestion().Id == "":
			return nil, precondition(errors.New("the export is damaged: it uses the id of a turn or a question of this machine"))
		case started:
			turns[i] = append(turns[i], event)
		case event.GetTurnStarted().GetSettings() != nil && store.ValidID(event.TurnId):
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
func (d *Daemon) adopt(ctx context.Context, turn []*efrv1.Event, asked *efrv1.Event, setup gate.Setup, from caller, local *efrv1.Settings) error {
	call := asked.GetQuestion().Call
	if call == nil {
		return precondition(errors.New("the export is damaged: its question has no call"))
	}
	started := turn[0].GetTurnStarted()
	started.Dir, started.Project = from.dir, setup.Projects.Containing(from.dir)
	settings := started.Settings
	settings.Mode, _ = d.grantMode(setup.Config, min(settings.Mode, local.Mode), started.Origin, started.Project)
	settings.Profile = min(settings.Profile, local.Profile)
	started.Chosen = nil

	here := d.imagine(setup, from, settings)
	request := gate.Request{Call: call, Tool: d.toolNamed(ctx, here, call.Tool)}
	asked.Kind = &efrv1.Event_Question{Question: here.Reask(ctx, request, asked.GetQuestion().Id)}
	return nil
}
