package rules

import (
	"cmp"
	"slices"
	"strings"
)

// This file words a ruling for a person and for the model. It decides nothing.

// maxNamed bounds each list of a ruling, since one glob can name thousands of paths.
const maxNamed = 20

func appendNamed(list []string, item string) []string {
	if len(list) >= maxNamed {
		return list
	}
	return appendNew(list, item)
}

// explain gives the reasons of the verdicts that hold the call back, and what else a yes would mean.
func (j *judgement) explain(r *Ruling) {
	// A glob's routine reasons must not crowd out one that matters.
	var routine []string
	for i := range r.Verdicts {
		v, f := &r.Verdicts[i], &j.findings[i]
		switch {
		case v.Decision == Allow && j.letsThrough(f):
			r.LetThrough = appendNamed(r.LetThrough, f.effect.describe(j.Places.Short(f.effect.Path)))
		case v.Decision == Deny:
			r.Reasons = appendNamed(r.Reasons, v.Reason)
		case v.Decision > Review || r.Decision == Deny:
		case v.Routine():
			routine, r.AsksFor = appendNamed(routine, v.Reason), appendNamed(r.AsksFor, v.Effect.Part)
		default:
			r.Reasons, r.AsksFor = appendNamed(r.Reasons, v.Reason), appendNamed(r.AsksFor, v.Effect.Part)
		}
	}
	for _, reason := range routine {
		r.Reasons = appendNamed(r.Reasons, reason)
	}
	if r.Decision != Ask {
		return
	}
	if len(r.Reasons) == 0 {
		r.Reasons = []string{`the tool has approval = "always"`}
	}
	if r.Placement == AsUser {
		r.Reasons = appendNew(r.Reasons, j.outsideWarning())
		r.Reasons = appendNew(r.Reasons, j.maskWarnings()...)
	} else {
		r.Reasons = appendNew(r.Reasons, j.unmaskWarning(r))
	}
}

// outsideWarning says that a line of an auto turn runs with no sandbox, and which unread code with it.
func (j *judgement) outsideWarning() string {
	if !j.outside || !j.findings[0].effect.ofLine() {
		return ""
	}
	unread := j.unreadParts(j.commandsWith(j.leavesSandbox))
	const warning = "after a yes the whole line runs outside the sandbox, with your rights"
	if len(unread) == 0 {
		return warning
	}
	return warning + ", and so does code that efr has not read: " + strings.Join(unread, ", ")
}

// unmaskWarning says which unread code would see a masked file that a yes opens to the call.
func (j *judgement) unmaskWarning(r *Ruling) string {
	var files []string
	for i, f := range j.findings {
		if f.concern == isMasked && r.Verdicts[i].Decision == Ask {
			files = appendNamed(files, j.Places.Short(f.effect.Path))
		}
	}
	unread := j.unreadParts(nil)
	if len(files) == 0 || len(unread) == 0 {
		return ""
	}
	return "after a yes, code that efr has not read gets the real values in " + strings.Join(files, ", ") + ": " + strings.Join(unread, ", ")
}

// unreadParts names the parts of a line that run code which efr has not read, but for some commands.
func (j *judgement) unreadParts(except map[*Command]bool) (unread []string) {
	for _, f := range j.findings {
		command := f.effect.Command
		switch f.concern {
		case runsUnread, cannotKnow, cannotParse:
			unread = appendNamed(unread, f.effect.Part)
		case runsCommand:
			if command != nil && !command.FullyRead && !except[command] {
				unread = appendNamed(unread, f.effect.Part)
			}
		}
	}
	return unread
}

// maskWarnings names the masked files that a line would read on its way, with nothing to hide them.
func (j *judgement) maskWarnings() (warnings []string) {
	if j.Mode == Full {
		return nil
	}
	for _, f := range j.findings {
		var names []string
		for _, file := range f.effect.Covers {
			if !j.LiftsMask(file) {
				names = appendNamed(names, j.Places.Short(file))
			}
		}
		if len(names) > 0 {
			warnings = appendNamed(warnings, f.effect.Part+": it also reads "+strings.Join(names, ", ")+", which may hold secrets")
		}
	}
	return warnings
}

// words names an effect in a reason.
func (j *judgement) words(e *Effect) string {
	if e.Kind == Execute || e.Kind == Unknown || e.Kind == Unread || e.usesSecretValue() {
		return e.Part
	}
	return e.describe(j.Places.Short(e.Path))
}

