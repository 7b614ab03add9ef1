package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

var concernOfKind = map[Kind]*concern{
	Unknown: cannotKnow, Unparsed: cannotParse, Unread: runsUnread, Install: installs, Outside: asksOutside,
	Outlive: outlives, Detach: detaches, ChangeUser: changesUser, Container: drivesEngine, Control: controlsEfr,
	Settings: changesSetup, Upload: uploads, Publish: publishes, RemoteDelete: deletesRemote,
	Signal: signals, Delegate: staysInConversation, ReadJobs: staysInConversation, StopJob: staysInConversation,
	Converse: staysInConversation,
}

// classify finds the row of the built-in rules for an effect. For a tree that asks because of what it
// holds, it also returns that place.
func (p *Policy) classify(e *Effect) (c *concern, holds string) {
	switch {
	case e.Source == FromNeeds && p.Mode != Auto && p.Places.at(e.Path)&(secret|vault|ownConfig|ownData) == 0:
		return requestIgnored, "" // there is no sandbox to widen
	case e.reachesHost() && p.deniesHostOf(e):
		return deniedHost, ""
	case e.Kind == Execute && e.Implied:
		return onlyWraps, ""
	case e.Kind == Execute:
		return commandConcern(e.Command), ""
	case e.Kind == Connect:
		return p.hostConcern(e), ""
	case e.Kind == Login:
		return p.loginConcern(e.Login), ""
	case e.Kind == UseTool:
		return toolConcern(e.Traits), ""
	case e.Kind == Control && e.suspected():
		return mayControlEfr, "" // the words may be no command, and efrd refuses them from a call in any case
	case e.Kind == Delete && e.Path == "":
		return blindDelete, ""
	case e.usesPath():
		return p.pathConcern(e)
	}
	if c = concernOfKind[e.Kind]; c == nil {
		c = cannotKnow
	}
	return c, ""
}

func commandConcern(c *Command) *concern {
	switch {
	case c == nil || !c.ReadOnly:
		return runsCommand
	case c.Wrapper:
		return onlyWraps
	}
	return onlyReads
}

func (p *Policy) loginConcern(use *LoginUse) *concern {
	switch {
	case use == nil, use.Changes:
		return usesLoginOutside
	case use.Prints:
		return printsLogin
	case use.Kind == SecretValue:
		return usesSecretValue
	case use.LastsForConversation() && slices.Contains(p.StandingLogins, use.Name()):
		return usesStandingLogin
	}
	return usesLogin
}

func toolConcern(t Traits) *concern {
	switch {
	case t.ReadOnly && t.ClosedWorld:
		return toolReadsHere
	case t.ReadOnly:
		return toolReadsWorld
	case t.ClosedWorld && t.Confinable:
		return toolWritesHere
	}
	return toolActs
}

func (p *Policy) hostConcern(e *Effect) *concern {
	switch {
	case matchAnyHost(p.Network.Allow, e.Host):
		return allowedHost
	case matchAnyHost(p.Network.Known, e.Host):
		return knownHost
	case e.Source == FromShell && (e.Host == "" || Loopback(e.Host)):
		return knownHost // the proxy decides a host that the line does not show
	}
	return otherHost
}

func (p *Policy) pathConcern(e *Effect) (*concern, string) {
	is := p.Places.at(e.Path)
	if e.Named != "" {
		is |= p.Places.at(e.Named)
	}
	if e.Kind == Look && e.SizeOnly && e.Implied {
		return readsPath, "" // the size of what a glob matches tells no secret
	}
	if c := closedPlace(e, is); c != nil {
		return c, ""
	}
	if is&secret != 0 {
		return isSecret, ""
	}
	switch {
	case e.Kind == Socket && engineSockets[filepath.Base(e.Path)] && !p.onlyAsksEngine(e):
		return opensEngine, ""
	case e.Kind == Socket:
		return opensSocket, ""
	case e.Kind == Device:
		return opensDevice, ""
	case e.Kind == Delete && p.Places.guards(e):
		return guardedDelete, ""
	}
	if e.Unchecked && e.Kind == ReadTree {
		return readsUnchecked, ""
	}
	if holds := p.heldBy(e); holds != "" {
		return p.treeConcern(e), holds
	}
	switch {
	case e.Writes():
		return p.writeConcern(e, is), ""
	case p.masks(e, is):
		return isMasked, ""
	case e.Kind == Mention:
		return namesPath, ""
	}
	return readsPath, ""
}

