package rules

import (
	"reflect"
	"slices"
	"strings"
)

// Narrowest returns the rules that the answers "c" and "a" add, so that a call runs unasked. They cover
// a command with its subcommand in this project, but only the exact words of an interpreter, a wrapper,
// or a command that deletes, sends data or leaves the sandbox. It returns none if no rule should or can
// lift the question: a floor or a guarded delete asks, or the line cannot be known.
func Narrowest(policy Policy, ruling Ruling) []Rule {
	isQuestion := ruling.Decision == Ask || ruling.Decision == Review
	if !isQuestion || ruling.GuardsDelete {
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
	// A rule for each file of a glob would never apply again, and nobody would read them all.
	const maxPaths = 3
	added := policy.Rules[given:]
	ofPaths := slices.DeleteFunc(slices.Clone(added), func(r Rule) bool { return r.Resource.Under == "" })
	if ruling.Decision < Sandbox || len(ofPaths) > maxPaths {
		return nil
	}
	return added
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
	case e.usesSecretValue():
		rule = p.secretRule(e)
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
		rule.Resource.Command = p.patternFor(ruling, e.Command)
		if rule.Resource.Command == nil {
			return rule, false
		}
		concern, _ := p.classify(e)
		switch {
		case p.Mode == Auto && concern.has(leaves):
			rule.Needs.Outside = true
		case !e.reachesHost():
		case p.Mode == Auto && ruling.Verdicts[i].Decision == Ask, p.Mode != Auto && e.Host != "" && !e.Implied:
			rule.Action = ActionNetwork // allowing the command to run does not reach this far
		}
	default:
		return rule, false
	}
	return rule, rule.Check() == nil
}

// patternFor returns the pattern of a lasting yes to a command, in the project or the directory that it
// runs in, or nil if its words are not known.
func (p *Policy) patternFor(ruling *Ruling, command *Command) *CommandPattern {
	pattern := &CommandPattern{Program: quoteWord(command.Program), Under: p.Places.Short(command.Dir)}
	if command.File != "" {
		pattern.Program = p.Places.Short(command.File)
	}
	switch {
	case Within(command.Dir, p.Places.Project):
		pattern.Under = "project"
	case Within(command.Dir, p.Places.Scratch):
		pattern.Under = "scratch"
	}
	words := command.Args[:command.Stem]
	if !command.Open || slices.ContainsFunc(ruling.Verdicts, func(v Verdict) bool { return v.Effect.Command == command && v.Effect.isGrave() }) {
		words, pattern.MaxOperands, pattern.MaxOptions = command.Args, new(int), new(int)
	}
	for _, word := range words {
		if strings.Contains(word, UnknownWord) {
			return nil
		}
		pattern.Args = append(pattern.Args, quoteWord(word))
	}
	return pattern
}

// isGrave reports whether other words could make the effect's command do harm that this yes did not mean.
func (e *Effect) isGrave() bool {
	switch e.Kind {
	case Delete, Upload, Publish, RemoteDelete, Outlive, Detach, Container, Signal:
		return true
	case Login:
		return e.Login == nil
	default:
		_, mayDiscard := discardingWords(e.Command)
		return mayDiscard
	}
}
