package gate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot"
)

// A savedCall has its snapshot, or needs none, or the user has agreed to run it without.
type savedCall struct {
	approvedCall
	snapshot *snapshot.Recording
}

func (t *Turn) save(ctx context.Context, call approvedCall) (savedCall, error) {
	if !call.scope.Config.Snapshot.Enabled || !call.canWrite() {
		return savedCall{approvedCall: call}, nil
	}
	request := t.snapshotRequest(call.decidedCall)
	saved, problem := t.Snapshots.Begin(ctx, request)
	if problem != nil && ctx.Err() == nil {
		if err := t.askUnsaved(ctx, call, problem); err != nil {
			return savedCall{}, err
		}
		request.BestEffort = true
		saved, _ = t.Snapshots.Begin(ctx, request) // the user has agreed to run with no snapshot at all
	}
	if saved != nil {
		for _, warning := range saved.Warnings {
			t.Stage(call.Actor, Notice(warning, true))
		}
	}
	return savedCall{call, saved}, nil
}

func (t *Turn) askUnsaved(ctx context.Context, call approvedCall, problem error) error {
	unsaved := call.leftToUser("floor: snapshot", "the snapshot failed, so efr undo may not take this call back: "+problem.Error())
	question := t.question(unsaved)
	if call.prior.Covers(t.panel.Shown(question)) && approval.IsYes(call.prior.Answered.Answer) {
		return nil
	}
	answered, err := t.ask(ctx, unsaved, question)
	if err == nil && !approval.IsYes(answered.Answer) {
		return &stopError{efrv1.Outcome_OUTCOME_REFUSED, t.panel.Refusal(question, answered)}
	}
	return err
}

// endSnapshot records what a call has changed, and returns a line for the model, or "". jobEnded is set
// for a call that has left a job running, whose changes are then recorded until it is closed.
func (t *Turn) endSnapshot(call savedCall, jobEnded <-chan struct{}) (forModel string) {
	if call.snapshot == nil {
		return ""
	}
	end := call.snapshot.End
	if jobEnded != nil {
		end = call.snapshot.Detach
	}
	if err := end(); err != nil {
		t.Stage(call.Actor, Notice("efr undo may not take all of this call back: "+err.Error(), true))
	}
	if jobEnded != nil {
		go func() {
			<-jobEnded
			if err := call.snapshot.End(); err != nil {
				slog.Warn("record the changes of a job", "turn", t.Number, "error", err)
			}
		}()
	}
	forModel = call.snapshot.Kept()
	if forModel != "" {
		t.Stage(call.Actor, Notice(forModel, false))
	}
	return forModel
}

// canWrite is false only where efr itself acts, or the kernel holds the call to reading.
func (c decidedCall) canWrite() bool {
	return slices.ContainsFunc(c.prepared.Effects, func(e rules.Effect) bool {
		isFreeLine := e.Source == rules.FromShell && c.ruling.Placement != rules.Landlocked
		return e.Writes() || e.Source == rules.FromCustomTool || isFreeLine
	})
}

// SnapshotRoot is the tree that the snapshots of a turn cover: its project, or else the git work tree that
// it starts in. It is "" if there is neither.
func SnapshotRoot(project, dir, home string) string {
	if project != "" || dir == "" {
		return project
	}
	if repo, found := gitrepo.Holding(safepath.Resolve(dir)); found && !rules.HoldsHome(repo.WorkTree, safepath.Resolve(home)) {
		return repo.WorkTree
	}
	return ""
}

func (t *Turn) snapshotRequest(c decidedCall) snapshot.Request {
	places := c.scope.Policy.Places
	request := snapshot.Request{
		Turn: t.Number, Conversation: t.Conversation.ID, Project: SnapshotRoot(places.Project, t.Started.Dir, places.Home),
		Narrow: rules.WritesOnlyNamed(c.prepared.Effects),
		Label:  t.redactor.Hide(fmt.Sprintf("%.200s", t.Started.Prompt)),
		Progress: func(p snapshot.Progress) {
			text := fmt.Sprintf("taking a snapshot: %d of %d files", p.Done, p.Total)
			if p.Total == 0 {
				text = "taking a snapshot: counting files"
			}
			// The turn's start may still be staged, and a view shows nothing before it.
			if t.Commit(c.Actor) == nil {
				t.Show(c.Actor, Notice(text, false))
			}
		},
	}
	if request.Project == "" && !request.Narrow && c.ruling.Placement == rules.AsUser {
		request.Uncovered = c.scope.Dir
	}
	if c.prepared.InSteps {
		request.NextTurn = func() uint64 {
			t.wentInSteps.Store(true)
			step := &efrv1.StepStarted{Turn: t.Log.NextTurn()}
			if err := t.Commit(c.Actor, &efrv1.Event{Kind: &efrv1.Event_StepStarted{StepStarted: step}}); err != nil {
				slog.Warn("record a step", "turn", step.Turn, "error", err)
			}
			return step.Turn
		}
		return request // what the user has given it, such as its own transcripts, is not for undo
	}
	for _, e := range c.prepared.Effects {
		if e.Irreversible {
			request.Forgone = append(request.Forgone, e.Path)
		}
		switch {
		case e.Kind == rules.Upload, e.Kind == rules.Publish, e.Kind == rules.RemoteDelete, e.Kind == rules.Container,
			e.Kind == rules.ChangeUser, e.Kind == rules.Outlive && e.Path == "", e.Irreversible && !e.Keeps,
			e.Kind == rules.UseTool && !e.Traits.ReadOnly && !e.Traits.ClosedWorld:
			request.Beyond = append(request.Beyond, t.redactor.Hide(e.String()))
		}
		private := c.scope.Policy.Mode == rules.Auto && c.ruling.Placement != rules.AsUser && places.InPrivateTmp(e.Path)
		switch {
		case !e.Writes() || e.Path == "" || private || isKernelPath(e.Path):
		case e.Kind == rules.Write:
			request.Paths = append(request.Paths, e.Path)
		default:
			request.Trees = append(request.Trees, e.Path)
		}
	}
	// What a grant opens, the call can write, whether or not its line says so.
	for _, path := range slices.Concat(c.ruling.Grant.Write, c.ruling.Grant.Entries) {
		path = places.Expand(path)
		if !isKernelPath(path) && !slices.Contains(request.Paths, path) {
			request.Trees = append(request.Trees, path)
		}
	}
	return request
}

func isKernelPath(path string) bool {
	return rules.WithinAny(path, []string{"/proc", "/sys", "/dev"}) && !rules.Within(path, "/dev/shm")
}
