package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/snapshot/undo"
	"github.com/efr-dev/efr/internal/store"
)

// filesKeptNote is all that the model hears of a rewind, and only if files did not go back with it. It says
// nothing of the dropped turns.
const filesKeptNote = "Some files have changed since your last reply. Read a file again before you rely on what you saw of it."

// errRewindUnsettled stops a rewind whose files cannot all go back yet. Its plan says which.
var errRewindUnsettled = errors.New("the files cannot go back")

func (s undoService) ListTurns(_ context.Context, req *efrv1.ListTurnsRequest) (*efrv1.ListTurnsResponse, error) {
	id, err := s.daemon.conversations.Named(req.Caller, "")
	if err != nil {
		return nil, err
	}
	out := &efrv1.ListTurnsResponse{}
	for event, err := range s.daemon.conversations.RewindPoints(id) {
		if err != nil || len(out.Turns) == listedTurns {
			return out, err
		}
		if conversation.IsUsersTurn(event) {
			out.Turns = append(out.Turns, s.turnOf(event))
		}
	}
	return out, nil
}

// turnOf describes the turn that an event starts.
func (s undoService) turnOf(started *efrv1.Event) *efrv1.ChangedTurn {
	turn := &efrv1.ChangedTurn{}
	if brief, _ := s.daemon.snapshots.Brief(started.Turn); brief != nil && brief.Changed { // a rewind reports a journal that cannot be read
		turn = changedTurn(*brief)
	}
	const maxLabel = 200
	label := []rune(cmp.Or(started.GetTurnStarted().GetPrompt(), "(a summary of the conversation)"))
	turn.Turn, turn.Conversation, turn.Started, turn.Label = started.Turn, started.Conversation, started.Time, string(label[:min(len(label), maxLabel)])
	return turn
}

func (s undoService) Rewind(req *efrv1.RewindRequest, stream grpc.ServerStreamingServer[efrv1.RewindResponse]) error {
	ctx, d := stream.Context(), s.daemon
	done, err := d.busy()
	if err != nil {
		return err
	}
	defer done()
	d.conversations.SettleRelays()
	id, err := d.conversations.Named(req.Caller, "")
	if err != nil {
		return err
	}
	rewind, err := d.conversations.FindRewind(id, req.Turn, req.Redo)
	if err != nil {
		return err
	}
	if req.LastTurn != 0 && len(rewind.Turns) > 0 && rewind.Turns[len(rewind.Turns)-1].Turn != req.LastTurn {
		return precondition(errors.New("the conversation has gone on since the preview, so nothing was done; run the command again"))
	}
	out := s.describeRewind(rewind)
	plan, err := s.rewindFiles(ctx, req, rewind)
	if err != nil && !errors.Is(err, errRewindUnsettled) {
		return err
	}
	out.Done = req.Apply && err == nil
	if err := stream.Send(out); err != nil || plan == nil {
		return err
	}
	return sendPlan(plan, func(part *efrv1.UndoResponse) error { return stream.Send(&efrv1.RewindResponse{Files: part}) })
}

func (s undoService) describeRewind(rewind conversation.Rewind) *efrv1.RewindResponse {
	out := &efrv1.RewindResponse{BeforeTurn: rewind.Point.Turn, Redo: rewind.Point.GetRewound() != nil}
	if started := rewind.Point.GetTurnStarted(); conversation.IsUsersTurn(rewind.Point) && store.HasModel(started.Origin) {
		out.Prompt = started.Prompt
	}
	for _, started := range rewind.Turns {
		out.Turns = append(out.Turns, s.turnOf(started))
	}
	for _, job := range rewind.Jobs {
		out.Jobs = append(out.Jobs, job.String())
	}
	return out
}

// rewindFiles previews a rewind or carries it out. The plan is nil if the files are to stay.
func (s undoService) rewindFiles(ctx context.Context, req *efrv1.RewindRequest, rewind conversation.Rewind) (plan *undo.Plan, err error) {
	d := s.daemon
	action := undo.Action{Turn: rewind.Point.Turn, Rewind: rewind.Point.Conversation, Force: req.Force}
	choose := func() error {
		here, err := s.undoableHere(req.Caller)
		if err == nil {
			_, err = d.snapshots.Choose(ctx, here, action)
		}
		return err
	}
	switch {
	case !req.Apply && req.KeepFiles:
		return nil, nil
	case !req.Apply:
		if err := choose(); err != nil {
			return nil, err
		}
		plan, err = d.snapshots.Plan(ctx, action)
		return plan, asPrecondition(err)
	}
	number := d.log.NextTurn()
	err = d.conversations.CarryOut(rewind, number, func() (note string, err error) {
		if req.KeepFiles {
			changed := slices.ContainsFunc(rewind.Turns, func(started *efrv1.Event) bool { return s.turnOf(started).Status == efrv1.Standing_STANDING_APPLIED })
			return noteIf(changed), nil
		}
		token := req.Token
		if len(rewind.Jobs) > 0 {
			token = nil // they have gone on writing, and have now let go of their files
		}
		if err := choose(); err != nil {
			return "", err
		}
		if plan, err = d.snapshots.Apply(ctx, action, token, number, d.sandbox.Restoring); err != nil {
			return "", precondition(err)
		}
		if !plan.Settles {
			return "", errRewindUnsettled
		}
		return noteIf(!plan.Complete), nil
	})
	return plan, err
}

func noteIf(filesDiffer bool) string {
	if filesDiffer {
		return filesKeptNote
	}
	return ""
}

// takeRewindBack has the conversation follow an undo of the files of a rewind, and reports whether it did. It
// does so only if nothing has been said since.
func (s undoService) takeRewindBack(plan *undo.Plan) (bool, error) {
	if record := plan.Of.Record; record == nil || !record.Rewind || plan.Redo || len(plan.Paths) > 0 || !plan.Settles {
		return false, nil
	}
	d := s.daemon
	rewind, err := d.conversations.FindRewind(plan.Of.Conversation, plan.Turn, false)
	if err != nil || len(rewind.Turns) > 0 {
		return false, nil //nolint:nilerr // the model is then told of an ordinary undo
	}
	number := plan.RecordedAs
	if number == 0 {
		number = d.log.NextTurn()
	}
	return true, d.conversations.CarryOut(rewind, number, func() (string, error) { return noteIf(!plan.Complete), nil })
}