// closedPlace returns the floor that an effect on one of efr's own places meets, if any.
func closedPlace(e *Effect, is place) *concern {
	switch {
	case is&vault != 0:
		return inVault
	case is&ownConfig != 0 && !e.reads():
		return inOwnConfig
	case is&ownFile != 0 && (e.Writes() || e.Kind == Socket):
		return inOwnFiles
	case is&ownData != 0 && e.Kind != Look: // the log and the snapshots hold what other turns read
		return inOwnFiles
	}
	return nil
}

// masks reports whether a path is an untracked .env file, or in auto one of sandbox.mask.
func (p *Policy) masks(e *Effect, is place) bool {
	if e.Masked {
		return true
	}
	return p.Mode == Auto && is&masked != 0
}

// GuardsFolder reports whether a directory is the home, a project or one of the system, or holds one.
func (p *Places) GuardsFolder(dir string) bool { return p.guards(&Effect{Path: dir, Folder: true}) }

// guards reports whether a delete takes the home, a project or a directory of the system.
func (p *Places) guards(e *Effect) bool {
	if Within(p.Home, e.Path) || e.takesWhole(p.Project) || slices.ContainsFunc(p.Projects, e.takesWhole) {
		return true
	}
	if Within(e.Path, p.Home) || Within(e.Path, p.Project) || Within(e.Path, p.Scratch) {
		return false
	}
	top, rest, _ := strings.Cut(e.Path[1:], "/")
	allTheWay, isSystem := systemFolders[top]
	switch {
	case !isSystem, below(e.Path, "/tmp"), Within(e.Path, "/dev/shm"):
		return false
	case e.Some && (top == "tmp" || rest == "tmp"):
		return false
	case rest == "":
		return true
	}
	return e.Folder && (allTheWay || !strings.Contains(rest, "/"))
}

// takesWhole reports whether a delete removes a directory, and not only some files in it.
func (e *Effect) takesWhole(dir string) bool {
	if !Within(dir, e.Path) {
		return false
	}
	if !e.Some {
		return true
	}
	return len(e.Names) > 0 && e.Picks(filepath.Base(dir))
}

// heldBy returns a place below a tree effect's path that the effect must not reach unasked.
func (p *Policy) heldBy(e *Effect) string {
	if !e.coversTree() {
		return ""
	}
	if e.Implied && p.Mode != Auto {
		return "" // the command keeps to its own files there, and no grant opens the tree to others
	}
	kinds := secret | vault
	switch {
	case e.Writes():
		kinds |= ownConfig | ownData | ownFile | startup
	case e.Kind == ReadTree:
		kinds |= ownConfig
	}
	for _, place := range p.Places.entries {
		inside := below(place.path, e.Path)
		if place.is == ownConfig {
			inside = Within(place.path, e.Path)
		}
		if place.exists && place.is&kinds != 0 && inside && e.reaches(place) && !p.opens(e, place) {
			return place.path
		}
	}
	switch {
	case e.Kind == ReadTree && len(e.Names) == 0 && Within("/proc", e.Path):
		return "/proc"
	case e.HoldsSecret && !p.opens(e, entry{path: e.Path, is: secret}):
		return "a file of permissions.secret_paths"
	}
	return ""
}

// reaches reports whether a tree effect touches a place below its path. The name of a secret is no
// secret, but the names within one are; those in /etc only root can list.
func (e *Effect) reaches(place entry) bool {
	if e.Kind != LookTree {
		return place.folder || e.Picks(filepath.Base(place.path))
	}
	levels := strings.Count(place.path[len(strings.TrimSuffix(e.Path, "/")):], "/")
	return place.folder && !Within(place.path, "/etc") && (e.Depth == 0 || e.Depth > levels)
}

// Picks reports whether a tree effect may act on an entry with this name.
func (e *Effect) Picks(name string) bool {
	return len(e.Names) == 0 || slices.ContainsFunc(e.Names, func(pattern string) bool {
		matched, err := filepath.Match(strings.ToLower(pattern), strings.ToLower(name))
		return matched || err != nil
	})
}

