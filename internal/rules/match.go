package rules

import (
	"slices"
	"strconv"
)

// lastRule returns the last of the user's rules that speaks about an effect, or nil. Its Effect is
// what it means for this effect: a denial that only may apply asks.
func (p *Policy) lastRule(e *Effect, c *concern) *Rule {
	for i := range slices.Backward(p.Rules) {
		decision, ok := p.applies(&p.Rules[i], e, c)
		if !ok {
			continue
		}
		rule := p.Rules[i]
		rule.Effect = decision
		if rule.Name == "" {
			rule.Name = "permissions.rules[" + strconv.Itoa(i) + "]"
		}
		return &rule
	}
	return nil
}

// applies returns what a rule means for an effect, and whether it speaks of it at all.
func (p *Policy) applies(r *Rule, e *Effect, c *concern) (Decision, bool) {
	if r.Effect == Allow {
		return Allow, p.lifts(r, e, c)
	}
	if !r.Action.covers(e) || c == requestIgnored {
		return Deny, false
	}
	fit := p.fit(r, e)
	decision := p.meaning(r, e, fit)
	switch {
	case fit == misses:
		return Deny, false
	case c == isSecret && decision != Deny:
		return decision, fit == fits && p.names(r, e, c) // a question would be looser than the built-in denial
	}
	return decision, true
}

// meaning returns the decision of a rule that asks or denies. Where it only may apply, it asks.
func (p *Policy) meaning(r *Rule, e *Effect, fit fit) Decision {
	ofPaths := r.Resource.Command == nil
	switch {
	case e.suspected():
		return Ask
	case fit == fits:
		return r.Effect
	case ofPaths && r.Effect == Deny && p.Mode == Auto && e.Source == FromShell && e.reads():
		return Sandbox // which hides the denied part of the tree
	case ofPaths && e.Writes() && !e.Some && !e.Implied:
		return r.Effect // the write takes the denied part with it
	}
	return Ask
}

// lifts reports whether an allowing rule reaches an effect.
func (p *Policy) lifts(r *Rule, e *Effect, c *concern) bool {
	if c.has(floor) || p.fit(r, e) != fits {
		return false
	}
	aboutCommands := r.Resource.Command != nil || r.Action == ActionExecute
	switch {
	case c.has(namedOnly):
		return r.Action.covers(e) && p.names(r, e, c)
	case aboutCommands && c.has(sensitive):
		return false
	case r.Action.covers(e):
		return true
	case r.Action == ActionExecute && r.Resource.Command != nil:
		return p.comesWithCommand(r, e, c)
	}
	return false
}

// comesWithCommand reports whether a rule that allows a command allows one of its other effects too.
func (p *Policy) comesWithCommand(r *Rule, e *Effect, c *concern) bool {
	if p.Mode == Auto && c.auto == Review {
		return true // it stands in for the reviewer
	}
	if c == writesSettings {
		return slices.ContainsFunc(r.Needs.Write, func(name string) bool { return Within(e.Path, p.Places.real(name)) })
	}
	if p.Mode == Auto && r.Needs.Outside && !e.Writes() {
		return true
	}
	// What a command does by its nature is allowed with it; where its arguments point is not.
	pointsSomewhere := e.Path != "" || e.Host != ""
	return e.Implied || !pointsSomewhere || c.cautious == Allow
}

// names reports whether a rule names the very place that an effect is held back for.
func (p *Policy) names(r *Rule, e *Effect, c *concern) bool {
	if c == usesSecretValue {
		return r.Resource.Secret != nil
	}
	under := p.Places.real(r.Resource.Under)
	if c == isSecret {
		return r.Resource.Class == ClassSecrets || p.Places.at(under)&secret != 0
	}
	return c == guardedDelete && under == e.Path && p.heldBy(e) == ""
}

func (a Action) covers(e *Effect) bool {
	switch a {
	case ActionRead:
		return e.reads() || e.Kind == Mention
	case ActionWrite:
		return e.Writes()
	case ActionNetwork:
		return e.reachesHost()
	case ActionExecute:
		return e.Path == "" && !e.Writes() && !e.reachesHost() && e.Kind != Settings
	}
	return a == ActionAny
}

