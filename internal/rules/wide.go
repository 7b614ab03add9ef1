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
	sharesLogin       = &reservation{name: "login for a whole line", why: "every command of the line could read that login"}
	sharesSocket      = &reservation{name: "socket that starts programs", why: "with that socket, the line could start programs outside the sandbox"}
	logsInHere        = &reservation{name: "login to this machine", why: "it logs in to this machine, where no sandbox holds it"}
	unreadWithLogin   = &reservation{name: "unread code with a login", why: "code that efr has not read could read that login", liftable: true}
	divertsLogin      = &reservation{name: "diverted login", why: "an option can hand that login to another server or program", liftable: true}
	sharesRulesSocket = &reservation{name: "socket that starts programs", why: "it would share the socket that a rule of yours grants to another command"}
)

// reserveForUser marks the exits of a sandboxed line that the reviewer may not decide.
func (j *judgement) reserveForUser() {
	if j.outside {
		return // the user is asked about all of it
	}
	plain := j.plainCommand()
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
			f.reserved = j.reserveLogin(e.Login, plain)
		case e.Kind == Socket && j.Places.startsPrograms(e.Path) && !withSocket[e.Command]:
			if plain == nil || !OnlyInquires(plain.Words) {
				f.reserved = sharesSocket
			}
		case j.widensToParent(e):
			if plain == nil || !changesEntries[plain.program()] {
				f.reserved = opensParent
			}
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

// changesEntries lists the programs whose job is to make, replace or remove the entries that they name.
var changesEntries = setOf(`rm rmdir unlink mv cp ln link install mkdir mkfifo mktemp sed find rsync scp wget
	gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd zip split`)

func (j *judgement) ruleGrantsWideSocket(f *finding) bool {
	return f.allowedByRule() && slices.ContainsFunc(f.rule.Needs.Sockets, func(name string) bool {
		return j.Places.startsPrograms(j.Places.real(name))
	})
}

var engineSockets = setOf("docker.sock podman.sock containerd.sock crio.sock unix.socket libvirt-sock")

// launcherMarks are found in the paths of the sockets of desktops, terminals, editors and key agents.
var launcherMarks = strings.Fields(`/systemd/private /dbus- /tmux- /screen/ /.X11-unix/ /.ICE-unix/ /ssh- gpg-agent
	nvim emacs vscode kitty wezterm zellij alacritty i3-ipc sway-ipc /hypr/`)

// startsPrograms reports whether a socket lets its client run something outside the sandbox, or act
// with the user's keys. All that lies in the user's runtime directory counts, but for sound.
func (p *Places) startsPrograms(socket string) bool {
	name := filepath.Base(socket)
	switch {
	case engineSockets[name], name == "bus", socket == p.Getenv("SSH_AUTH_SOCK"):
		return true
	case slices.ContainsFunc(launcherMarks, func(mark string) bool { return strings.Contains(socket, mark) }):
		return true
	case strings.HasSuffix(socket, "/pulse/native"), strings.HasPrefix(name, "pipewire-"):
		return false
	}
	return Within(socket, "/run/user") || Within(socket, p.Getenv("XDG_RUNTIME_DIR"))
}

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
