// Package undo works out how to take a turn's changes back, and does it. What it replaces is stored first.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// Action is an undo of a turn, or a redo of one that was undone.
type Action struct {
	Turn uint64
	Redo bool
	// Force also reverts the paths that someone else has or may have changed. A redo brings those back too.
	Force bool
}

// Verb is what a step does to its path.
type Verb uint8

// The verbs.
const (
	Restore Verb = iota + 1
	Remove
	Chmod
	MoveBack
)

// Step is one thing that an undo does.
type Step struct {
	Path string
	Verb Verb
	Dir  bool
	// Source is where MoveBack takes the path from.
	Source string
	// Forced says that someone else's change is reverted with it.
	Forced bool
	// GitDir is set for a path in a git directory.
	GitDir string
}

// Cause is why a path is not taken back.
type Cause uint8

// The causes.
const (
	Conflict Cause = iota + 1 // someone else has or may have changed it; Force takes it
	Kept                      // undo does not delete what it has no copy of
	Lost                      // the snapshot left it out
	Failed                    // its copy is damaged, or the disk refused
)

// Skip is a path that an undo leaves as it is.
type Skip struct {
	Path   string
	Cause  Cause
	Reason string
	// Rebuildable says that it is a folder that a build makes again.
	Rebuildable bool
	// GitDir is set for a path in a git directory.
	GitDir string
}

// Plan is what an action would do, or has done.
type Plan struct {
	Action
	// Of is the turn, as it was before the action.
	Of      journal.Summary
	Steps   []Step
	Skipped []Skip
	// Beyond names what the turn did that no undo takes back.
	Beyond []string
	// Commits are those that it takes away, each as its short name and its subject.
	Commits []string
	// RecordedAs is the turn whose undo takes the action back, or 0 if it has changed nothing.
	RecordedAs uint64
	// Token stands for the steps: equal tokens mean the same plan.
	Token []byte
}

// Preview works out what an action would do, and changes nothing.
func (s Workshop) Preview(ctx context.Context, action Action) (*Plan, error) {
	return s.withPlan(ctx, action, func(*planner) error { return nil })
}

// CarryOut does an action, unless token is set and is no longer that of its plan.
func (s Workshop) CarryOut(ctx context.Context, action Action, token []byte, recordAs uint64) (*Plan, error) {
	return s.withPlan(ctx, action, func(p *planner) error {
		if len(token) > 0 && !slices.Equal(token, p.token()) {
			return errors.New("files have changed since the preview, so nothing was done; run the command again")
		}
		return s.apply(ctx, p, recordAs)
	})
}

func (s Workshop) withPlan(ctx context.Context, action Action, f func(*planner) error) (*Plan, error) {
	release, err := s.Objects.Hold()
	if err != nil {
		return nil, err
	}
	defer release()
	p, err := s.workOut(ctx, action)
	if err != nil {
		return nil, err
	}
	if t := p.turn; t.Status == journal.Undone && !action.Redo && len(p.steps) == 0 && len(p.skipped) == 0 {
		return nil, fmt.Errorf("turn %d is undone already; efr undo --redo --turn %[1]d brings it back", t.Number)
	}
	commits := p.commitsTakenAway()
	if err := f(p); err != nil {
		return nil, err
	}
	plan := p.result()
	if plan.Commits = commits; !action.Redo {
		plan.Beyond = p.turn.NotTakenBack()
	}
	return plan, nil
}

func (p *planner) token() []byte {
	hash := blake3.New()
	fmt.Fprintln(hash, p.action)
	for _, s := range p.sortedSteps() {
		fmt.Fprintf(hash, "%q %q %o %x\n", s.path, s.source, s.to.Mode, s.to.ID)
		if s.forced && s.from.Gist == 0 {
			fmt.Fprintf(hash, "%o %x\n", s.from.Mode, s.from.ID)
		}
	}
	return hash.Sum(nil)
}

func (p *planner) result() *Plan {
	plan := &Plan{Action: p.action, Of: p.turn.Summary(), Token: p.token(), RecordedAs: p.recordedAs}
	for _, s := range p.sortedSteps() {
		out := Step{Path: s.path, Verb: Restore, Dir: s.to.IsDir(), Source: s.source, Forced: s.forced, GitDir: p.turn.GitDirOf(s.path)}
		switch {
		case s.from.Same(s.to), s.vacated && s.to.Absent():
			continue
		case s.source != "":
			out.Verb = MoveBack
		case s.to.Absent():
			out.Verb, out.Dir = Remove, s.from.IsDir()
		case !s.vacated && s.from.SameContent(s.to):
			out.Verb = Chmod
		}
		plan.Steps = append(plan.Steps, out)
	}
	// A directory that stays because of a file that is named already needs no line of its own.
	explained := map[string]bool{}
	for path := range p.skipped {
		dir, _ := disk.Split(path)
		explained[dir] = true
	}
	for _, skip := range slices.SortedFunc(maps.Values(p.skipped), func(a, b Skip) int { return cmp.Compare(a.Path, b.Path) }) {
		skip.GitDir, skip.Rebuildable = p.turn.GitDirOf(skip.Path), p.changes[skip.Path].Before.Omit == disk.Rebuildable
		inGit := skip.GitDir != "" && skip.GitDir != skip.Path
		if implied := skip.Cause == Kept && p.onDisk[skip.Path].IsDir() && (explained[skip.Path] || inGit); !implied {
			plan.Skipped = append(plan.Skipped, skip)
		}
	}
	return plan
}

// Tell describes an action that was carried out, for the model whose turn it was.
func (p *Plan) Tell() string {
	const shown = 40
	list := func(paths []string) string {
		paths = slices.Compact(paths)
		if len(paths) > shown {
			paths = append(paths[:shown], fmt.Sprintf("and %d more", len(paths)-shown))
		}
		return strings.Join(paths, ", ")
	}
	var done, left []string
	for _, s := range p.Steps {
		done = append(done, journal.ShortPath(cmp.Or(s.GitDir, s.Path), p.Of.Project))
	}
	for _, s := range p.Skipped {
		left = append(left, journal.ShortPath(cmp.Or(s.GitDir, s.Path), p.Of.Project))
	}
	text := fmt.Sprintf("The user undid turn %d (%q).", p.Turn, p.Of.Label)
	if p.Redo {
		text = fmt.Sprintf("The user brought back the changes of turn %d (%q), which were undone.", p.Turn, p.Of.Label)
	}
	if len(done) > 0 && p.Redo {
		text += " As after that turn again: " + list(done) + "."
	} else if len(done) > 0 {
		text += " As before that turn again: " + list(done) + "."
	}
	if len(left) > 0 {
		text += " Left as they are: " + list(left) + "."
	}
	if len(p.Beyond) > 0 {
		text += " Not taken back: " + strings.Join(p.Beyond, "; ") + "."
	}
	return text
}