// reason says why a built-in rule holds an effect back.
func (j *judgement) reason(f *finding) string {
	e, why := f.effect, f.concern.why
	switch {
	case f.holds != "":
		why = "it holds " + j.Places.Short(f.holds) + "; " + why
	case e.Detail != "" && (f.concern == runsCommand || f.concern == runsUnread):
		why = e.Detail
	case e.Detail != "" && f.concern != onlyReads:
		why = e.Detail + "; " + why
	case f.concern == writesOutside && j.Places.Project == "":
		why = "it lies outside $SCRATCH, and no project is registered here (efr project add)"
	case f.concern == usesLogin, f.concern == usesStandingLogin:
		why = ""
	}
	if e.Kind == Unparsed {
		return why
	}
	clauses := appendNew(nil, why, j.destination(e))
	if f.reserved != nil {
		clauses = append(clauses, f.reserved.why)
	}
	if e.Command != nil && e.Command.Suspected {
		clauses = append(clauses, "a program that efr does not know may run these words")
	}
	return j.words(e) + ": " + strings.Join(clauses, "; ")
}

// destination says where an exit really leads, and with which login.
func (j *judgement) destination(e *Effect) string {
	use := e.Login
	switch {
	case use == nil && e.Host != "" && e.Kind != Connect:
		return "it goes to " + e.Host
	case use == nil:
		return ""
	case use.Kind == SecretValue:
		return use.whoGetsSecret()
	case use.Kind == Signature:
		return "it uses " + use.Name()
	case use.Kind == ToolLogin:
		var opened []string
		for _, file := range use.Files {
			opened = append(opened, j.Places.Short(file))
		}
		opened = append(opened, use.Variables...)
		if len(opened) == 0 {
			return "it uses " + use.Name()
		}
		return "it uses " + use.Name() + " (" + strings.Join(opened, ", ") + ")"
	}
	text := "it reads from "
	if use.Write {
		text = "it goes to "
	}
	text += use.Destination() + ", with " + use.Name()
	if use.AgentSetRemote {
		text += "; a call of the agent's set or changed " + cmp.Or(remoteWords(use.Remote), "that address")
	}
	return text
}

func remoteWords(name string) string {
	if name == "" {
		return ""
	}
	return "the remote " + name
}

// ruleReason says that a rule of the user's asks or denies.
func (j *judgement) ruleReason(f *finding) string {
	reason := j.words(f.effect) + ": a rule of the user's asks first"
	if f.rule.Effect == Deny {
		reason = j.words(f.effect) + ": a rule of the user's denies it"
	}
	if f.rule.Reason != "" {
		reason += " (" + f.rule.Reason + ")"
	}
	if destination := j.destination(f.effect); destination != "" && f.rule.Effect != Deny {
		reason += "; " + destination
	}
	return reason
}

// letsThrough reports whether full mode allows an effect at which auto would have stopped.
func (j *judgement) letsThrough(f *finding) bool {
	e := f.effect
	switch {
	case j.Mode != Full, !f.concern.has(shownInFull), f.rule != nil:
		return false
	case f.concern == writesBoxed:
		return e.Source != FromShell
	case e.Kind != Login && e.Kind != Upload:
		return true
	}
	// One command is one action: a release is not also listed as an upload and a login.
	return !j.anyFinding(func(other *finding) bool {
		saysMore := other.effect.Kind == Publish || (other.effect.Kind == Upload && e.Kind == Login)
		return other.effect.Command == e.Command && saysMore
	})
}

// routineConcerns are those whose reason says no more than [Ruling.Describe] does.
var routineConcerns = []*concern{
	readsPath, writesOwn, writesBoxed, writesOutside, onlyReads, runsCommand, runsUnread, installs,
	allowedHost, knownHost, otherHost, uploads, usesLogin, changesUser,
}

// Routine reports whether a question can do without the verdict's reason, beside the description.
func (v *Verdict) Routine() bool {
	e := &v.Effect
	switch {
	case e.Command != nil && (e.Command.Altered || e.Command.Suspected):
		return false
	case e.Login != nil && (e.Login.AgentSetRemote || !e.Login.Lent()):
		return false
	case e.Detail != "" && e.Kind != Execute && e.Kind != Unread:
		return false
	}
	return isOf(v.Rule, routineConcerns...)
}

// isOf reports whether a verdict's rule is one of some built-in ones.
func isOf(rule string, concerns ...*concern) bool {
	_, name, _ := strings.Cut(rule, ": ")
	return slices.ContainsFunc(concerns, func(c *concern) bool { return c.name == name })
}
