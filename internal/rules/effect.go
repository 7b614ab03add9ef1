package rules

import (
	"path/filepath"
	"strings"
)

// Kind is what an effect does.
type Kind uint8

// The kinds of effect.
const (
	Unknown      Kind = iota // text that the reader cannot follow
	Read                     // Path
	ReadTree                 // Path and all below it
	Write                    // Path
	WriteTree                // Path and all below it
	Delete                   // Path and all below it; an empty Path is an unknown target
	Execute                  // Command
	Unread                   // runs code that efr has not read
	Connect                  // Host
	Upload                   // sends the user's data to Host, which may be empty
	Publish                  // a release or a forced push
	RemoteDelete             // deletes a database, a volume or a remote resource
	Login                    // needs the user's credentials
	Socket                   // Path of a Unix socket
	Device                   // Path of a device
	Install                  // installs packages
	Outside                  // the model asks to leave the sandbox
	Outlive                  // something runs after the turn
	ChangeUser               // sudo and its kin
	Container                // drives a container engine
	Control                  // changes or answers something in efr, or signals efrd
	Settings                 // a change through the settings tool
	UseTool                  // a tool of the user's or of an MCP server; see Traits
	Look                     // the metadata of Path, and the names in it
	LookTree                 // the names below Path, down to Depth
	Mention                  // Path is an argument of a program that efr does not know
	Detach                   // a process leaves its call, unless a sandbox ends it
	Unparsed                 // a line that does not parse, or is past a limit
	Signal                   // Signal to a process of the user's outside the sandbox
	Delegate                 // hands a task to another agent, whose calls are decided one by one
	ReadJobs                 // lists the conversation's jobs, or reads one's output
	StopJob                  // ends a job of the conversation
	Converse                 // touches nothing but the conversation: a question to the user, a checklist
)

// Source is the sort of tool that an effect comes from.
type Source uint8

// The sources of effects.
const (
	FromShell Source = iota
	FromFileTool
	FromWebTool
	FromCustomTool
	FromAgent // settings, jobs and delegate
	FromProxy // a connection that a running call opens
	FromNeeds // what the model asks for beside a line
)

// Effect is one thing that a call would do.
type Effect struct {
	Kind   Kind
	Source Source
	// Part is the piece of the call that causes the effect, as a question names it.
	Part string

	// Path is absolute, with "..", links and globs resolved.
	Path string
	// Named is the path as the call spells it, if a link leads from there to Path.
	Named string
	// Host is a lower-case name or address, with ":port" if the call gives one.
	Host string
	// Command is the simple command that causes the effect, for effects of a line.
	Command *Command
	// Traits describes the tool of a UseTool effect.
	Traits Traits
	// Login is the login that a Login, Upload, Publish or RemoteDelete effect needs, if efr knows it.
	Login *LoginUse
	// Signal is that of a Signal effect.
	Signal ProcessSignal

	// Detail says what the reader could not follow, or what the effect does in a few words.
	Detail string

	// Folder says that Path is a directory, or is made as one.
	Folder bool
	// NeedsParent says that the write removes or replaces Path's entry in its directory.
	NeedsParent bool
	// Keeps says that no contents are lost: an append, a change of mode, the source of a move.
	Keeps bool
	// Overwrites says that a file which is there gets other contents as a whole, as by ">" or cp.
	Overwrites bool
	// Some says that a tree effect picks entries below Path, and leaves Path itself.
	Some bool
	// Names, if not empty, holds patterns of which each picked entry's name matches one, in any case.
	Names []string
	// Depth limits a LookTree to so many levels; 0 is no limit.
	Depth int
	// Implied says that the command itself picks Path or Host, not its arguments. Of an Execute, it says
	// that another command of the line answers for this one.
	Implied bool
	// SizeOnly says that a Look or LookTree takes nothing but sizes, as `du -s` does.
	SizeOnly bool

	// Plain is set on the Execute effect of a line that is nothing but this command. It does not come
	// from the reader of lines, so that a wide grant does not rest on that.
	Plain *PlainCommand
	// Confirmed is set on one effect of a line that [ConfirmedPrograms] knows. It does not come from that reader either.
	Confirmed bool
	// OnlySets says that the line does nothing but give variables literal values.
	OnlySets bool
	// Covers lists the masked files below Path that a tree effect reaches.
	Covers []string
	// HoldsSecret says that a file below Path matches a pattern of permissions.secret_paths.
	HoldsSecret bool
	// Masked says that Path is a file that may hold a secret, such as an untracked .env.
	Masked bool
	// Protected says that a repository's config, a prompt's files or PATH make Path run unseen.
	Protected bool
	// Unchecked says that Path is a closed tree with too many entries to look for masked files in.
	Unchecked bool
	// Diverted says that a link which a call could have made leads to Path, or out of the tree at Path.
	Diverted bool
	// Saved says that a snapshot holds all of the folder that a write outside the project needs.
	Saved bool
	// Irreversible says that undo cannot revert this delete or overwrite.
	Irreversible bool
}

// Writes reports whether the effect changes what lies at Path.
func (e *Effect) Writes() bool { return e.Kind == Write || e.Kind == WriteTree || e.Kind == Delete }

// Opens reports whether the effect lets a confined call read the contents of Path.
func (e *Effect) Opens() bool {
	return e.Path != "" && (e.Kind == Read || e.Kind == ReadTree || e.Kind == Mention)
}