// opens reports whether a rule of the user's lets an effect reach a secret or a start-up file.
func (p *Policy) opens(e *Effect, place entry) bool {
	if place.is&(secret|startup) == 0 || len(p.Rules) == 0 {
		return false
	}
	at, c := *e, writesStartup
	at.Path, at.Named = place.path, ""
	if place.is == secret {
		c = isSecret
	}
	rule := p.lastRule(&at, c)
	return rule != nil && rule.Effect == Allow
}

func (p *Policy) treeConcern(e *Effect) *concern {
	mountsGuardIt := p.Mode == Auto && e.Source == FromShell && p.Places.SandboxWrites(e.Path) && !e.Irreversible
	switch {
	case !e.Writes(), mountsGuardIt:
		return readsSecrets
	case e.Kind == Delete:
		return deletesPlace
	}
	return coversPlaces
}

func (p *Policy) writeConcern(e *Effect, is place) *concern {
	places := p.Places
	rel, inProject := places.inProject(e.Path)
	role := RoleOrdinary
	if inProject {
		role = places.Role(rel)
	}
	// The sandbox keeps the project's own .git in place, and a nested one is any folder to delete.
	takesGit := inProject && filepath.Base(rel) == ".git" && (e.Kind != Delete || rel == ".git") && !e.Some
	switch {
	case is&startup != 0:
		return writesStartup
	case p.masks(e, is) && p.Mode != Full:
		return isMasked
	case is&protected != 0 && p.Mode != Full:
		return writesUnseen
	case p.Mode == Auto && e.ofLine() && !places.SandboxWrites(e.Path) && (e.Protected || !places.PlainData(e.Path)):
		return writesSettings
	case e.Irreversible && (p.Mode == Full || (role == RoleOrdinary && !e.Protected)):
		return lostForGood
	case role == RoleProtected || e.Protected || takesGit || is&protected != 0 || places.linkedFromProtected(e):
		return writesUnseen
	case role == RoleGit, slices.Contains(strings.Split(rel, "/"), ".git"):
		return writesGit
	case inProject || Within(e.Path, places.Scratch):
		return writesOwn
	case e.Path == places.Project:
		return writesRoot
	case places.SandboxWrites(e.Path):
		return writesBoxed
	}
	return writesOutside
}

// canReplace reports whether a grant lets a sandboxed call remove or replace a protected path. It does
// for the project's own files, but git's directory and those outside stay mounts.
func (p *Places) canReplace(path string) bool {
	rel, inProject := p.inProject(path)
	return inProject && rel != ".git"
}

// linkedFromProtected reports whether a write goes through a protected name, such as a linked .envrc.
func (p *Places) linkedFromProtected(e *Effect) bool {
	rel, ok := p.inProject(e.Named)
	return ok && p.Role(rel) == RoleProtected
}

// inProject returns a path below the project's root relative to that root.
func (p *Places) inProject(path string) (string, bool) {
	if !below(path, p.Project) || Within(path, p.Scratch) {
		return "", false
	}
	return strings.TrimPrefix(path[len(p.Project):], "/"), true
}

// dataFolders hold the user's data, though they lie among the home's dot files.
var dataFolders = []string{"/.local/share", "/.local/state", "/.cache"}

// class returns the one class that a path belongs to.
func (p *Places) class(path string) Class {
	inHome := func(dirs ...string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, p.Home+dir) })
	}
	switch {
	case p.IsSecret(path):
		return ClassSecrets
	case Within(path, p.Scratch):
		return ClassScratch
	case inHome(dataFolders...):
		return ClassUserData
	case strings.HasPrefix(path, p.Home+"/."), p.at(path)&ownConfig != 0, Within(path, p.Getenv("XDG_CONFIG_HOME")):
		return ClassUserConfig
	case inHome(""), Within(path, p.Project):
		return ClassUserData
	}
	return ClassSystem
}

// MayRegister reports whether a question may offer a directory as a project: not the home, a hidden
// directory in it, one of the system's or one of the table of places.
func (p *Places) MayRegister(dir string) bool {
	return !p.GuardsFolder(dir) && p.at(dir) == 0 && !strings.HasPrefix(dir, p.Home+"/.")
}
