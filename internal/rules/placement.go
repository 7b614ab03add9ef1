package rules

import (
	"path/filepath"
	"reflect"
	"slices"
)

// place says where the call runs, at once or after a yes, and with which grant.
func (j *judgement) place(decision Decision) (Placement, Grant) {
	confined := j.anyFinding(func(f *finding) bool { return j.confines(f.effect) })
	switch {
	case confined && j.onlyLooksAtMachine() && j.isConfirmed():
		return Landlocked, Grant{Line: LineFacts{AllRead: true}}
	case confined:
		return InSandbox, j.sandboxGrant()
	case decision == Allow && j.unaskedForReadingOnly():
		return Landlocked, j.landlockedGrant()
	}
	return AsUser, j.unconfinedGrant()
}

// onlyLooksAtMachine reports whether a line asks after processes, sockets or sizes, and reads and writes
// no file. The sandbox would show it a machine that is not the user's.
func (j *judgement) onlyLooksAtMachine() bool {
	looks := false
	for _, f := range j.findings {
		e := f.effect
		if e.Command == nil || !e.Command.ReadOnly || j.Places.InPrivateTmp(e.Command.Dir) {
			return false
		}
		takesSizes := (e.Kind == Look || e.Kind == LookTree) && machineViewers[e.Command.Program] && !j.Places.InPrivateTmp(e.Path)
		if e.Kind != Execute && !takesSizes {
			return false
		}
		looks = looks || machineViewers[e.Command.Program]
	}
	return looks
}

// unaskedForReadingOnly reports whether the call is a line that needs no yes because its commands are read-only.
func (j *judgement) unaskedForReadingOnly() bool {
	if j.Mode >= Auto && j.Profile == Standard {
		return false
	}
	return !j.anyFinding(func(f *finding) bool {
		switch e := f.effect; {
		case f.concern == requestIgnored:
			return false
		case e.Source != FromShell:
			return true
		case e.OnlySets:
			return true // nothing runs that could be held, and what a confined call sets would not last
		default:
			return !e.reads() && e.Kind != Write && f.concern != onlyReads && f.concern != onlyWraps
		}
	})
}

func (j *judgement) unconfinedGrant() Grant {
	grant := Grant{Outside: j.outside}
	for _, f := range j.findings {
		switch e := f.effect; e.Kind {
		case Outlive, Detach:
			grant.Outlive = true
		case ChangeUser, Login, Upload, Publish:
			grant.Password = true
		default:
			grant.Password = grant.Password || e.Login != nil
		}
	}
	return grant
}

func (j *judgement) landlockedGrant() Grant {
	grant := j.named()
	for i := range j.findings {
		f := &j.findings[i]
		if f.effect.Kind == Write && f.concern != requestIgnored {
			grant.Write = appendNew(grant.Write, f.effect.Path)
		}
		if command := f.effect.Command; command != nil && command.Program == "git" {
			grant.Filters = true
		}
		j.unmask(&grant, f)
	}
	return grant
}

// sandboxGrant opens what the call's exits need. It holds only once each of them has had its yes.
func (j *judgement) sandboxGrant() Grant {
	grant := j.named()
	grant.Only, grant.PlainGit = j.only, j.onlyPlainGit()
	for i := range j.findings {
		f := &j.findings[i]
		switch e := f.effect; {
		case e.Writes() && e.Path != "":
			j.grantWrite(&grant, f)
		case e.Login != nil:
			j.grantLogin(&grant, e)
		case e.Kind == Connect:
			if f.concern == otherHost || e.Source == FromNeeds || f.rule != nil {
				grant.Hosts = appendNew(grant.Hosts, e.Host)
			}
		case e.reachesHost():
			grant.Hosts, grant.UploadHosts = appendNew(grant.Hosts, e.Host), appendNew(grant.UploadHosts, e.Host)
		case e.Kind == Socket:
			grant.Sockets = appendNew(grant.Sockets, e.Path)
		case e.Kind == Device:
			grant.Devices = appendNew(grant.Devices, e.Path)
		case e.Kind == Signal:
			grant.Signals = appendNew(grant.Signals, e.Signal)
		case e.Kind == Execute && e.Command != nil:
			grant.Checkout = grant.Checkout || e.Command.Checkout
		}
		j.unmask(&grant, f)
		if f.allowedByRule() {
			j.addNeeds(&grant, f.rule.Needs)
		}
	}
	return grant
}

