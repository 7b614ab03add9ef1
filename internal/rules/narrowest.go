package rules

import (
	"reflect"
	"slices"
	"strings"
)

// Narrowest returns the narrowest rules that would let a call run unasked, for the answers "c" and
// "a". It returns none if no rule should or can: a floor or a guarded delete asks, or the line cannot
// be known.
func Narrowest(policy Policy, ruling Ruling) []Rule {
	if ruling.Decision != Ask && ruling.Decision != Review || ruling.GuardsDelete {
		return nil
	}
	effects := make([]Effect, len(ruling.Verdicts))
	for i, v := range ruling.Verdicts {
		effects[i] = v.Effect
	}
	given := len(policy.Rules)
	policy.Rules = slices.Clone(policy.Rules)
	// One rule may settle several verdicts, so the call is decided again after each.
	for range maxNamed {
		i := firstQuestion(ruling.Verdicts)
		if i < 0 {
			break
		}
		rule, ok := policy.ruleFor(&ruling, i)
		if !ok || slices.ContainsFunc(policy.Rules[given:], func(r Rule) bool { return reflect.DeepEqual(r, rule) }) {
			return nil
		}
		policy.Rules = append(policy.Rules, rule)
		ruling = Decide(policy, effects)
	}
	if ruling.Decision < Sandbox {
		return nil
	}
	return policy.Rules[given:]
}

// firstQuestion finds the verdict to settle next: a command's before those of what it does.
func firstQuestion(verdicts []Verdict) int {
	if i := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Decision <= Review && v.Effect.Kind == Execute }); i >= 0 {
		return i
	}
	return slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Decision <= Review })
}

func (p *Policy) ruleFor(ruling *Ruling, i int) (Rule, bool) {
	e := &ruling.Verdicts[i].Effect
	rule := Rule{Action: ActionExecute, Effect: Allow}
	switch {
	case e.Kind == UseTool:
		rule.Resource.Command = &CommandPattern{Program: e.Part}
	case e.Kind == Connect && e.Host != "" && !e.Implied:
		rule.Action, rule.Resource.Host = ActionNetwork, e.Host
	case e.Path != "" && !e.Implied && (e.Writes() || ActionRead.covers(e)):
		rule.Action, rule.Resource.Under = ActionRead, p.Places.Short(e.Path)
		if e.Writes() {
			rule.Action = ActionWrite
		}
	case e.Command != nil && e.Kind != Unknown:
		if rule.Resource.Command = p.exactly(e.Command); rule.Resource.Command == nil {
			return rule, false
		}
		if e.reachesHost() && e.Host != "" && !e.Implied && p.Mode != Auto {
			rule.Action = ActionNetwork
		}
		rule.Needs.Outside = ruling.Grant.Outside && slices.ContainsFunc(ruling.Verdicts, func(v Verdict) bool {
			return v.Effect.Command == e.Command && v.Decision == Ask
		})
	default:
		return rule, false
	}
	return rule, rule.Check() == nil
}

// exactly returns a pattern for these very words, in the project or the directory that they run in.
func (p *Policy) exactly(command *Command) *CommandPattern {
	none := 0
	pattern := &CommandPattern{Program: quoteWord(command.Program), MaxOperands: &none, MaxOptions: &none, Under: p.Places.Short(command.Dir)}
	if command.File != "" {
		pattern.Program = p.Places.Short(command.File)
	}
	switch {
	case Within(command.Dir, p.Places.Project):
		pattern.Under = "project"
	case Within(command.Dir, p.Places.Scratch):
		pattern.Under = "scratch"
	}
	for _, arg := range command.Args {
		if strings.Contains(arg, UnknownWord) {
			return nil
		}
		pattern.Args = append(pattern.Args, quoteWord(arg))
	}
	return pattern
}
