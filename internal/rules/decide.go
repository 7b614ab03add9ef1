package rules

// Decide judges each effect by the mode's built-in rules, the user's rules and the floors. The
// strictest verdict decides the call.
func Decide(policy Policy, effects []Effect) Ruling {
	call := call{Policy: &policy, findings: make([]finding, len(effects))}
	for i := range effects {
		call.findings[i] = policy.examine(&effects[i])
	}
	if policy.Mode == Auto {
		call.followOutside()
	}
	ruling := Ruling{Decision: Allow, Liftable: true, Verdicts: make([]Verdict, len(effects))}
	for i := range call.findings {
		ruling.Verdicts[i] = call.verdict(&call.findings[i])
		ruling.Decision = min(ruling.Decision, ruling.Verdicts[i].Decision)
	}
	call.summarize(&ruling)
	if policy.Approval == ApprovalAlways && ruling.Decision > Ask {
		ruling.Decision = Ask
		ruling.Reasons = append(ruling.Reasons, `the tool has approval = "always"`)
	}
	ruling.Liftable = ruling.Liftable && ruling.Decision <= Review && !ruling.LocalOnly
	if ruling.Decision != Deny {
		ruling.Placement, ruling.Grant = call.place(ruling.Decision)
	}
	return ruling
}

// A call is the work of deciding one list of effects.
type call struct {
	*Policy
	findings []finding
	// outside says that, in auto, the call runs with no sandbox.
	outside bool
}

// A finding is what the built-in rules and the user's say about one effect.
type finding struct {
	effect  *Effect
	concern *concern
	holds   string
	rule    *Rule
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

// modeFor returns the column of the built-in rules that an effect is judged by.
func (c *call) modeFor(f *finding) Mode {
	switch {
	case c.Mode != Auto:
		return c.Mode
	case f.effect.Source == FromFileTool:
		return Cautious
	case c.outside && f.concern.auto == Sandbox && f.concern.full == Ask:
		return Full // no sandbox hides a secret, ends a process or bounds a delete
	}
	return Auto
}

func (c *call) verdict(f *finding) Verdict {
	mode, row := c.modeFor(f), f.concern
	v := Verdict{Effect: *f.effect, Decision: row.in(mode), Rule: c.Mode.String() + ": " + row.name}
	if row.has(floor) {
		v.Rule = "floor: " + row.name
	}
	if v.Decision == Sandbox && !c.confines(f.effect) {
		v.Decision = Allow
	}
	f.firm = row.has(floor | sensitive)
	if v.Decision <= Review {
		v.Reason = c.reason(f)
	}
	if c.Approval == ApprovalNever && (v.Decision == Ask || v.Decision == Review) && !row.has(floor|neverSkipped) {
		v.Decision, v.Rule, v.Reason = c.unasked(f.effect), `approval = "never"`, ""
	}
	c.applyRule(f, &v)
	c.narrow(f, &v)
	v.LocalOnly = v.Decision == Ask && (row.has(local) && row.in(mode) == Ask || row.has(localInAuto) && mode == Auto)
	return v
}

// confines reports whether an effect takes place in auto's sandbox.
func (c *call) confines(e *Effect) bool {
	sandboxed := e.Source == FromShell || e.Source == FromNeeds || e.Source == FromCustomTool && e.Traits.Confinable
	return c.Mode == Auto && !c.outside && sandboxed
}

func (c *call) unasked(e *Effect) Decision {
	if c.confines(e) {
		return Sandbox
	}
	return Allow
}

func (c *call) applyRule(f *finding, v *Verdict) {
	switch rule := f.rule; {
	case rule == nil, f.concern.has(floor) && rule.Effect >= v.Decision:
	case rule.Effect == Sandbox && c.confines(f.effect):
	case rule.Effect == Allow:
		// In auto, allowing a command stands in for the reviewer. For the user it takes needs.outside.
		forUser := c.Mode == Auto && v.Decision == Ask && f.effect.Path == ""
		if !forUser || rule.Needs.Outside || rule.Action == ActionNetwork {
			v.Decision, v.Rule, v.Reason = c.unasked(f.effect), rule.Name, ""
		}
	default:
		v.Decision, v.Rule = min(rule.Effect, Ask), rule.Name
		v.Reason = c.words(f.effect) + ": a rule of the user's asks first"
		if v.Decision == Deny {
			v.Reason, f.firm = c.words(f.effect)+": a rule of the user's denies it", true
		}
		if rule.Reason != "" {
			v.Reason += " (" + rule.Reason + ")"
		}
	}
}

// words names an effect in a reason.
func (c *call) words(e *Effect) string {
	if e.Kind == Execute || e.Kind == Unknown || e.Kind == Unread {
		return e.Part
	}
	return e.describe(c.Places.Short(e.Path))
}

func (c *call) reason(f *finding) string {
	e, why := f.effect, f.concern.why
	switch {
	case f.holds != "":
		why = "it holds " + c.Places.Short(f.holds) + "; " + why
	case e.Detail != "" && (f.concern == runsCommand || f.concern == runsUnread):
		why = e.Detail
	case e.Detail != "" && f.concern != onlyReads:
		why = e.Detail + "; " + why
	case f.concern == writesOutside && c.Places.Project == "":
		why = "it lies outside $SCRATCH, and no project is registered here (efr project add)"
	}
	if e.Kind == Unparsed {
		return why
	}
	return c.words(e) + ": " + why
}

// maxNamed bounds each list of a ruling, since one glob can name thousands of paths.
const maxNamed = 20

// summarize gives the reasons of the verdicts that hold the call back.
func (c *call) summarize(r *Ruling) {
	add := func(list []string, item string) []string {
		if len(list) >= maxNamed {
			return list
		}
		return appendNew(list, item)
	}
	for i := range r.Verdicts {
		v, f := &r.Verdicts[i], &c.findings[i]
		if c.Mode == Full && v.Decision == Allow && c.letsThrough(f) {
			r.LetThrough = add(r.LetThrough, f.effect.describe(c.Places.Short(f.effect.Path)))
		}
		if v.Decision > Review {
			continue
		}
		// A hook that lifts a denial lifts the questions behind it too.
		r.Liftable = r.Liftable && !f.firm && !f.concern.has(local)
		if r.Decision == Deny && v.Decision != Deny {
			continue
		}
		r.Reasons = add(r.Reasons, v.Reason)
		if v.Decision != Deny {
			r.AsksFor = add(r.AsksFor, v.Effect.Part)
			r.LocalOnly = r.LocalOnly || v.LocalOnly
			r.GuardsDelete = r.GuardsDelete || f.concern.has(deletes)
		}
	}
}

// letsThrough reports whether auto would have stopped at an effect that full mode allows.
func (c *call) letsThrough(f *finding) bool {
	if !f.concern.has(shownInFull) || f.rule != nil || f.concern == writesBoxed && f.effect.Source == FromShell {
		return false
	}
	if f.effect.Kind != Login && f.effect.Kind != Upload {
		return true
	}
	// One command is one action: a forced push is not also listed as an upload and a login.
	for _, other := range c.findings {
		if e := other.effect; e.Command == f.effect.Command && (e.Kind == Publish || e.Kind == Upload && f.effect.Kind == Login) {
			return false
		}
	}
	return true
}
