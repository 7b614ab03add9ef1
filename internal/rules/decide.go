package rules

// Decide judges each effect by the mode's built-in rules, the user's rules and the floors. The
// strictest verdict decides the call, and a call with no effects is denied.
func Decide(policy Policy, effects []Effect) Ruling {
	if len(effects) == 0 {
		return Ruling{}.Overruled(Deny, "floor: no effects", "the call names nothing that it would do, so efr cannot judge it")
	}
	if policy.FromPhone && policy.Approval == ApprovalNever {
		policy.Approval = ApprovalPolicy
	}
	ruling := decideIn(policy.Mode, policy, effects)
	for _, mode := range policy.Ancestry {
		if mode != policy.Mode {
			ruling = ruling.tightenedBy(decideIn(mode, policy, effects))
		}
	}
	if policy.FromPhone && Has(effects, Settings) {
		return ruling.Overruled(Deny, "floor: the phone", "a turn from the phone never changes settings")
	}
	return ruling
}

func decideIn(mode Mode, policy Policy, effects []Effect) Ruling {
	policy.Mode = mode
	j := judgement{Policy: &policy, findings: make([]finding, len(effects)), unread: RunsUnread(effects)}
	for i := range effects {
		j.findings[i] = policy.examine(&effects[i])
	}
	// Where the call runs is settled first, since each verdict depends on what confines its effect.
	if policy.Mode == Auto {
		j.outside = j.anyFinding(j.leavesSandbox)
		j.reserveForUser()
	}

	verdicts := make([]Verdict, len(effects))
	for i := range j.findings {
		verdicts[i] = j.verdict(&j.findings[i])
	}
	j.askBeforeLeaving(verdicts)

	ruling := Ruling{Decision: strictest(verdicts), Verdicts: verdicts}
	if policy.Approval == ApprovalAlways {
		ruling.Decision = min(ruling.Decision, Ask)
	}
	if ruling.Decision != Deny {
		ruling.Placement, ruling.Grant = j.place(ruling.Decision)
	}
	j.markQuestion(&ruling)
	j.explain(&ruling)
	return ruling
}

// A judgement is the work of deciding one call.
type judgement struct {
	*Policy
	findings []finding
	// outside says that, in auto, the call runs with no sandbox.
	outside bool
	// unread says that the call runs code that efr has not read.
	unread bool
	// only is the plain command to which the reviewer may give a wide grant, if the call needs one.
	only *PlainCommand
}

// A finding is what the built-in rules and the user's say about one effect.
type finding struct {
	effect  *Effect
	concern *concern
	// holds is the place for which a tree effect is held back.
	holds string
	rule  *Rule
	// reserved, if set, takes an exit from the reviewer and gives it to the user.
	reserved *reservation
	// firm says that no hook may lift the verdict.
	firm bool
}

func (p *Policy) examine(e *Effect) finding {
	f := finding{effect: e}
	f.concern, f.holds = p.classify(e)
	if f.concern != staysInConversation {
		f.rule = p.lastRule(e, f.concern)
	}
	return f
}

func (f *finding) allowedByRule() bool { return f.rule != nil && f.rule.Effect == Allow }

func (j *judgement) anyFinding(test func(*finding) bool) bool {
	for i := range j.findings {
		if test(&j.findings[i]) {
			return true
		}
	}
	return false
}

func strictest(verdicts []Verdict) Decision {
	decision := Allow
	for i := range verdicts {
		decision = min(decision, verdicts[i].Decision)
	}
	return decision
}

// verdict decides one effect. Each step may overrule the one before it, so the order is the precedence.
func (j *judgement) verdict(f *finding) Verdict {
	v := j.builtIn(f)
	asksLocally := v.Decision == Ask && j.onlyThisMachineAnswers(f)
	j.applyApprovalNever(f, &v)
	j.applyRule(f, &v)
	j.narrow(f, &v)
	v.LocalOnly = asksLocally && v.Decision == Ask
	return v
}

