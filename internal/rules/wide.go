package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// Three grants are wide: a parent directory, a login file, and a socket that starts programs. The
// reviewer gives one only to a [PlainCommand] of a program that is listed for it. efrd then starts those
// very words with no shell, so that a wrong reading of the line cannot hand the grant to other code.

// A reservation is a reason why an exit is the user's to decide.
type reservation struct {
	name, why string
	// liftable says that a network rule for the very command may stand in for the user.
	liftable bool
}

var (
	opensParent       = &reservation{name: "parent directory", why: "this opens the whole folder that holds it to every command of the line"}
	opensUnsaved      = &reservation{name: "folder that no snapshot holds", why: "the line could change all of that folder, and undo could not bring it all back"}
	showsHome         = &reservation{name: "whole home", why: "code that efr has not read could read all of it"}
	unknownDevice     = &reservation{name: "device that efr does not know", why: "a device can be a keyboard, a terminal or a disk"}
	sharesLogin       = &reservation{name: "login for a whole line", why: "every command of the line could read that login"}
	sharesSocket      = &reservation{name: "socket that starts programs", why: "with that socket, the line may be able to start programs outside the sandbox"}
	logsInHere        = &reservation{name: "login to this machine", why: "it logs in to this machine, where no sandbox holds it"}
	unreadWithLogin   = &reservation{name: "unread code with a login", why: "code that efr has not read could read that login", liftable: true}
	meetsLink         = &reservation{name: "link beside a login", why: "a link that a call could have made leads out of the project, and the command will not follow it"}
	divertsLogin      = &reservation{name: "diverted login", why: "an option can hand that login to another server or program", liftable: true}
	sharesRulesSocket = &reservation{name: "socket that starts programs", why: "it would share the socket that a rule of yours grants to another command"}
)

// reserveForUser marks the exits of a sandboxed line that the reviewer may not decide.
func (j *judgement) reserveForUser() {
	if j.outside {
		return // the user is asked about all of it
	}
	single := j.plainCommand()
	plain := single
	if j.anyFinding(func(f *finding) bool { return f.effect.Diverted }) {
		plain = nil
	}
	withSocket := j.commandsWith(j.ruleGrantsWideSocket)
	for i := range j.findings {
		f := &j.findings[i]
		e := f.effect
		isWide := true
		switch {
		case !e.ofLine():
			continue
		case e.Login != nil && e.Login.ThisMachine:
			f.reserved = logsInHere
		case e.Login != nil && e.Login.Kind == ToolLogin:
			f.reserved = j.reserveLogin(e.Login, single)
			if f.reserved == nil && plain == nil {
				f.reserved, j.only = meetsLink, single // as the only command it follows no link, also after the user's yes
			}
		case e.Kind == Socket && startsPrograms(e.Path) && !withSocket[e.Command]:
			if plain == nil || !OnlyInquires(plain.Words) {
				f.reserved = sharesSocket
			}
		case j.widensToParent(e):
			if isWide = plain != nil && plain.fixesEntries(); !isWide && !j.getsPlainFolder(e) {
				f.reserved = opensParent
			}
		case j.opensUnsavedFolder(f):
			f.reserved = opensUnsaved
		case e.Kind == ReadTree && j.opensHome(e):
			f.reserved = showsHome
		case e.Kind == Device && !matchesOne(harmlessDevices, e.Path) && !f.allowedByRule():
			f.reserved = unknownDevice
		case len(withSocket) > 0 && !f.goesWith(withSocket):
			f.reserved = sharesRulesSocket
		default:
			isWide = false
		}
		if isWide && f.reserved == nil {
			j.only = plain
		}
	}
}

// plainCommand returns the command that is the whole line, unless it starts another or runs unread code.
func (j *judgement) plainCommand() *PlainCommand {
	var plain *PlainCommand
	for _, f := range j.findings {
		switch e := f.effect; {
		case e.Kind == Unread, e.Kind == Unknown, e.Kind == Unparsed:
			return nil
		case e.Kind != Execute:
		case e.Plain == nil, e.Command.Altered, e.Command.File != "":
			return nil
		default:
			plain = e.Plain
		}
	}
	return plain
}

func (j *judgement) reserveLogin(use *LoginUse, plain *PlainCommand) *reservation {
	if plain == nil || plain.program() != use.Program {
		return sharesLogin
	}
	tool, isListed := LoginTools[use.Program]
	switch {
	case !isListed, tool.RunsProjectCode:
		return unreadWithLogin
	case slices.ContainsFunc(use.Files, j.Places.SandboxWrites):
		return unreadWithLogin // a login file may name a program
	case slices.ContainsFunc(plain.Words[1:], tool.diverts):
		return divertsLogin
	case mintsLogin(plain.Words[1:]):
		return makesLogin
	}
	return nil
}

// diverts reports whether a word is, in any spelling, an option that hands the tool's login on.
func (t LoginTool) diverts(word string) bool { return spellsOneOf(word, t.Diverts) }

// widensToParent reports whether a write needs a directory that nothing else makes writable.
func (j *judgement) widensToParent(e *Effect) bool {
	if !e.Writes() || !e.NeedsParent || j.Places.SandboxWrites(e.Path) {
		return false
	}
	parent := filepath.Dir(e.Path)
	rule := j.lastRule(&Effect{Kind: Write, Source: e.Source, Path: parent, Folder: true}, writesOutside)
	if rule != nil && rule.Effect == Allow {
		return false
	}
	return !j.anyFinding(func(f *finding) bool {
		opensTree := f.effect.Writes() && f.effect.Folder && !f.effect.NeedsParent
		return opensTree && Within(parent, f.effect.Path)
	})
}

