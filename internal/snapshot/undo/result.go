package undo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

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
	// Refs are those that get their old values, by this step and the others in the same git directory.
	Refs []string
}

// Cause is why a path is not taken back.
type Cause uint8

// The causes.
const (
	Conflict Cause = iota + 1 // someone else has or may have changed it; Force takes it
	Kept                      // undo does not delete what it has no copy of
	Lost                      // the snapshot left it out, or its copy is damaged
	Failed                    // the disk refuses; another try may work
	InUse                     // a program is writing it; another try may work
)

// Skip is a path that an undo leaves as it is.
type Skip struct {
	Path   string
	Cause  Cause
	Reason string
	// Rebuildable says that a build makes it again.
	Rebuildable bool
	// GitDir is set for a path in a git directory.
	GitDir string

	// harmless says that what stays is not the turn's work.
	harmless bool
	// obstructed says that another try may work once the user has moved something.
	obstructed bool
}

// isMinor reports whether the turn counts as taken back all the same.
func (s Skip) isMinor() bool { return s.Rebuildable || s.harmless }

// Plan is what an action would do, or has done.
type Plan struct {
	Action
	// Of is the turn, as it was before the action.
	Of      journal.Brief
	Steps   []Step
	Skipped []Skip
	// Beyond names what the turn did that no undo takes back.
	Beyond []string
	// Commits are those that it takes away, each as its short name and its subject.
	Commits []string
	// Later are the turns of the project that came after it, and stay in effect.
	Later []uint64
	// Complete says that every change of a file comes back, but for what a build makes again.
	Complete bool
	// Settles says that the turn counts as undone, or redone, afterwards. If not, the same action tries it again.
	Settles bool
	// RecordedAs is the turn whose undo takes the action back, or 0 if it has changed nothing.
	RecordedAs uint64
	// Token stands for the steps: equal tokens mean the same plan.
	Token []byte
}

// Concerns reports whether the plan changes or names something at, below or above a path.
func (p *Plan) Concerns(path string) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return rules.Within(s.Path, path) || rules.Within(s.Source, path) }) ||
		slices.ContainsFunc(p.Skipped, func(s Skip) bool { return rules.Within(s.Path, path) || rules.Within(path, s.Path) })
}

func (p *planner) token() []byte {
	hash := blake3.New()
	fmt.Fprintln(hash, p.action)
	for _, s := range p.taken() {
		fmt.Fprintf(hash, "%q %q %t %o %x\n", s.Now, s.Then, s.source != nil, s.to.Mode, s.to.ID)
		if s.forced && s.from.Gist == 0 {
			fmt.Fprintf(hash, "%o %x\n", s.from.Mode, s.from.ID)
		}
	}
	return hash.Sum(nil)
}

func (p *planner) result() *Plan {
	plan := &Plan{Action: p.action, Of: p.Brief, Token: p.token(), Skipped: p.skips(), Complete: p.isComplete(), Settles: p.settles()}
	if !p.action.Redo {
		plan.Beyond = p.NotTakenBack()
	}
	places := p.newPlaces()
	for _, s := range p.taken() {
		out := Step{Path: places.final(s), Verb: Restore, Dir: s.to.IsDir(), Forced: s.forced, GitDir: p.delta.GitDirOf(s.Path()), Refs: s.refs}
		if s.whole != nil && s.Now == s.whole.head.Now {
			out.Forced = slices.ContainsFunc(s.whole.steps, func(inner *step) bool { return inner.forced })
		}
		switch {
		case s.source != nil:
			out.Verb, out.Source, out.Forced = MoveBack, s.source.Now, s.forced || s.source.forced
		case s.to.Absent() && s.target != nil, s.from.Same(s.to) && s.from.IsDir() && s.keeps():
			continue
		case s.to.Absent():
			out.Path, out.Verb, out.Dir = s.Now, Remove, s.from.IsDir()
		case s.target == nil && s.from.SameContent(s.to) && !s.isUnreadable():
			out.Verb = Chmod
		}
		plan.Steps = append(plan.Steps, out)
	}
	for _, w := range p.wholes {
		if w.commits != nil && slices.ContainsFunc(w.steps, (*step).isTaken) {
			plan.Commits = append(plan.Commits, w.commits()...)
		}
	}
	return plan
}