// builtIn is the verdict of the mode's own rules.
func (j *judgement) builtIn(f *finding) Verdict {
	v := Verdict{Effect: *f.effect, Decision: f.concern.in(j.modeFor(f)), Rule: j.Mode.String() + ": " + f.concern.name}
	f.firm = f.concern.has(floor | sensitive)
	if f.concern.has(floor) {
		v.Rule = "floor: " + f.concern.name
	}
	if f.reserved != nil && v.Decision > Ask {
		v.Decision, v.Rule = Ask, j.Mode.String()+": "+f.reserved.name
	}
	switch {
	case v.Decision == Sandbox:
		v.Decision = j.unasked(f.effect)
	case v.Decision <= Review:
		v.Reason = j.reason(f)
	}
	return v
}

// modeFor returns the column of the built-in rules that an effect is judged by.
func (j *judgement) modeFor(f *finding) Mode {
	reliesOnSandbox := f.concern.auto == Sandbox && f.concern.full == Ask
	switch {
	case j.Mode != Auto:
		return j.Mode
	case f.effect.Source == FromFileTool:
		return Cautious
	case j.outside && reliesOnSandbox:
		return Full // no sandbox hides a secret, ends a process or bounds a delete
	}
	return Auto
}

func (j *judgement) onlyThisMachineAnswers(f *finding) bool {
	if f.concern.has(localInAuto) {
		return j.Mode == Auto
	}
	return f.concern.has(local)
}

// confines reports whether an effect takes place in auto's sandbox.
func (j *judgement) confines(e *Effect) bool {
	if j.Mode != Auto || j.outside {
		return false
	}
	if e.Source == FromCustomTool {
		return e.Traits.Confinable
	}
	return e.ofLine()
}

// unasked is the decision on an effect that needs no yes.
func (j *judgement) unasked(e *Effect) Decision {
	if j.confines(e) {
		return Sandbox
	}
	return Allow
}

func (j *judgement) applyApprovalNever(f *finding, v *Verdict) {
	isQuestion := v.Decision == Ask || v.Decision == Review
	if j.Approval == ApprovalNever && isQuestion && !f.concern.has(floor|neverSkipped) {
		v.Decision, v.Rule, v.Reason = j.unasked(f.effect), `approval = "never"`, ""
	}
}

func (j *judgement) applyRule(f *finding, v *Verdict) {
	switch rule := f.rule; {
	case rule == nil:
	case f.concern.has(floor) && rule.Effect >= v.Decision: // a rule can only tighten a floor
	case rule.Effect == Sandbox && j.confines(f.effect): // the sandbox hides what the rule denies
	case rule.Effect == Allow:
		if j.ruleMayAnswer(f, v.Decision) {
			v.Decision, v.Rule, v.Reason = j.unasked(f.effect), rule.Name, ""
		}
	default:
		v.Decision, v.Rule = min(rule.Effect, Ask), rule.Name
		v.Reason = j.ruleReason(f)
		f.firm = f.firm || v.Decision == Deny
	}
}

// ruleMayAnswer reports whether an allowing rule settles an effect. In auto, allowing a command stands
// in for the reviewer only. To stand in for the user, a rule must say more than that the command may run.
func (j *judgement) ruleMayAnswer(f *finding, decision Decision) bool {
	rule, e := f.rule, f.effect
	switch {
	case j.Mode != Auto:
		return true
	case f.reserved != nil:
		return f.reserved.liftable && rule.Action == ActionNetwork && rule.Resource.Command != nil
	case decision == Ask:
		return e.Path != "" || rule.Needs.Outside || rule.Action == ActionNetwork
	case e.Login != nil && e.Login.AgentSetRemote && e.Login.Write:
		return rule.Resource.Host != "" // who allowed "git push" did not mean a destination of the agent's
	}
	return true
}

// markQuestion says who may answer a ruling's question, and how long it waits.
func (j *judgement) markQuestion(r *Ruling) {
	r.Liftable = r.Decision <= Review
	for i, v := range r.Verdicts {
		if v.Decision > Review {
			continue
		}
		f := &j.findings[i]
		// A hook that lifts a denial lifts the questions behind it too, so those count as well.
		if f.firm || f.concern.has(local) {
			r.Liftable = false
		}
		if r.Decision != Deny {
			r.LocalOnly = r.LocalOnly || v.LocalOnly
			r.GuardsDelete = r.GuardsDelete || f.concern.has(deletes)
		}
	}
	r.Liftable = r.Liftable && !r.LocalOnly
}
