package rules

// A concern is one row of the built-in rules: a sort of effect, and what each mode does about it.
// Manual asks wherever cautious allows.
type concern struct {
	name                 string
	cautious, auto, full Decision
	// why is the reason after the effect's own words.
	why string
	is  trait
}

type trait uint16

const (
	floor        trait = 1 << iota // nothing lifts it
	local                          // a phone may not answer
	localInAuto                    // the same, as an exit only
	deletes                        // the question waits a short time
	leaves                         // after a yes in auto, the line runs outside
	sensitive                      // no hook answers it, and no command's rule lifts it
	namedOnly                      // only a rule that names the very place lifts it
	shownInFull                    // full mode lists it among what it let through
	neverSkipped                   // approval = "never" leaves it
)

// The floors.
var (
	inVault      = &concern{"efr's secrets", Deny, Deny, Deny, "efr's own secrets are closed to every tool", floor}
	inOwnConfig  = &concern{"efr's config", Deny, Deny, Deny, "no tool changes efr's config; read it with cat, and propose a change with the settings tool", floor}
	inOwnFiles   = &concern{"efr's own files", Deny, Deny, Deny, "efr's own files are closed; use $SCRATCH for files of your own", floor}
	controlsEfr  = &concern{"control of efr", Deny, Deny, Deny, "only the user changes, answers or signals efr; ask them to run it", floor}
	changesUser  = &concern{"change of user", Ask, Ask, Ask, "it runs as another user", floor | local | leaves}
	changesSetup = &concern{"change of settings", Ask, Ask, Ask, "a change of efr's settings always asks", floor | local}
	deniedHost   = &concern{"network.deny", Deny, Deny, Deny, "the host is in network.deny", floor}
)

// Paths.
var (
	isSecret       = &concern{"secret", Deny, Deny, Deny, "it is a secret; only a rule of the user's that names it opens it", sensitive | namedOnly | neverSkipped}
	readsSecrets   = &concern{"tree with a secret", Ask, Sandbox, Ask, "name a narrower directory", sensitive | namedOnly | neverSkipped}
	coversPlaces   = &concern{"tree with a secret", Ask, Ask, Ask, "name a narrower directory", sensitive | namedOnly | neverSkipped}
	deletesPlace   = &concern{"tree with a secret", Ask, Ask, Ask, "name a narrower directory", sensitive | namedOnly | neverSkipped | local | deletes | leaves}
	isMasked       = &concern{"masked file", Ask, Ask, Allow, "it may hold secrets", sensitive | shownInFull}
	readsUnchecked = &concern{"tree that is too large to check", Ask, Ask, Allow, "efr cannot check so many files for secrets; name a narrower directory", sensitive}
	readsPath      = &concern{"read", Allow, Sandbox, Allow, "manual mode asks before each read", 0}
	namesPath      = &concern{"argument", Allow, Sandbox, Allow, "", 0}

	writesOwn      = &concern{"write in the project or $SCRATCH", Allow, Sandbox, Allow, "manual mode asks before each write", 0}
	writesRoot     = &concern{"write of the project's root", Ask, Sandbox, Allow, "it can replace or remove the whole project", 0}
	writesBoxed    = &concern{"write in /tmp or a write root", Ask, Sandbox, Allow, "it lies outside the project and $SCRATCH", shownInFull}
	writesOutside  = &concern{"write outside the project", Ask, Review, Allow, "it lies outside the project and $SCRATCH", shownInFull}
	writesSettings = &concern{"write of what is not plain data", Ask, Ask, Allow, "a program may take code or settings from there", shownInFull}
	writesUnseen   = &concern{"runs code unseen", Ask, Ask, Allow, "it runs code later with no one looking", shownInFull}
	writesGit      = &concern{"git's own files", Ask, Sandbox, Allow, "git acts on these files later with no one looking", 0}
	writesStartup  = &concern{"outlives the turn", Ask, Ask, Ask, "it is a start-up file, so it outlives the turn", leaves}
	guardedDelete  = &concern{"guarded delete", Ask, Ask, Ask, "it removes your home, a system directory or a project", local | deletes | leaves | sensitive | namedOnly | neverSkipped}
	blindDelete    = &concern{"delete of an unknown target", Ask, Sandbox, Ask, "efr cannot tell what it removes; name the paths", local | deletes | sensitive | namedOnly | neverSkipped}
	lostForGood    = &concern{"delete that undo cannot revert", Ask, Review, Ask, "efr undo cannot revert it", local | deletes}
	opensSocket    = &concern{"socket", Ask, Review, Allow, "it talks to a program outside the sandbox", 0}
	opensDevice    = &concern{"device", Ask, Review, Allow, "it opens a device", shownInFull}
	opensEngine    = &concern{"container engine", Ask, Review, Allow, "it talks to a container engine, which can do what root can", localInAuto | shownInFull}
	requestIgnored = &concern{"needs", Allow, Sandbox, Allow, "", 0}
)

