package rules

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Grant widens one call. The fields with a key are those that a rule's needs, or the model's, can name.
type Grant struct {
	// Write lists paths to make writable, protected ones too. One that does not exist yet is to be made
	// as a file, or as a directory if it ends in a slash. For a Landlocked call it is all that may be written.
	Write []string `json:"write,omitempty" toml:"write,omitempty"`
	// Unmask lists masked files and secrets that the call may read.
	Unmask  []string `json:"read,omitempty" toml:"read,omitempty"`
	Hosts   []string `json:"hosts,omitempty" toml:"hosts,omitempty"`
	Sockets []string `json:"sockets,omitempty" toml:"sockets,omitempty"`
	Devices []string `json:"devices,omitempty" toml:"devices,omitempty"`
	Outside bool     `json:"outside,omitempty" toml:"outside,omitempty"`
	// Secrets names the values that the model asks for; see [SecretEffects].
	Secrets []string `json:"secrets,omitempty" toml:"-"`

	// Read lists the paths in closed folders that the call sees, less the masked files in them.
	Read []string `json:"-" toml:"-"`
	// Programs are those that the line or the user names by a path, which the call sees with their installations.
	Programs []string `json:"-" toml:"-"`
	// Line is what else the call's line shows of it.
	Line LineFacts `json:"-" toml:"-"`
	// Narrowing is what a wrapped agent's own sandbox would take away.
	Narrowing Narrowing `json:"-" toml:"-"`
	// Private maps a path to the folder or file of efr's that the call has in its place, and may write.
	Private map[string]string `json:"-" toml:"-"`

	// Logins are the uses that efrd lends a login for. It refuses every other.
	Logins []LoginUse `json:"-" toml:"-"`
	// Signals are those that efrd sends for the call.
	Signals []ProcessSignal `json:"-" toml:"-"`

	// Entries lists paths that the call may make, remove or rename, for which their directory must be
	// writable. Every mask and protection in that directory stays, but that of a project file named here.
	Entries []string `json:"-" toml:"-"`
	// Removes lists the trees in the project that the line deletes. What is protected in them may go too.
	Removes []string `json:"-" toml:"-"`
	// LoginFiles lists the files and folders of a tool's login. What the call writes to them is dropped.
	LoginFiles []string `json:"-" toml:"-"`
	// Variables names the secret-like variables of the terminal that the call keeps.
	Variables []string `json:"-" toml:"-"`
	// LoginHosts are the host patterns of a tool's login. The user's own files name them, so those
	// without a wildcard may lie on a private address.
	LoginHosts []string `json:"-" toml:"-"`
	// UploadHosts are the host patterns to which the call may send more than the proxy's cap.
	UploadHosts []string `json:"-" toml:"-"`
	// Only, if set, is started in place of the line: with no shell, in the terminal's own environment, and
	// without the private copies of the tools' caches, which an earlier call may have written.
	Only *PlainCommand `json:"-" toml:"-"`

	// PlainGit says that the line holds nothing but git commands, so git's config and tracked
	// protected files are writable, and are checked after the call.
	PlainGit bool `json:"-" toml:"-"`
	// Checkout says that a git command of the line may replace tracked protected files, so these are
	// writable, and what they hold is checked after the call.
	Checkout bool `json:"-" toml:"-"`
	// Filters says that a Landlocked line runs git, and so perhaps Git LFS, which gives up if it cannot set the
	// mode of its temporary file. The line is told that a chmod has worked, though none does.
	Filters bool `json:"-" toml:"-"`
	// Outlive says that the call's processes may stay after it.
	Outlive bool `json:"-" toml:"-"`
	// Password says that the call may read a password from the user's terminal.
	Password bool `json:"-" toml:"-"`
}

// LineFacts are what a confined call's view takes from its line. None of them needs a yes.
type LineFacts struct {
	// Lists are the paths whose names the call sees, and Walks those below which it sees all names.
	Lists, Walks []string
	// Spellings are the paths as the line spells them, where links lead from there to what it names.
	Spellings []string
	// Repos are the directories in which git, or a read-only tool with subcommands, reads a project by itself.
	Repos []string
	// Withheld are the paths that the line names and that stay closed to it, for a reason that the model must be told.
	Withheld []string
	// Writes are the files that the line itself writes.
	Writes []string
	// Viewer is a program of the line, such as ps, that would list the processes or sockets of the machine.
	Viewer string
	// AllRead says that the line runs no code that efr has not read.
	AllRead bool
}

// ProcessSignal is a signal to one process of the user's, outside the sandbox.
type ProcessSignal struct {
	PID    int
	Number int
	// Name is the process's own, and Started its start in clock ticks since boot, which tells it from a
	// later process with the same id.
	Name    string
	Started uint64
	// By is the word of the command that picks the process: its id, or a pattern.
	By string
}

func (s ProcessSignal) String() string {
	return fmt.Sprintf("signal %d to process %d (%s)", s.Number, s.PID, s.Name)
}

// Describe lists what the grant opens, such as "write /srv/out, host example.org"; "" for nothing.
func (g Grant) Describe() string {
	var parts []string
	add := func(what string, items []string) {
		for _, item := range items {
			parts = append(parts, what+" "+item)
		}
	}
	add("write", g.Write)
	add("make, replace or remove", g.Entries)
	add("read", g.Unmask)
	add("login", g.LoginFiles)
	add("variable", g.Variables)
	add("host", g.Hosts)
	add("host", g.LoginHosts)
	add("socket", g.Sockets)
	add("device", g.Devices)
	for _, use := range g.Logins {
		parts = appendNew(parts, use.Name())
	}
	for _, signal := range g.Signals {
		parts = append(parts, signal.String())
	}
	if g.Outside {
		parts = append(parts, "outside the sandbox")
	}
	return strings.Join(parts, ", ")
}

// StandingLogins names the logins for which a yes to this call lasts the conversation, as far as they
// read or sign. They go into [Policy.StandingLogins].
func (g Grant) StandingLogins() []string {
	var names []string
	for _, use := range g.Logins {
		if use.LastsForConversation() {
			names = appendNew(names, use.Name())
		}
	}
	return names
}

// Names reports whether the grant lets a call write this very path, which lifts its protection.
func (g Grant) Names(path string) bool {
	return slices.ContainsFunc(slices.Concat(g.Write, g.Entries), func(granted string) bool { return filepath.Clean(granted) == path })
}

// JSON spells the grant as the needs of a shell call.
func (g Grant) JSON() string {
	text, _ := json.Marshal(g) // strings and a flag
	return string(text)
}

// With returns the grant together with what the user has given by starting a call themselves.
func (g Grant) With(given Grant) Grant {
	g.Write = slices.Concat(g.Write, given.Write)
	g.Read = slices.Concat(g.Read, given.Read)
	g.Programs = slices.Concat(g.Programs, given.Programs)
	g.Line.Spellings = slices.Concat(g.Line.Spellings, given.Line.Spellings)
	g.Private, g.Narrowing = given.Private, given.Narrowing
	g.LoginFiles = slices.Concat(g.LoginFiles, given.LoginFiles)
	g.Variables = slices.Concat(g.Variables, given.Variables)
	g.LoginHosts = slices.Concat(g.LoginHosts, given.LoginHosts)
	g.UploadHosts = slices.Concat(g.UploadHosts, given.UploadHosts)
	return g
}