// onlyPlainGit reports whether git changes something in a line that runs no code of its own.
func (j *judgement) onlyPlainGit() bool {
	changes := j.anyFinding(func(f *finding) bool {
		c := f.effect.Command
		return c != nil && !c.ReadOnly && (c.Program == "git" || c.Checkout)
	})
	return changes && j.isConfirmed() && !j.anyFinding(func(f *finding) bool { return f.concern == blindDelete })
}

func (j *judgement) grantWrite(g *Grant, f *finding) {
	e := f.effect
	if e.Kind == Delete && e.Folder && !e.Some && e.Path != j.Places.Project {
		g.Removes = appendNew(g.Removes, e.Path)
	}
	closed := !j.Places.SandboxWrites(e.Path) || f.concern == writesUnseen || f.concern == writesStartup
	switch {
	case closed && e.NeedsParent && j.only == nil && j.getsPlainFolder(e):
		g.addWrite(&Effect{Path: e.NeededFolder(), Folder: true})
	case (closed || f.concern == lostForGood) && e.NeedsParent:
		g.Entries = appendNew(g.Entries, e.Path)
	case closed, f.concern == isMasked, f.concern == lostForGood, f.allowedByRule():
		g.addWrite(e)
	}
}

func (g *Grant) addWrite(e *Effect) {
	for _, granted := range g.Write {
		if isFolder := granted[len(granted)-1] == '/'; isFolder && Within(e.Path, filepath.Clean(granted)) {
			return
		}
	}
	if e.Folder {
		g.Write = appendNew(g.Write, e.Path+"/")
	} else {
		g.Write = appendNew(g.Write, e.Path)
	}
}

func (j *judgement) grantLogin(g *Grant, e *Effect) {
	use := e.Login
	if use.Lent() {
		if !slices.ContainsFunc(g.Logins, func(other LoginUse) bool { return reflect.DeepEqual(other, *use) }) {
			g.Logins = append(g.Logins, *use)
		}
		if use.Kind == SecretValue {
			g.Hosts = appendNew(g.Hosts, use.Host)
		} else {
			g.Password = true // for a key's passphrase, which efrd reads outside the sandbox
		}
		return
	}
	for _, file := range use.Files {
		if j.Places.at(file)&efrsOwn == 0 { // a variable may point a tool's login anywhere
			g.LoginFiles = appendNew(g.LoginFiles, file)
		}
	}
	g.Variables = appendNew(g.Variables, use.Variables...)
	g.LoginHosts = appendNew(g.LoginHosts, use.Hosts...)
	if use.Write {
		g.UploadHosts = appendNew(g.UploadHosts, use.Hosts...)
	}
	if e.Kind == Publish {
		g.UploadHosts = appendNew(g.UploadHosts, j.Network.registries()...)
	}
}

// unmask opens what the user let this call read: a masked file, a secret or a part of a denied tree.
func (j *judgement) unmask(g *Grant, f *finding) {
	e := f.effect
	if e.Path == "" {
		return
	}
	reopened := f.allowedByRule() && e.reads() && slices.ContainsFunc(j.Rules, func(r Rule) bool {
		return r.Effect == Deny && r.Action.covers(e) && j.fit(&r, e) == fits
	})
	if f.concern == isMasked || f.concern == isSecret || reopened {
		g.Unmask = appendNew(g.Unmask, e.Path)
	}
}

// addNeeds adds a rule's needs, less what a floor closes. A secret opens only for a rule whose resource names it.
func (j *judgement) addNeeds(g *Grant, needs Grant) {
	add := func(list, names []string) []string {
		for _, name := range names {
			if path := j.Places.real(name); j.Places.at(path)&(efrsOwn|secret) == 0 {
				list = appendNew(list, path)
			}
		}
		return list
	}
	g.Write, g.Unmask = add(g.Write, needs.Write), add(g.Unmask, needs.Unmask)
	g.Sockets, g.Devices = add(g.Sockets, needs.Sockets), add(g.Devices, needs.Devices)
	g.Hosts = appendNew(g.Hosts, needs.Hosts...)
}