// NeededFolder returns the folder that must be writable for a write, or "" if one file is enough.
func (e *Effect) NeededFolder() string {
	switch {
	case !e.Writes() || e.Path == "":
		return ""
	case e.NeedsParent:
		return filepath.Dir(e.Path)
	case e.Folder:
		return e.Path
	}
	return ""
}

// ofLine reports whether the effect is one of a command line, or of the needs beside it.
func (e *Effect) ofLine() bool { return e.Source == FromShell || e.Source == FromNeeds }

func (e *Effect) reads() bool {
	return e.Kind == Read || e.Kind == ReadTree || e.Kind == Look || e.Kind == LookTree
}

func (e *Effect) usesPath() bool {
	if e.Path == "" {
		return false
	}
	return e.Writes() || e.reads() || e.Kind == Mention || e.Kind == Socket || e.Kind == Device
}

func (e *Effect) suspected() bool { return e.Command != nil && e.Command.Suspected }

func (e *Effect) reachesHost() bool {
	return e.Kind == Connect || e.Kind == Upload || e.Kind == Publish || e.Kind == RemoteDelete || e.Kind == Login
}

func (e *Effect) coversTree() bool {
	return e.Kind == ReadTree || e.Kind == LookTree || e.Kind == WriteTree || e.Kind == Delete
}

var kindNames = [...]string{
	Unknown: "unknown", Read: "read", ReadTree: "read all of", Write: "write", WriteTree: "write all of",
	Delete: "delete", Execute: "run", Unread: "unread code", Connect: "connect to", Upload: "upload",
	Publish: "publish", RemoteDelete: "remote delete", Login: "use of your login", Socket: "socket",
	Device: "device", Install: "install", Outside: "leave the sandbox", Outlive: "outlive the turn",
	ChangeUser: "change of user", Container: "container engine", Control: "control of efr",
	Settings: "change of settings", UseTool: "use", Look: "look at", LookTree: "list all of",
	Mention: "name", Detach: "detach", Unparsed: "unreadable line", Signal: "signal", Delegate: "delegate",
	ReadJobs: "look at jobs", StopJob: "stop a job", Converse: "talk to the user",
}

func (k Kind) String() string { return kindNames[k] }

// String describes the effect in a few words, such as "write /etc/motd" or "upload (git push)".
func (e Effect) String() string { return e.describe(e.Path) }

func (e *Effect) describe(path string) string {
	switch {
	case e.Kind == Signal:
		return e.Signal.String()
	case e.Kind == Delete && e.Keeps && !e.Some && e.Command != nil && e.Command.Program == "mv":
		return "move " + path
	case path != "" && e.Some:
		return strings.TrimSuffix(e.Kind.String(), " all of") + " files in " + path
	case path != "":
		return e.Kind.String() + " " + path
	case e.Kind == Connect && e.Host != "":
		return e.Kind.String() + " " + e.Host
	case e.Kind == Connect:
		return "network (" + e.Part + ")"
	case e.Kind == Execute || e.Kind == UseTool:
		return e.Kind.String() + " " + e.Part
	case e.Part == "":
		return e.Kind.String()
	case e.Command != nil && e.Command.Title != "" && e.reachesHost():
		return e.Kind.String() + " (" + e.Command.Title + ")"
	}
	return e.Kind.String() + " (" + e.Part + ")"
}

// UnknownWord stands in a [Command]'s arguments for text that is only known when the line runs. No
// real argument can hold it.
const UnknownWord = "\x00"

// Command is one simple command of a line, with its wrappers taken off.
type Command struct {
	Program string // base name
	Args    []string
	Dir     string
	// Title is the program with its subcommand, such as "git push".
	Title string
	// Verb is the index in Args of the subcommand, past the program's own options.
	Verb int
	// File is where the program lies, if that is not among the installed programs.
	File string
	// Named is the absolute path by which the line or its PATH names a program outside the system's folders.
	Named string
	// OnPath says that the line names it plainly, and $PATH leads to File, as in a virtual environment.
	OnPath bool
	// Unlisted says that efr does not know the program, which may run its arguments as a command.
	Unlisted bool
	// Suspected says that the words follow a program that efr does not know, which may run them.
	Suspected bool
	// Altered says that the line sets a variable or an option that can make the program run other code.
	Altered bool

	// ReadOnly says that cautious may run it: it only reads, apart from its listed effects.
	ReadOnly bool
	// FullyRead says that the program does nothing but its listed effects, as rm and cp do.
	FullyRead bool
	// SkipsHidden says that its walks leave out files whose name starts with a dot, as rg does.
	SkipsHidden bool
	// Wrapper says that it only starts another command, which has effects of its own.
	Wrapper bool
	// Stem is how many of Args name what it does, as in "git commit" or "npm run build", and Open that
	// a lasting yes may cover any words after those. It is not set for an interpreter or a wrapper.
	Stem int
	Open bool
	// Checkout says that it is a git command that may put tracked files into the work tree. That only exchanges a
	// read-only mount for the check after the call, which goes by the repository's history.
	Checkout bool
}

// Traits is what a custom tool declares about itself. The zero value declares nothing, and so
// stands for a tool that writes, destroys and reaches the world.
type Traits struct {
	ReadOnly    bool
	Additive    bool // not destructive
	ClosedWorld bool
	Confinable  bool // efr starts it for each call, so it can run in the sandbox
}
