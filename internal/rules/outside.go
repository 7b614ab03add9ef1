package rules

// This file holds the promise that nothing runs unconfined in auto on the reviewer's word alone.

// leavesSandbox reports whether an effect can only take place outside the sandbox.
func (j *judgement) leavesSandbox(f *finding) bool {
	e := f.effect
	switch {
	case !e.ofLine() && e.Source != FromCustomTool:
		return false
	case e.suspected():
		return false // a guess never takes a line out of the sandbox
	case f.sentOutsideByRule():
		return true
	case f.concern == writesStartup && f.allowedByRule():
		return e.NeedsParent // else a mount opens that one file
	case f.concern == writesUnseen && e.NeedsParent:
		return !j.Places.canReplace(e.Path)
	}
	return f.concern.has(leaves)
}

func (f *finding) sentOutsideByRule() bool { return f.allowedByRule() && f.rule.Needs.Outside }

// askBeforeLeaving is the last word on a line that runs outside. Unless the user is asked anyway, each
// part of it must be one that they have sent there themselves, by a rule with needs.outside.
func (j *judgement) askBeforeLeaving(verdicts []Verdict) {
	if !j.outside || j.Approval == ApprovalNever || strictest(verdicts) <= Ask {
		return
	}
	sent := j.commandsWith((*finding).sentOutsideByRule)
	for i := range verdicts {
		f, v := &j.findings[i], &verdicts[i]
		if !f.effect.ofLine() {
			continue // a tool of the user's is their own program, and runs none of the agent's code
		}
		if v.Decision == Review || !f.goesWith(sent) {
			v.Decision, v.Rule = Ask, "auto: outside"
			v.Reason = j.words(f.effect) + ": no rule of yours lets it run outside the sandbox"
		}
	}
}

// commandsWith returns the commands of which some finding passes a test.
func (j *judgement) commandsWith(test func(*finding) bool) map[*Command]bool {
	commands := map[*Command]bool{}
	for i := range j.findings {
		if f := &j.findings[i]; f.effect.Command != nil && test(f) {
			commands[f.effect.Command] = true
		}
	}
	return commands
}

// goesWith reports whether an effect may share what a rule grants to some commands: it is one of
// theirs, or it belongs to a filter such as head, which runs no other code and reads no file.
func (f *finding) goesWith(commands map[*Command]bool) bool {
	switch {
	case len(commands) == 0:
		return false
	case commands[f.effect.Command], f.effect.Kind == Look:
		return true
	}
	return f.concern == onlyReads || f.concern == onlyWraps || f.concern == writesOwn
}