// getsPlainFolder reports whether the folder that a write needs may go to any line.
func (j *judgement) getsPlainFolder(e *Effect) bool {
	return e.Saved && !e.Protected && j.Places.PlainData(e.NeededFolder())
}

// opensUnsavedFolder reports whether a line gets a folder outside the project that no snapshot holds all of.
func (j *judgement) opensUnsavedFolder(f *finding) bool {
	e := f.effect
	isOutside := f.concern == writesOutside || (f.concern == lostForGood && !j.Places.SandboxWrites(e.Path))
	namesPlace := f.allowedByRule() && f.rule.Resource.Command == nil
	return isOutside && e.Folder && !e.NeedsParent && !e.Saved && !namesPlace
}

// entryOptions lists the programs whose words fix which entries they make, replace or remove, each with the
// options that keep it so. A letter stands for a short option, which may be clustered.
var entryOptions = map[string]string{
	"rm":      "r R f v d --recursive --force --verbose --dir",
	"rmdir":   "v --verbose --ignore-fail-on-non-empty",
	"unlink":  "",
	"mkdir":   "p v m --parents --verbose",
	"mkfifo":  "m",
	"mv":      "f n v u t T --force --no-clobber --verbose --update",
	"cp":      "r R a p f n v u t T --recursive --archive --force --no-clobber --verbose --update",
	"ln":      "s f n r v t T --symbolic --force --relative --verbose",
	"install": "m p v d t T",
	"sed":     "i e E r n --in-place",
	"gzip":    "d k f v q 1 6 9", "gunzip": "k f v q",
	"bzip2": "d k f v q 1 9", "bunzip2": "k f v q",
	"xz": "d k f v q 1 6 9", "unxz": "k f v q",
	"zstd": "d k f v q", "unzstd": "k f v q",
	"scp": "p q C P",
}

// FixesEntries reports whether a line is one plain command that changes only the entries which it names, and so needs
// no snapshot of the folders that hold them.
func FixesEntries(effects []Effect) bool {
	return slices.ContainsFunc(effects, func(e Effect) bool { return e.Plain != nil && e.Plain.fixesEntries() })
}

// fixesEntries reports whether the command changes no entry of a folder but those that its words name.
func (c *PlainCommand) fixesEntries() bool {
	options, isListed := entryOptions[c.program()]
	known := strings.Fields(options)
	for _, word := range c.Words[1:] {
		switch {
		case word == "--":
			return isListed
		case strings.HasPrefix(word, "--"):
			isListed = isListed && slices.Contains(known, word)
		case c.program() == "sed" && strings.HasPrefix(word, "-") && strings.Contains(word[:len(word)-1], "i"):
			return false // what follows the i names a backup
		case strings.HasPrefix(word, "-"):
			for _, letter := range word[1:] {
				isListed = isListed && slices.Contains(known, string(letter))
			}
		}
	}
	return isListed
}

func (j *judgement) ruleGrantsWideSocket(f *finding) bool {
	return f.allowedByRule() && slices.ContainsFunc(f.rule.Needs.Sockets, func(name string) bool {
		return startsPrograms(j.Places.real(name))
	})
}

var engineSockets = setOf("docker.sock podman.sock containerd.sock crio.sock unix.socket libvirt-sock")

// inquiries lists the forms in which a client of such a socket starts nothing. "" is no subcommand.
var inquiries = map[string][]string{
	"docker": strings.Split("ps,images,logs,inspect,version,info,stats,top,port,history,container ls,container logs,container inspect,"+
		"image ls,image inspect,volume ls,volume inspect,network ls,network inspect,system df,compose ls,compose ps,compose logs", ","),
	"systemctl": strings.Split(",status,show,cat,is-active,is-enabled,is-failed,list-units,list-unit-files,list-timers,list-sockets,"+
		"list-dependencies", ","),
	"gsettings": {"get", "list-schemas", "list-keys", "list-recursively"},
	"dconf":     {"read", "list", "dump"},
	"playerctl": {"status", "metadata"},
}

// beforeInquiry are the options that may stand before the subcommand. None takes the next word.
var beforeInquiry = setOf("--user --no-pager --no-legend --failed --all --full --plain --quiet")

// OnlyInquires reports whether a command uses a socket that starts programs, but starts none.
func OnlyInquires(words []string) bool {
	program, args := filepath.Base(words[0]), words[1:]
	if program == "notify-send" {
		return true
	}
	for len(args) > 0 && beforeInquiry[args[0]] {
		args = args[1:]
	}
	return slices.ContainsFunc(inquiries[program], func(form string) bool {
		verbs := strings.Fields(form)
		if len(verbs) == 0 {
			return len(args) == 0
		}
		return len(args) >= len(verbs) && slices.Equal(args[:len(verbs)], verbs)
	})
}

// onlyAsksEngine reports whether the sandbox can give a container engine's socket to a command that starts nothing.
func (p *Policy) onlyAsksEngine(e *Effect) bool {
	return p.Mode == Auto && e.Plain != nil && OnlyInquires(e.Plain.Words)
}
