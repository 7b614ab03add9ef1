package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/screen"
)

// shownSteps keeps a preview on one screen. Deletions come first, so they are the last to be cut.
const shownSteps = 30

const shownCommits = 10

// planView puts an undo's plan into words.
type planView struct {
	*efrv1.UndoResponse
	// part says that only some paths of the turn are meant.
	redo, part bool
	style      screen.Style
}

var skipWords = map[efrv1.Cause]string{
	efrv1.Cause_CAUSE_CONFLICT: "skipped", efrv1.Cause_CAUSE_KEPT: "kept", efrv1.Cause_CAUSE_IN_USE: "kept",
	efrv1.Cause_CAUSE_LOST: "cannot restore", efrv1.Cause_CAUSE_FAILED: "cannot restore",
}

func (v planView) render(whole bool) string {
	var out strings.Builder
	turn := v.GetTurn()
	fmt.Fprintf(&out, "%s %s\n", v.style.Bold(fmt.Sprintf("Turn %d:", turn.GetTurn())), screen.Line(turnLabel(turn)))
	if status := turn.GetStatus(); status == efrv1.Standing_STANDING_UNDOING || status == efrv1.Standing_STANDING_REDOING {
		fmt.Fprintf(&out, "  %s\n", v.style.Dim("("+undoStates[status]+"; this is what is left to do)"))
	}
	out.WriteString(v.renderSteps(whole))
	if later := v.GetLater(); len(later) > 0 {
		fmt.Fprintf(&out, "  %s %s, the last being turn %d\n", v.style.Yellow("stays in effect:"), plural(len(later), "later turn"), later[0])
	}
	return out.String()
}

// renderSteps is all that becomes of the files.
func (v planView) renderSteps(whole bool) string {
	var out strings.Builder
	turn := v.GetTurn()
	if project := otherProject(turn); project != "" {
		fmt.Fprintf(&out, "  %s %s\n", v.style.Yellow("in another project:"), project)
	}
	steps := slices.DeleteFunc(slices.Clone(v.GetSteps()), func(step *efrv1.UndoStep) bool {
		return len(step.GetGitDir()) > 0 && string(step.GetGitDir()) != string(step.GetPath())
	})
	var inside map[*efrv1.UndoStep]int
	if !whole && len(steps) > shownSteps {
		steps, inside = foldSteps(steps, string(turn.GetProject()))
	}
	lines := v.stepLines(steps, inside)
	if !whole && len(lines) > shownSteps {
		lines = append(lines[:shownSteps], v.style.Dim(fmt.Sprintf("and %d more; --dry-run lists them all", len(lines)-shownSteps)))
	}
	for _, line := range append(lines, v.gitLines()...) {
		fmt.Fprintf(&out, "  %s\n", line)
	}
	for i, commit := range v.GetCommits() {
		if !whole && i == shownCommits {
			fmt.Fprintf(&out, "  %s\n", v.style.Red("takes away more commits; --dry-run lists them"))
			break
		}
		fmt.Fprintf(&out, "  %s %s\n", v.style.Red("takes away the commit"), screen.Line(commit))
	}
	out.WriteString(v.renderSkips(v.GetSkipped(), whole))
	for _, what := range v.GetBeyond() {
		fmt.Fprintf(&out, "  %s %s\n", v.style.Yellow("cannot take back:"), screen.Line(what))
	}
	return out.String()
}

// otherProject names a turn's project, unless the user is in it.
func otherProject(turn *efrv1.ChangedTurn) string {
	here, err := syscall.Getwd()
	if project := string(turn.GetProject()); err == nil && project != "" && !rules.Within(here, project) {
		return screen.Line(screen.Path(project))
	}
	return ""
}

// foldSteps lets a folder's step stand for the like steps below it, and counts those. Else one new
// virtualenv would push all other files out of the preview.
func foldSteps(steps []*efrv1.UndoStep, project string) (kept []*efrv1.UndoStep, inside map[*efrv1.UndoStep]int) {
	folders := map[string]*efrv1.UndoStep{}
	for _, step := range steps {
		if step.GetDir() && string(step.GetPath()) != project {
			folders[string(step.GetPath())] = step
		}
	}
	inside = map[*efrv1.UndoStep]int{}
	for _, step := range steps {
		var outermost *efrv1.UndoStep
		for dir := filepath.Dir(string(step.GetPath())); len(dir) > 1; dir = filepath.Dir(dir) {
			if folder := folders[dir]; folder != nil && folder.GetVerb() == step.GetVerb() {
				outermost = folder
			}
		}
		if outermost == nil || step.GetForced() || len(step.GetSource()) > 0 {
			kept = append(kept, step)
		} else {
			inside[outermost]++
		}
	}
	return kept, inside
}

