package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/tools"
)

// change is a decided call, as its snapshot sees it.
type change struct {
	actor   *Actor
	scope   *tools.Scope
	effects []rules.Effect
	ruling  rules.Ruling
	// bestEffort says that the user has agreed to run the call although its snapshot failed.
	bestEffort bool
	// inSteps has a long call's changes recorded as turns of their own, each time the project falls quiet.
	inSteps bool
}

// beginSnapshot takes the snapshot before a call. It returns nil for a call that needs none.
func (t *Turn) beginSnapshot(ctx context.Context, c change) (*snapshot.Call, error) {
	if !c.scope.Config.Snapshot.Enabled || !c.canWrite() {
		return nil, nil
	}
	saved, err := t.Snapshots.Begin(ctx, t.snapshotRequest(c))
	if err != nil {
		return nil, err
	}
	for _, warning := range saved.Warnings {
		t.Stage(c.actor, Notice(warning, true))
	}
	return saved, nil
}

// endSnapshot records what a call has changed, and returns a line for the model, or "". jobEnded is set
// for a call that has left a job running, whose changes are then recorded until it is closed.
func (t *Turn) endSnapshot(actor *Actor, saved *snapshot.Call, jobEnded <-chan struct{}) (forModel string) {
	if saved == nil {
		return ""
	}
	if err := saved.End(); err != nil {
		t.Stage(actor, Notice("efr undo may not take all of this call back: "+err.Error(), true))
	}
	return ""
}

// canWrite is false only where efr itself acts, or the kernel holds the call to reading.
func (c change) canWrite() bool {
	return slices.ContainsFunc(c.effects, func(e rules.Effect) bool {
		unheldLine := e.Source == rules.FromShell && c.ruling.Placement != rules.Held
		return e.Writes() || e.Source == rules.FromCustomTool || unheldLine
	})
}

func (t *Turn) snapshotRequest(c change) snapshot.Request {
	places := c.scope.Policy.Places
	request := snapshot.Request{
		Turn: t.Number, Conversation: t.Conversation.ID, Project: places.Project, BestEffort: c.bestEffort,
		Label: t.redactor.Hide(fmt.Sprintf("%.200s", t.Started.Prompt)),
		Progress: func(p snapshot.Progress) {
			text := fmt.Sprintf("taking a snapshot: %d of %d files", p.Done, p.Total)
			if p.Total == 0 {
				text = "taking a snapshot: counting files"
			}
			// The turn's start may still be staged, and a view shows nothing before it.
			if t.Commit(c.actor) == nil {
				t.Show(c.actor, Notice(text, false))
			}
		},
	}
	for _, e := range c.effects {
		switch {
		case e.Kind == rules.Upload, e.Kind == rules.Publish, e.Kind == rules.RemoteDelete, e.Kind == rules.Container,
			e.Kind == rules.ChangeUser, e.Kind == rules.Outlive && e.Path == "", e.Irreversible,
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
	for _, path := range c.ruling.Grant.Write {
		if path = places.Expand(path); !isKernelPath(path) && !slices.Contains(request.Paths, path) {
			request.Trees = append(request.Trees, path)
		}
	}
	return request
}

func isKernelPath(path string) bool {
	return rules.Within(path, "/proc") || rules.Within(path, "/sys") || rules.Within(path, "/dev") && !rules.Within(path, "/dev/shm")
}
