package rules

import "slices"

// followOutside finds out whether a call in auto leaves the sandbox, and if so holds against it all
// else in the line that efr has not read: that would leave with it.
func (c *call) followOutside() {
	exits := map[*Command]bool{}
	onlyWrites, wholeLine := true, false
	for i := range c.findings {
		if f := &c.findings[i]; c.leaves(f) {
			c.outside, exits[f.effect.Command] = true, true
			onlyWrites = onlyWrites && f.effect.Writes()
			wholeLine = wholeLine || f.effect.Kind == Outside
		}
	}
	if !c.outside {
		return
	}
	// What the model asks to run outside is the one command of the line that is no helper.
	if wholeLine && len(exits) == 1 {
		if i := slices.IndexFunc(c.findings, func(f finding) bool { return f.concern == runsCommand }); i >= 0 {
			for _, f := range c.findings {
				exits[f.effect.Command] = exits[f.effect.Command] || f.effect.Part == c.findings[i].effect.Part
			}
		}
	} else {
		wholeLine = false
	}
	for i := range c.findings {
		f := &c.findings[i]
		command := f.effect.Command
		isExit := command != nil && exits[command]
		switch f.concern {
		case runsCommand:
			if command != nil && (command.FullyRead && (isExit || onlyWrites) || isExit && (!onlyWrites || f.grantsOutside())) {
				continue
			}
		case runsUnread:
			if wholeLine && isExit {
				continue
			}
		case cannotKnow:
		default:
			continue
		}
		f.concern = unreadOutside
	}
}

func (f *finding) grantsOutside() bool { return f.allowedByRule() && f.rule.Needs.Outside }

// leaves reports whether an effect can only take place outside the sandbox.
func (c *call) leaves(f *finding) bool {
	e := f.effect
	switch {
	case e.Source != FromShell && e.Source != FromNeeds && e.Source != FromCustomTool:
		return false
	case f.concern.has(leaves) || f.grantsOutside():
		return true
	case !e.NeedsParent || !e.Writes():
		return false
	case f.concern == writesUnseen:
		return e.Kind == Delete || !e.Folder // a mount cannot be removed or replaced from within
	}
	madeAhead := e.Kind == Write && e.Folder && c.runsOtherCode()
	return !madeAhead && !c.Places.SandboxWrites(e.Path)
}

// runsOtherCode reports whether the line holds a command that does more than efr can see. A directory
// that such a line makes is made for it beforehand, so that it can stay in the sandbox.
func (c *call) runsOtherCode() bool {
	return slices.ContainsFunc(c.findings, func(f finding) bool {
		return f.concern == runsCommand && (f.effect.Command == nil || !f.effect.Command.FullyRead)
	})
}

// place says where the call runs, at once or after a yes, and with which grant.
func (c *call) place(decision Decision) (Placement, Grant) {
	confined := slices.ContainsFunc(c.findings, func(f finding) bool { return c.confines(f.effect) })
	switch {
	case confined:
		return InSandbox, c.sandboxGrant()
	case decision == Allow && (c.Mode < Auto || c.Profile != Standard) && c.onlyReads():
		return Held, c.heldGrant()
	}
	grant := Grant{Outside: c.outside}
	for _, f := range c.findings {
		kind := f.effect.Kind
		grant.Outlive = grant.Outlive || kind == Outlive || kind == Detach
		grant.Password = grant.Password || kind == ChangeUser || kind == Login || kind == Upload || kind == Publish
	}
	return AsUser, grant
}

// onlyReads reports whether the call is a line that runs unasked because its commands are read-only.
func (c *call) onlyReads() bool {
	return len(c.findings) > 0 && !slices.ContainsFunc(c.findings, func(f finding) bool {
		e := f.effect
		plain := e.reads() || e.Kind == Write || f.concern == onlyReads || f.concern == onlyWraps
		return f.concern != requestIgnored && (e.Source != FromShell || !plain)
	})
}

func (c *call) heldGrant() Grant {
	var grant Grant
	for _, f := range c.findings {
		if f.effect.Kind == Write && f.concern != requestIgnored {
			grant.Write = appendNew(grant.Write, f.effect.Path)
		}
		c.unmask(&grant, f)
	}
	return grant
}

func (c *call) sandboxGrant() Grant {
	var grant Grant
	git, other := false, false
	for _, f := range c.findings {
		e := f.effect
		switch {
		case e.Writes() && e.Path != "" && (!c.Places.SandboxWrites(e.Path) || f.concern == writesUnseen || f.concern == isMasked || f.allowedByRule()):
			grant.addWrite(e)
		case e.Kind == Connect && (f.concern == otherHost || e.Source == FromNeeds || f.rule != nil):
			grant.Hosts = appendNew(grant.Hosts, e.Host)
		case e.Kind == Socket:
			grant.Sockets = appendNew(grant.Sockets, e.Path)
		case e.Kind == Device:
			grant.Devices = appendNew(grant.Devices, e.Path)
		case e.Kind == Execute && e.Command != nil:
			grant.Checkout = grant.Checkout || e.Command.Checkout
			git = git || e.Command.PlainGit
			other = other || !e.Command.PlainGit && !e.Command.ReadOnly && !e.Command.FullyRead
		}
		other = other || e.Kind == Unknown || e.Kind == Unread || e.Kind == Unparsed || e.Kind == Delete && e.Path == ""
		c.unmask(&grant, f)
		if f.allowedByRule() {
			c.addNeeds(&grant, f.rule.Needs)
		}
	}
	grant.PlainGit = git && !other
	return grant
}

func (g *Grant) addWrite(e *Effect) {
	path := e.Path
	if e.Folder {
		path += "/"
	}
	if !slices.ContainsFunc(g.Write, func(dir string) bool { return dir[len(dir)-1] == '/' && Within(e.Path, dir[:len(dir)-1]) }) {
		g.Write = appendNew(g.Write, path)
	}
}

// unmask opens what the user let this call read: a masked file, a secret or a part of a denied tree.
func (c *call) unmask(g *Grant, f finding) {
	e := f.effect
	if e.Path == "" {
		return
	}
	reopened := f.allowedByRule() && e.reads() && slices.ContainsFunc(c.Rules, func(r Rule) bool {
		return r.Effect == Deny && r.Action.covers(e) && c.fit(&r, e) == fits
	})
	if f.concern == isMasked || f.concern == isSecret || reopened {
		g.Unmask = appendNew(g.Unmask, e.Path)
	}
}

// addNeeds adds a rule's needs, less what a floor closes.
func (c *call) addNeeds(g *Grant, needs Grant) {
	add := func(list, paths []string) []string {
		for _, name := range paths {
			if path := c.Places.real(name); c.Places.at(path)&(vault|secret|ownConfig|ownData|ownFile) == 0 {
				list = appendNew(list, path)
			}
		}
		return list
	}
	g.Write, g.Sockets, g.Devices = add(g.Write, needs.Write), add(g.Sockets, needs.Sockets), add(g.Devices, needs.Devices)
	for _, host := range needs.Hosts {
		g.Hosts = appendNew(g.Hosts, host)
	}
}
