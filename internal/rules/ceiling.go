package rules

import (
	"fmt"
	"slices"
)

// Origin is what a turn has come from, as far as that limits it.
type Origin uint8

// The origins.
const (
	// OfPhone is a prompt from the phone, and the notice of a job that such a turn started.
	OfPhone Origin = iota
	// OfJob is the notice of any other job.
	OfJob
	// OfTerminal is a prompt or a line from the user's own machine.
	OfTerminal
)

// phoneCeiling is the loosest mode in which the phone's words reach a model.
const phoneCeiling = Cautious

// PhoneMaySay reports whether words from the phone may go to a turn: as a steer, as the reason of a no, or
// as the answer to the agent's question.
func PhoneMaySay(to Mode) bool { return to <= phoneCeiling }

// Conditions are what a turn's mode depends on, beside the wish for it.
type Conditions struct {
	Origin Origin
	// NoFull and NoSandbox say why those modes cannot run, or are empty.
	NoFull, NoSandbox string
	// Project is the turn's, or empty. Both it and Home have their links resolved.
	Project, Home string
}

// HoldsHome reports whether a project is too wide for auto: the home directory, or one above it.
func HoldsHome(project, home string) bool { return Within(home, project) }

// ProjectIn returns the project that a call has in some mode. One that is registered while an auto turn runs may be too wide.
func ProjectIn(mode Mode, project, home string) string {
	if mode == Auto && HoldsHome(project, home) {
		return ""
	}
	return project
}

// DecideAsAuto says how auto would decide a call, and whether it could run in that project at all.
func DecideAsAuto(policy Policy, effects []Effect, hasReviewer bool) (_ Decision, couldRun bool) {
	policy.Mode, policy.Ancestry = Auto, nil
	decision := Decide(policy, effects).Decision
	if decision == Review && !hasReviewer {
		decision = Ask
	}
	return decision, !HoldsHome(policy.Places.Project, policy.Places.Home)
}

// Ceiling returns the mode that a turn gets when it wants one, and the lines that say why.
func Ceiling(mode Mode, c Conditions) (Mode, []string) {
	var notes []string
	lower := func(to Mode, reason string) {
		mode, notes = to, []string{fmt.Sprintf("this turn runs as %s: %s", to, reason)}
	}
	switch {
	case c.Origin == OfPhone && mode > phoneCeiling:
		lower(phoneCeiling, "a turn from the phone runs with at most cautious")
	case c.Origin == OfJob && mode > Auto:
		lower(Auto, "a turn that a job notice starts runs with at most auto")
	case mode == Full && c.NoFull != "":
		lower(Cautious, "full mode cannot run: "+c.NoFull)
	}
	switch {
	case mode != Auto:
	case c.NoSandbox != "":
		return Cautious, []string{"auto is not available here; this turn runs as cautious: " + c.NoSandbox + "."}
	case HoldsHome(c.Project, c.Home):
		lower(Cautious, "auto never uses your home directory as a project; register a narrower directory with efr project add")
	case c.Project == "":
		notes = append(notes, "no project is registered here, so auto can write only $SCRATCH and /tmp; efr project add registers one")
	}
	return mode, notes
}

// DelegateMode is the mode of a subagent, which is never looser than its parent's.
func DelegateMode(wanted, parent Mode, hasSandbox bool) Mode {
	mode := min(wanted, parent)
	if mode == Auto && !hasSandbox {
		return Cautious
	}
	return mode
}

// OwnToolMode is the mode for a tool that another agent runs by itself. That is outside the sandbox and
// sees the real /tmp, so auto gives it no more than cautious does.
func OwnToolMode(mode Mode) Mode {
	if mode == Auto {
		return Cautious
	}
	return mode
}

// ConfiningMode says where the calls of a subagent run, given its own mode and then its ancestors'. Below
// an agent in auto that is still the sandbox, or a yes to a stricter subagent would run more freely than
// its parent can.
func ConfiningMode(ancestry []Mode) Mode {
	if slices.Contains(ancestry, Auto) {
		return Auto
	}
	return ancestry[0]
}

// tightenedBy applies the ruling of another mode of a subagent's ancestry. That can hold the call back, but
// does not say where it runs.
func (r Ruling) tightenedBy(other Ruling) Ruling {
	stricter := other.Decision < min(r.Decision, Sandbox)
	moreLocal := other.LocalOnly && r.Decision != Deny
	if !stricter && !moreLocal {
		return r
	}
	other.Placement, other.Grant = r.Placement, r.Grant
	if other.Decision != Deny {
		other.LocalOnly = other.LocalOnly || r.LocalOnly
	}
	if r.Decision < Sandbox {
		other.Liftable = other.Liftable && r.Liftable
	}
	return other
}

// Overruled tightens a ruling by a verdict on the whole call, which nothing then lifts.
func (r Ruling) Overruled(decision Decision, rule, reason string) Ruling {
	if decision < r.Decision || decision == Deny {
		r.Reasons = nil
	}
	if decision == Deny {
		r.LocalOnly, r.AsksFor = false, nil
	}
	r.Decision, r.Liftable = min(r.Decision, decision), false
	r.Reasons = append(slices.Clip(r.Reasons), reason)
	verdict := Verdict{Effect: Effect{Kind: UseTool, Part: "the tool"}, Decision: decision, Rule: rule, Reason: reason}
	r.Verdicts = slices.Insert(slices.Clip(r.Verdicts), 0, verdict)
	return r
}

// Outgrows reports whether a call that had a yes has come to need more while it waited.
func (r Ruling) Outgrows(approved Ruling, byReviewer bool) bool {
	if r.LocalOnly && !approved.LocalOnly {
		return true
	}
	return byReviewer && r.Decision == Ask
}
