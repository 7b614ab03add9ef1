package daemon

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

const (
	// planPart is how many paths go in one message, which must stay below gRPC's limit.
	planPart = 250
	// diffPart is how many bytes of a diff do.
	diffPart = 3 << 20
	// listedTurns is how far back efr undo --list goes.
	listedTurns = 100
)

type undoService struct {
	efrv1.UnimplementedUndoServiceServer
	daemon *Daemon
}

// here finds the caller's conversation and project.
func (s undoService) here(c *efrv1.Caller) (snapshot.Here, error) {
	setup, err := s.daemon.conversations.Setup()
	if err != nil {
		return snapshot.Here{}, err
	}
	s.daemon.conversations.SettleRelays()
	from := conversation.CallerOf(c)
	terminal, err := s.daemon.log.Terminal(from.Terminal)
	return snapshot.Here{Conversation: terminal.Conversation, Project: gate.SnapshotRoot(gate.ProjectOf(setup.Projects, from.Dir), from.Dir, s.daemon.paths.Home)}, err
}

// undoableHere is here for a caller who wants files changed.
func (s undoService) undoableHere(c *efrv1.Caller) (snapshot.Here, error) {
	setup, err := s.daemon.conversations.Setup()
	if err != nil {
		return snapshot.Here{}, err
	}
	if !setup.Config.Undo.Enabled {
		return snapshot.Here{}, precondition(errors.New("undo is switched off (undo.enabled is false); efr config set undo.enabled true switches it on"))
	}
	return s.here(c)
}

func (s undoService) Undo(req *efrv1.UndoRequest, stream grpc.ServerStreamingServer[efrv1.UndoResponse]) error {
	ctx, d := stream.Context(), s.daemon
	done, err := d.busy()
	if err != nil {
		return err
	}
	defer done()
	action, err := s.choose(ctx, req)
	if err != nil {
		return err
	}
	var plan *undo.Plan
	if req.Apply {
		plan, err = d.snapshots.Apply(ctx, action, req.Token, d.log.NextTurn(), d.sandbox.Restoring)
	} else {
		plan, err = d.snapshots.Plan(ctx, action)
	}
	if err != nil {
		return precondition(err)
	}
	if req.Apply {
		followed, err := s.tellModel(plan)
		if err != nil {
			return fmt.Errorf("the files are as you asked, but the log cannot record it, so the model will not know: %w", err)
		}
		if err := stream.Send(&efrv1.UndoResponse{RewindTakenBack: followed}); err != nil {
			return err
		}
	}
	return sendPlan(plan, stream.Send)
}

func (s undoService) choose(ctx context.Context, req *efrv1.UndoRequest) (undo.Action, error) {
	here, err := s.undoableHere(req.Caller)
	if err != nil {
		return undo.Action{}, err
	}
	action, err := s.daemon.snapshots.Choose(ctx, here, undo.Action{Turn: req.Turn, Redo: req.Redo, Force: req.Force, Paths: pathsOf(req.Paths)})
	if err != nil && s.daemon.snapshots.Opts.Load().Disabled {
		err = fmt.Errorf("%w; snapshots are switched off (snapshot.enabled is false)", err)
	}
	return action, asPrecondition(err)
}

func pathsOf(raw [][]byte) (paths []string) {
	for _, path := range raw {
		paths = append(paths, string(path))
	}
	return paths
}

// tellModel puts an action that was carried out in the log. It reports whether that took a rewind back.
func (s undoService) tellModel(plan *undo.Plan) (bool, error) {
	if followed, err := s.takeRewindBack(plan); followed {
		return true, err
	}
	if plan.RecordedAs == 0 && !plan.Settles {
		return false, nil
	}
	return false, s.daemon.log.Append(&efrv1.Event{
		Conversation: plan.Of.Conversation, Turn: plan.Turn,
		Kind: &efrv1.Event_Undone{Undone: &efrv1.Undone{Turn: plan.Turn, Redo: plan.Redo, Summary: plan.Tell()}},
	})
}

func sendPlan(plan *undo.Plan, send func(*efrv1.UndoResponse) error) error {
	err := send(&efrv1.UndoResponse{
		Turn: changedTurn(plan.Of), Token: plan.Token, Beyond: plan.Beyond, Commits: plan.Commits, RecordedAs: plan.RecordedAs,
		Complete: plan.Complete, Settles: plan.Settles, Later: plan.Later,
	})
	for steps := range slices.Chunk(plan.Steps, planPart) {
		if err == nil {
			err = send(&efrv1.UndoResponse{Steps: undoSteps(steps)})
		}
	}
	for skipped := range slices.Chunk(plan.Skipped, planPart) {
		if err == nil {
			err = send(&efrv1.UndoResponse{Skipped: undoSkips(skipped)})
		}
	}
	return err
}