// skips names what stays. A whole stands for all in it.
func (p *planner) skips() []Skip {
	skips := slices.Clone(p.notes)
	for _, s := range p.steps {
		inLeftWhole := s.whole != nil && s != s.whole.head && s.whole.head.skip != nil
		idleHead := s.whole != nil && s == s.whole.head && !s.whole.hasWork()
		if s.skip != nil && !inLeftWhole && !idleHead {
			skips = append(skips, *s.skip)
		}
	}
	if !p.action.Redo {
		for _, folder := range p.Built {
			named := slices.ContainsFunc(skips, func(s Skip) bool { return s.Path == folder })
			if !named && (len(p.action.Paths) == 0 || slices.ContainsFunc(p.action.Paths, func(path string) bool { return rules.Within(path, folder) })) {
				// A build notices that its sources have changed back. Nothing notices an edit in a package.
				reason, holdsPackages := "files in it changed, and snapshots leave build folders out", disk.HoldsPackages(folder)
				if holdsPackages {
					reason = "files in it changed, and snapshots leave it out; install its packages again"
				}
				skips = append(skips, Skip{Path: folder, Cause: Lost, Reason: reason, Rebuildable: !holdsPackages})
			}
		}
	}
	// A directory that stays because of a file that is named already needs no line of its own.
	explained := map[string]bool{}
	for i, skip := range skips {
		dir, _ := disk.Split(skip.Path)
		explained[dir], skips[i].GitDir = true, p.delta.GitDirOf(skip.Path)
	}
	slices.SortStableFunc(skips, func(a, b Skip) int { return cmp.Compare(a.Path, b.Path) })
	skips = slices.CompactFunc(skips, func(a, b Skip) bool { return a.Path == b.Path && a.Cause == b.Cause && a.isMinor() == b.isMinor() })
	return slices.DeleteFunc(skips, func(s Skip) bool { return s.harmless && explained[s.Path] })
}

func (p *planner) isComplete() bool {
	return p.Dropped == "" && !slices.ContainsFunc(p.skips(), func(s Skip) bool { return !s.isMinor() })
}

// settles is false while another try could do more, and when something stays and nothing at all has gone back.
func (p *planner) settles() bool {
	skips := p.skips()
	has := func(cause Cause) bool {
		return slices.ContainsFunc(skips, func(s Skip) bool { return s.Cause == cause })
	}
	isObstructed := slices.ContainsFunc(skips, func(s Skip) bool { return s.obstructed })
	if has(Failed) || has(InUse) || (isObstructed && p.action.Rewind == "") {
		return false
	}
	begun := p.Status == journal.Undoing || p.Status == journal.Redoing
	return p.isComplete() || len(p.taken()) > 0 || begun || p.action.Rewind != ""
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
	text, state := fmt.Sprintf("The user undid turn %d (%q).", p.Turn, p.Of.Label), "before"
	if p.Redo {
		text, state = fmt.Sprintf("The user brought back the changes of turn %d (%q), which were undone.", p.Turn, p.Of.Label), "after"
	} else if len(p.Paths) > 0 {
		text = fmt.Sprintf("The user undid a part of turn %d (%q).", p.Turn, p.Of.Label)
	}
	if len(done) > 0 {
		text += " As " + state + " that turn again: " + list(done) + "."
	}
	if len(left) > 0 {
		text += " Left as they are: " + list(left) + "."
	}
	if len(p.Beyond) > 0 {
		text += " Not taken back: " + strings.Join(p.Beyond, "; ") + "."
	}
	return text
}
