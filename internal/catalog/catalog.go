// Package catalog describes the outside tools that efr knows: cloud tools, package managers, version managers and
// other agents. Each has one entry, and every other package takes what it needs from there.
//
//	secrets := catalog.Collect(func(t catalog.Tool) []string { return t.Secrets })
//
// A path starts with "/", "~" or a variable, and a final "/*" also covers what the links in that directory lead to.
// A tool that is missing here costs a retry or a question, since the sandbox shows nothing of a home that is not listed.
// The package holds only data, and does no I/O.
package catalog

import (
	"slices"
	"strings"
)

// Tool is what efr knows of one program, or of several that are alike in everything.
type Tool struct {
	Programs []string
	// Commands says how to read its command line, or is nil if efr cannot.
	Commands *Commands
	// Login is what a grant opens to it, or nil. The files of a login are secrets.
	Login *Login
	// Secrets are further paths that hold a secret, and that no grant opens.
	Secrets []string

	// Folders says where, below the home, each of its variables points when it is not set.
	Folders map[string]string
	// Settings are shown to a call with their logins taken out.
	Settings []Settings
	// Protected are the user's settings from which it runs code, and ProtectedInProject the names of a project's.
	Protected, ProtectedInProject []string
	// Installs are where it keeps programs and libraries that PATH need not lead to. Every call can read them.
	Installs []string
	// Caches are folders of its own of which a call gets a private copy. SharedCaches are the same, for folders below
	// $XDG_CACHE_HOME, $XDG_DATA_HOME or $XDG_STATE_HOME.
	Caches       []Cache
	SharedCaches []string

	// Registry is set for a package manager.
	Registry *Registry
	// LoadsFromDir says that it takes packages, settings or code from the directory that it starts in.
	LoadsFromDir bool
	// ShellFunction is the command that loads it, if it lives as a function in the user's shell.
	ShellFunction string
	// Wrapped is what an agent needs under efr wrap, or nil.
	Wrapped *Wrapped
}

// Commands is the grammar of a tool's command line. The fields are those of a row in cmdline/programs.
type Commands struct {
	Options, Operands string
	// Then names the code that reads what the other fields cannot say. With Raw, it reads all the arguments.
	Then string
	Raw  bool
	// Always lists what every command does. Of the Forms, the first that matches counts.
	Always []Action
	Forms  []Form
}

// A Form is some spellings of a command, parted by ";", and what they do.
type Form struct {
	Spellings string
	Does      []Action
}

// Action is something that a command does beyond the files that it names.
type Action uint8

// The actions.
const (
	UsesLogin Action = iota + 1
	Uploads
	Publishes
	DeletesRemotely
	InstallsPackages
	UsesContainers
	OutlivesTurn
)

var (
	logsIn     = []Action{UsesLogin}
	uploads    = []Action{Uploads}
	publishes  = []Action{Publishes}
	destroys   = []Action{DeletesRemotely}
	installs   = []Action{InstallsPackages}
	containers = []Action{UsesContainers}
)

// Login is that of a tool which reads it by itself, so that efr cannot lend it.
type Login struct {
	Files []string
	// Variables are the names that carry the login; a final "*" stands for any rest.
	Variables []string
	// Hosts are its service's. The servers that its files and variables name are added to them.
	Hosts []string
	// RunsProjectCode says that the tool runs plugins, scripts or a config of the directory that it starts in.
	RunsProjectCode bool
	// Diverts lists the options that hand the login to another server, or to other code.
	Diverts []string
	// Plugins are the programs by which a kubeconfig uses this login.
	Plugins []string
	// PrintedBy are the spellings of the commands that only print the secret at PrintedFrom, a path below the home.
	PrintedBy, PrintedFrom string
}

// Settings are files of one format, in the order in which the tool reads them.
type Settings struct {
	Format Format
	Files  []string
}

// Format is a syntax of settings from which efr takes a registry's login.
type Format uint8

// The formats. From a file that is Plain, efr takes no login.
const (
	Plain Format = iota
	Npmrc
	YarnClassic
	YarnYAML
	PipConf
	UvToml
	CargoToml
	MavenXML
	GoEnv
)

// Cache says where a tool keeps what it can fetch or build again.
type Cache struct {
	// Variable moves the cache. It also points the tool at a private one if the user has none: a mount needs a
	// directory to go on, and efr makes none in the user's home.
	Variable string
	// Home is the default, below the user's home. Without one, the default lies in another cache.
	Home string
	// Below is the cache's path within that directory.
	Below string
	// Option, if set, is added to the variable with the path after it.
	Option string
	// Warm, if not empty, says that the directory may hold anything, logins too. A call then gets an empty private
	// one, in which only these start from the user's.
	Warm []string
}

// Registry says how a package manager learns where to download from.
type Registry struct {
	// Asked is the program that can tell, if any can. Helpers are other programs that download from the same place.
	Asked   string
	Helpers []string
	// Variables are the starts of the variables that set it up, and Files are those that do so beside its settings.
	Variables, Files []string
}

// unaskable is for a package manager that efr has no way to ask.
var unaskable = &Registry{}

// Tools is the whole catalog.
var Tools = slices.Concat(Clouds, Languages, agents)

// Collect returns the distinct values of a list that each tool has, in the catalog's order.
func Collect(list func(Tool) []string) (values []string) {
	seen := map[string]bool{}
	for _, tool := range Tools {
		for _, value := range list(tool) {
			if !seen[value] {
				seen[value] = true
				values = append(values, value)
			}
		}
	}
	return values
}

// Named returns the entry of a program, or an empty one.
func Named(program string) Tool {
	at := slices.IndexFunc(Tools, func(t Tool) bool { return slices.Contains(t.Programs, program) })
	if at < 0 {
		return Tool{}
	}
	return Tools[at]
}

// AllSecrets returns the paths of a tool that hold a secret, those of its login among them.
func (t Tool) AllSecrets() []string {
	if t.Login == nil {
		return t.Secrets
	}
	return slices.Concat(t.Login.Files, t.Secrets)
}

// AllSettings returns the files of a tool's settings, in every format.
func (t Tool) AllSettings() (files []string) {
	for _, settings := range t.Settings {
		files = append(files, settings.Files...)
	}
	return files
}

func words(text string) []string { return strings.Fields(text) }

func plain(files string) []Settings { return []Settings{{Plain, words(files)}} }