func (v planView) stepLines(steps []*efrv1.UndoStep, inside map[*efrv1.UndoStep]int) []string {
	var deletions, others []string
	for _, step := range steps {
		line := v.path(step.GetPath())
		if step.GetDir() && line != "." {
			line += "/"
		}
		if len(step.GetSource()) > 0 {
			line = v.path(step.GetSource()) + " back to " + line
		}
		if inside[step] > 0 {
			line += v.style.Dim(" and " + plural(inside[step], "path") + " in it")
		}
		if step.GetForced() {
			line += v.style.Yellow(" (also reverts what someone else did)")
		}
		word := fmt.Sprintf("%-8s", efrv1.Name(step.GetVerb()))
		if step.GetVerb() == efrv1.Verb_VERB_DELETE {
			deletions = append(deletions, v.style.Red(word)+line)
		} else {
			others = append(others, v.style.Green(word)+line)
		}
	}
	return append(deletions, others...)
}

// gitOperations are the files by which git knows of an operation that has not ended.
var gitOperations = map[string]string{
	"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
}

// gitLines has one line for each repository that stays, naming the parts that a user knows.
func (v planView) gitLines() (lines []string) {
	var dirs []string
	parts, whole := map[string][]string{}, map[string]bool{}
	for _, step := range v.GetSteps() {
		dir, path := string(step.GetGitDir()), string(step.GetPath())
		whole[dir] = whole[dir] || dir == "" || dir == path
		if whole[dir] {
			continue
		}
		if _, known := parts[dir]; !known {
			dirs, parts[dir] = append(dirs, dir), nil
		}
		rel := strings.TrimPrefix(path, dir+"/")
		for _, ref := range step.GetRefs() {
			if name := string(ref); name == "HEAD" || strings.HasPrefix(name, "refs/") {
				parts[dir] = append(parts[dir], screen.Line(name))
			}
		}
		if rel == "index" || rel == "config" {
			parts[dir] = append(parts[dir], rel)
		} else if operation := gitOperations[rel]; operation != "" {
			parts[dir] = append(parts[dir], "an unfinished "+operation)
		}
	}
	const shown = 6
	for _, dir := range dirs {
		line, names := v.style.Green("restore ")+"git's state in "+v.path([]byte(dir)), parts[dir]
		if len(names) > shown {
			names = append(names[:shown], "…")
		}
		if len(names) > 0 {
			line += " (" + strings.Join(names, ", ") + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

func (v planView) renderSkips(skipped []*efrv1.UndoSkip, whole bool) string {
	var lines []string
	// What is left only for another path's sake is the first to be cut.
	skipped = slices.Clone(skipped)
	follows := func(s *efrv1.UndoSkip) int { return min(strings.Count(s.GetReason(), "belongs together with"), 1) }
	slices.SortStableFunc(skipped, func(a, b *efrv1.UndoSkip) int { return follows(a) - follows(b) })
	for i, skip := range skipped {
		if !whole && i == shownSteps {
			return strings.Join(lines, "") + "  " + v.style.Dim(fmt.Sprintf("and %d more that stay; --dry-run lists them all", len(skipped)-i)) + "\n"
		}
		what := v.path(skip.GetPath())
		if slices.Equal(skip.GetGitDir(), skip.GetPath()) {
			what = "git's state in " + what
		}
		lines = append(lines, fmt.Sprintf("  %s %s: %s\n", v.style.Yellow(skipWords[skip.GetCause()]), what, screen.Line(skip.GetReason())))
	}
	return strings.Join(lines, "")
}

func (v planView) skips(cause efrv1.Cause) []*efrv1.UndoSkip {
	return slices.DeleteFunc(slices.Clone(v.GetSkipped()), func(s *efrv1.UndoSkip) bool { return s.GetCause() != cause })
}

func (v planView) done() string {
	if v.redo {
		return "redone"
	}
	return "undone"
}

// exceptions goes after the statement that something is done.
func (v planView) exceptions() string {
	switch {
	case len(v.skips(efrv1.Cause_CAUSE_CONFLICT)) > 0:
		return ", but for what was skipped"
	case len(v.GetSkipped())+len(v.GetBeyond()) > 0:
		return ", but for what is named above"
	}
	return ""
}

// outcome is the last lines of an action that has done its work, with the command that a user may want next.
func (v planView) outcome() (lines string) {
	turn := v.GetTurn().GetTurn()
	switch subject := fmt.Sprintf("Turn %d", turn); {
	case !v.GetSettles():
	case v.GetRewindTakenBack():
		lines = "The rewind is taken back" + v.exceptions() + ".\n"
	case v.GetTurn().GetRewind() && v.GetTurn().GetStatus() != efrv1.Standing_STANDING_UNDONE && !v.part:
		lines = "The files are as before that rewind" + v.exceptions() + ". The conversation has gone on since, so the model still lacks the dropped turns.\n"
	case !v.GetComplete() && !v.redo && len(v.GetSteps()) > 0:
		lines = "efr undo --redo brings back what was undone.\n"
	case !v.GetComplete(): // its failure says how far it came
	case len(v.GetSteps()) == 0 && len(v.GetSkipped()) > 0:
		lines = fmt.Sprintf("Turn %d has nothing to take back but what is named above, which stays.\n", turn)
	case len(v.GetSteps()) == 0 && v.GetTurn().GetStatus() == efrv1.Standing_STANDING_APPLIED && !v.redo:
		lines = fmt.Sprintf("Turn %d has nothing left to take back: what it changed has been changed back, moved or deleted since.\n", turn)
	default:
		if v.part {
			subject = fmt.Sprintf("That part of turn %d", turn)
		}
		lines = subject + " is " + v.done() + v.exceptions()
		if !v.redo && len(v.GetSteps()) > 0 {
			lines += "; efr undo --redo brings it back"
		}
		lines += ".\n"
	}
	if slices.ContainsFunc(v.GetSteps(), (*efrv1.UndoStep).GetForced) {
		lines += fmt.Sprintf("What that replaced comes back with efr undo --turn %d.\n", v.GetRecordedAs())
	}
	return lines
}

// failure is nil if all came back.
func (v planView) failure() error {
	if v.GetComplete() {
		return nil
	}
	turn, flags := v.GetTurn().GetTurn(), "--force"
	if v.redo {
		flags = "--redo --force"
	}
	state := fmt.Sprintf("turn %d is only partly %s", turn, v.done())
	if status := v.GetTurn().GetStatus(); len(v.GetSteps()) == 0 && (v.redo || status == efrv1.Standing_STANDING_APPLIED) {
		state = fmt.Sprintf("turn %d is not %s", turn, v.done())
	}
	switch conflicts := len(v.skips(efrv1.Cause_CAUSE_CONFLICT)); {
	case len(v.skips(efrv1.Cause_CAUSE_IN_USE)) > 0:
		return fmt.Errorf("%s; stop the program that is at work there, and run the same command again", state)
	case len(v.skips(efrv1.Cause_CAUSE_FAILED)) > 0:
		return fmt.Errorf("%s; the same command tries it again", state)
	case conflicts > 0 && v.part:
		return fmt.Errorf("%s; the same command with --force reverts what was skipped", state)
	case conflicts > 0 && !v.GetSettles():
		return fmt.Errorf("%s; efr undo %s --turn %d reverts what was skipped, and --turn also takes an earlier turn", state, flags, turn)
	case conflicts > 0:
		return fmt.Errorf("%s; efr undo %s --turn %d reverts what was skipped", state, flags, turn)
	case slices.ContainsFunc(v.skips(efrv1.Cause_CAUSE_KEPT), func(s *efrv1.UndoSkip) bool { return strings.Contains(s.GetReason(), "the only copy") }):
		return fmt.Errorf("%s; efr undo --force --turn %d PATH deletes what may be the only copy, and --turn also takes an earlier turn", state, turn)
	case !v.GetSettles() && !v.part && !v.redo:
		return fmt.Errorf("%s: what is named above stays as it is, and --turn takes an earlier turn", state)
	}
	return fmt.Errorf("%s: what is named above stays as it is", state)
}

// path is relative to the turn's project where it lies in it.
func (v planView) path(raw []byte) string {
	path, project := string(raw), string(v.GetTurn().GetProject())
	if rel, inside := strings.CutPrefix(path, project+"/"); inside && project != "" {
		return screen.Line(rel)
	}
	return screen.Line(screen.Path(path))
}

func turnLabel(turn *efrv1.ChangedTurn) string {
	const width = 60
	label := []rune(strings.Join(strings.Fields(turn.GetLabel()), " "))
	if len(label) > width {
		return string(label[:width-1]) + "…"
	}
	return string(label)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
