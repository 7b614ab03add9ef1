package gate

import (
	"context"
	"fmt"
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot"
)

// save takes the snapshot before a call that can write. If that fails, the user decides.
func (c *passage) save(ctx context.Context) error {
	if c.end != nil || !c.setup.Config.Snapshot.Enabled || !c.canWrite() {
		return nil
	}
	request := c.snapshotRequest()
	saved, problem := c.turn.Snapshots.Begin(ctx, request)
	if problem != nil && ctx.Err() == nil {
		if err := c.askUnsaved(ctx, problem); err != nil || c.end != nil {
			return err
		}
		request.BestEffort = true
		saved, _ = c.turn.Snapshots.Begin(ctx, request) // the user has agreed to run with no snapshot at all
	}
	if c.snapshot = saved; saved != nil {
		for _, warning := range saved.Warnings {
			c.stage(Notice(warning, true))
		}
	}
	return nil
}

const snapshotRule = "floor: snapshot"

func (c *passage) askUnsaved(ctx context.Context, problem error) error {
	c.forUser = true
	c.ruling = overruled(c.ruling, rules.Ask, snapshotRule, "the snapshot failed, so efr undo may not take this call back: "+problem.Error())
	question := c.question(c.ruling)
	if prior := c.prior; prior != nil && isYes(prior.answered.Answer) && prior.covers(c.turn.shown(question)) {
		return nil
	}
	answered, err := c.askUser(ctx, question, c.ruling.GuardsDelete)
	if err == nil && !isYes(answered.Answer) {
		c.stop(efrv1.Outcome_OUTCOME_REFUSED, c.refusal(question, answered))
	}
	return err
}

// canWrite is false only where efr itself acts, or the kernel holds the call to reading.
func (c *passage) canWrite() bool {
	return slices.ContainsFunc(c.prepared.Effects, func(e rules.Effect) bool {
		return e.Writes() || e.Source == rules.FromCustomTool || e.Source == rules.FromShell && c.ruling.Placement != rules.Held
	})
}

func (c *passage) snapshotRequest() snapshot.Request {
	t, places := c.turn, c.scope.Policy.Places
	request := snapshot.Request{
		Turn: t.Number, Conversation: t.Conversation.ID, Project: places.Project,
		Label: t.redactor.Hide(fmt.Sprintf("%.200s", t.Started.Prompt)),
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
	for _, e := range c.prepared.Effects {
		switch {
		case e.Kind == rules.Upload, e.Kind == rules.Publish, e.Kind == rules.RemoteDelete, e.Kind == rules.Container,
			e.Kind == rules.ChangeUser, e.Kind == rules.Outlive && e.Path == "", e.Irreversible,
			e.Kind == rules.UseTool && !e.Traits.ReadOnly && !e.Traits.ClosedWorld:
			request.Beyond = append(request.Beyond, t.redactor.Hide(e.String()))
		}
		private := c.scope.Policy.Mode == rules.Auto && c.ruling.Placement != rules.AsUser && places.InPrivateTmp(e.Path)
		switch {
		case !e.Writes() || e.Path == "" || private || holdsNoFiles(e.Path):
		case e.Kind == rules.Write:
			request.Paths = append(request.Paths, e.Path)
		default:
			request.Trees = append(request.Trees, e.Path)
		}
	}
	// What a grant opens, the call can write, whether or not its line says so.
	for _, path := range c.ruling.Grant.Write {
		if path = places.Expand(path); !holdsNoFiles(path) && !slices.Contains(request.Paths, path) {
			request.Trees = append(request.Trees, path)
		}
	}
	return request
}

func holdsNoFiles(path string) bool {
	return rules.Within(path, "/proc") || rules.Within(path, "/sys") || rules.Within(path, "/dev") && !rules.Within(path, "/dev/shm")
}