// Commands.
var (
	onlyReads     = &concern{"read-only command", Allow, Sandbox, Allow, "manual mode asks before each command", 0}
	onlyWraps     = &concern{"wrapper", Allow, Sandbox, Allow, "", 0}
	runsCommand   = &concern{"command", Ask, Sandbox, Allow, "it is not a read-only command", 0}
	runsUnread    = &concern{"unread code", Ask, Sandbox, Allow, "it runs code that efr has not read", 0}
	cannotKnow    = &concern{"unknown", Ask, Sandbox, Allow, "spell it out", sensitive}
	cannotParse   = &concern{"unreadable line", Ask, Sandbox, Ask, "fix or shorten the line", sensitive | namedOnly}
	signals       = &concern{"signal", Ask, Review, Allow, "the process is one of yours, outside the sandbox", shownInFull}
	mayControlEfr = &concern{"control of efr", Ask, Ask, Ask, "only the user changes, answers or signals efr", floor | local}
	installs      = &concern{"install", Ask, Sandbox, Allow, "it installs packages", 0}
	detaches      = &concern{"outlives the turn", Ask, Sandbox, Ask, "its process outlives the turn; a background job ends with efr", 0}
	outlives      = &concern{"outlives the turn", Ask, Ask, Ask, "it outlives the turn", leaves}
	drivesEngine  = &concern{"container engine", Ask, Ask, Allow, "a container engine can do what root can", localInAuto | leaves | shownInFull}
	asksOutside   = &concern{"outside", Allow, Ask, Allow, "the agent asks to run the line with no sandbox", leaves}
)

// The network.
var (
	allowedHost   = &concern{"network.allow", Allow, Sandbox, Allow, "manual mode asks before each network access", 0}
	knownHost     = &concern{"registry, GitHub or the sandbox's loopback", Ask, Sandbox, Allow, "it uses the network", 0}
	otherHost     = &concern{"host", Ask, Review, Allow, "the host is not in network.allow", shownInFull}
	uploads       = &concern{"upload", Ask, Review, Allow, "it sends your data to another machine", shownInFull}
	publishes     = &concern{"publish", Ask, Ask, Allow, "it publishes or overwrites what others rely on", shownInFull}
	deletesRemote = &concern{"remote delete", Ask, Ask, Ask, "efr undo cannot revert it", local | deletes}
)

// Logins.
var (
	usesLogin         = &concern{"needs your login", Ask, Review, Allow, "it needs your login", shownInFull}
	usesStandingLogin = &concern{"login with a yes in this conversation", Ask, Sandbox, Allow, "it needs your login", shownInFull}
	usesLoginOutside  = &concern{"login that cannot be lent", Ask, Ask, Allow, "it needs or changes a login that efr cannot lend", leaves | shownInFull}
	printsLogin       = &concern{"prints a login", Ask, Ask, Ask, "it prints the login itself", sensitive | namedOnly | neverSkipped}
)

// What an agent does within its conversation needs no yes in any mode, and no rule speaks of it.
var staysInConversation = &concern{"within the conversation", Allow, Allow, Allow, "", 0}

// Custom tools.
var (
	toolReadsHere  = &concern{"tool that only reads", Allow, Sandbox, Allow, "manual mode asks before each tool", 0}
	toolReadsWorld = &concern{"open-world tool", Allow, Review, Allow, "the tool reaches beyond this machine", leaves}
	toolWritesHere = &concern{"tool that writes", Ask, Sandbox, Allow, "the tool does not only read", 0}
	toolActs       = &concern{"open-world or unconfined tool", Ask, Review, Allow, "the tool can change things outside any sandbox", leaves | shownInFull}
)

func (c *concern) has(t trait) bool { return c.is&t != 0 }

// in returns what a mode does about the concern.
func (c *concern) in(mode Mode) Decision {
	switch {
	case mode == Full:
		return c.full
	case mode == Auto:
		return c.auto
	case mode == Manual && c.why != "": // a row with no reason to give is no step of its own
		return min(c.cautious, Ask)
	}
	return c.cautious
}