// A fit is how well a rule's resource covers an effect.
type fit uint8

const (
	misses fit = iota
	mayFit     // part of a tree, or a command with words that are not known
	fits
)

func fitIf(ok bool) fit {
	if ok {
		return fits
	}
	return misses
}

func (p *Policy) fit(r *Rule, e *Effect) fit {
	resource, strict := &r.Resource, r.Effect == Allow
	switch {
	case resource.Any:
		return fits
	case resource.Secret != nil:
		return fitIf(resource.Secret.matches(p.Places, e))
	case resource.Host != "" && strict:
		return fitIf(MatchHost(resource.Host, e.Host))
	case resource.Host != "":
		// A line shows no port for some hosts, and a denial of one port then waits for the proxy.
		return fitIf(e.mayReach(resource.Host))
	case resource.Command != nil && e.Kind == UseTool:
		return fitIf(resource.Command.Program == e.Part)
	case resource.Command != nil:
		return resource.Command.fit(p.Places, e.Command, strict)
	case e.Path == "":
		inDir := e.Command != nil && ActionExecute.covers(e) && (r.Action == ActionExecute || r.Action == ActionAny)
		return fitIf(inDir && p.Places.holds(resource, e.Command.Dir))
	case p.Places.holds(resource, e.Path):
		// The root of a project is not in it: a write there can remove the whole.
		return fitIf(!strict || !resource.Project || !e.Writes() || e.Some || e.Path != p.Places.Project)
	case strict:
		return misses
	case e.Named != "" && p.Places.holds(resource, e.Named):
		return fits
	}
	if root := p.Places.rootOf(resource); e.coversTree() && below(root, e.Path) && e.reaches(entry{path: root, folder: true}) {
		return mayFit
	}
	return misses
}

func (p *Places) holds(r *Resource, path string) bool {
	if r.Class != "" {
		return p.class(path) == r.Class
	}
	return Within(path, p.rootOf(r))
}

// rootOf returns the directory that a resource stands for, if it is one.
func (p *Places) rootOf(r *Resource) string {
	if r.Project {
		return p.Project
	}
	return p.real(r.Under)
}

// DeniedPaths lists what the user's rules and capabilities close, for the sandbox to hide and to make
// read-only. The paths have their links resolved, and may not exist.
func (p Policy) DeniedPaths() (hidden, readOnly []string) {
	denied := func(kind Kind, path string) bool {
		rule := p.lastRule(&Effect{Kind: kind, Source: FromFileTool, Path: path}, readsPath)
		return rule != nil && rule.Effect == Deny
	}
	candidates := p.Places.Writable()
	for i := range p.Rules {
		if p.Rules[i].Effect == Deny {
			for _, path := range p.Places.extent(&p.Rules[i].Resource) {
				candidates = appendNew(candidates, path)
			}
		}
	}
	for _, path := range candidates {
		switch {
		case denied(Read, path):
			hidden = append(hidden, path)
		case denied(Write, path), !p.Capabilities.FileWrite && path != p.Places.Scratch:
			readOnly = append(readOnly, path)
		}
	}
	return hidden, readOnly
}

// extent lists the paths that a mount can close for a resource. The system's own files are left out,
// since no program starts without them.
func (p *Places) extent(r *Resource) []string {
	if r.Class == ClassUserConfig || r.Class == ClassUserData {
		return p.homeEntries
	}
	return []string{p.rootOf(r)}
}

// LiftsMask reports whether a rule of the user's allows reading a masked file, which every call may
// then read. The path has its links resolved.
func (p Policy) LiftsMask(path string) bool {
	if p.Places.IsSecret(path) {
		return false
	}
	rule := p.lastRule(&Effect{Kind: Read, Source: FromFileTool, Path: path, Masked: true}, isMasked)
	return rule != nil && rule.Effect == Allow
}