func asPrecondition(err error) error {
	if err == nil {
		return nil
	}
	return precondition(err)
}

func (s undoService) ListChanges(ctx context.Context, req *efrv1.ListChangesRequest) (*efrv1.ListChangesResponse, error) {
	here, err := s.here(req.Caller)
	if err != nil {
		return nil, err
	}
	turns, err := s.daemon.snapshots.List(ctx, here, listedTurns, req.All)
	out := &efrv1.ListChangesResponse{}
	for _, turn := range turns {
		out.Turns = append(out.Turns, changedTurn(turn))
	}
	return out, err
}

func (s undoService) Diff(req *efrv1.DiffRequest, stream grpc.ServerStreamingServer[efrv1.DiffResponse]) error {
	here, err := s.here(req.Caller)
	if err != nil {
		return err
	}
	hide := func(diff string) string { return diff }
	if peerOf(stream.Context()) == phone {
		hide = withoutSecrets
	}
	turn, err := s.daemon.snapshots.Diff(stream.Context(), here, req.Turn, pathsOf(req.Paths), func(diff string) error {
		for part := range slices.Chunk([]byte(hide(diff)), diffPart) {
			if err := stream.Send(&efrv1.DiffResponse{Diff: part}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return precondition(err)
	}
	return stream.Send(&efrv1.DiffResponse{Turn: changedTurn(turn)})
}

// withoutSecrets is a file's diff as it may leave the machine: a .env file's has only its first line.
func withoutSecrets(diff string) string {
	first, _, _ := strings.Cut(diff, "\n")
	if rules.EnvFile(filepath.Base(strings.TrimSuffix(first, `"`))) {
		return first + "\n[its contents are shown only at your machine]\n"
	}
	diff, _ = redact.Keys(diff)
	return diff
}

var (
	undoStatuses = map[journal.Status]efrv1.Standing{
		journal.InEffect: efrv1.Standing_STANDING_APPLIED, journal.Undoing: efrv1.Standing_STANDING_UNDOING,
		journal.Undone: efrv1.Standing_STANDING_UNDONE, journal.Redoing: efrv1.Standing_STANDING_REDOING,
	}
	undoVerbs = map[undo.Verb]efrv1.Verb{
		undo.Restore: efrv1.Verb_VERB_RESTORE, undo.Remove: efrv1.Verb_VERB_DELETE,
		undo.Chmod: efrv1.Verb_VERB_CHMOD, undo.MoveBack: efrv1.Verb_VERB_MOVE,
	}
	skipCauses = map[undo.Cause]efrv1.Cause{
		undo.Conflict: efrv1.Cause_CAUSE_CONFLICT, undo.Kept: efrv1.Cause_CAUSE_KEPT,
		undo.Lost: efrv1.Cause_CAUSE_LOST, undo.Failed: efrv1.Cause_CAUSE_FAILED, undo.InUse: efrv1.Cause_CAUSE_IN_USE,
	}
)

func changedTurn(s journal.Brief) *efrv1.ChangedTurn {
	return &efrv1.ChangedTurn{
		Turn: s.Number, Conversation: s.Conversation, Label: s.Label, Project: []byte(s.Project), Started: timestamppb.New(s.Started),
		Status: undoStatuses[s.Status], Files: int64(s.Files), Git: s.Git, Changes: s.Description,
		PartlyUndone: s.IsPartlyUndone(), Rewind: s.Record != nil && s.Record.Rewind,
	}
}

func undoSteps(steps []undo.Step) (out []*efrv1.UndoStep) {
	for _, s := range steps {
		step := &efrv1.UndoStep{
			Path: []byte(s.Path), Verb: undoVerbs[s.Verb], Dir: s.Dir, Source: []byte(s.Source), Forced: s.Forced, GitDir: []byte(s.GitDir),
		}
		for _, name := range s.Refs {
			step.Refs = append(step.Refs, []byte(name))
		}
		out = append(out, step)
	}
	return out
}

func undoSkips(skipped []undo.Skip) (out []*efrv1.UndoSkip) {
	for _, s := range skipped {
		out = append(out, &efrv1.UndoSkip{Path: []byte(s.Path), Cause: skipCauses[s.Cause], Reason: s.Reason, GitDir: []byte(s.GitDir), Rebuildable: s.Rebuildable})
	}
	return out
}
