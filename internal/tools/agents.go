package tools

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools/agentstate"
)

// A wrappedAgent is what a program is given under efr wrap.
type wrappedAgent struct {
	catalog.Wrapped
	// layout has those of its paths that get a private copy, resolved.
	layout agentstate.Layout
	// written are the paths of the user's own that it may write.
	written []string
	// spellings are its paths as it names them, perhaps through links.
	spellings []string
	// claude is set for a Claude Code whose own sandbox is on.
	claude *claudeSandbox
}

// agentCalled adds a program's table in the config to what efr knows of it, and finds its paths.
func agentCalled(program, dir string, scope *Scope, env []string) wrappedAgent {
	agent, added, places := wrappedAgent{Wrapped: *cmp.Or(catalog.Named(program).Wrapped, &catalog.Wrapped{})}, scope.Config.Wrap[program], scope.Policy.Places
	agent.Hosts, agent.KeyVariables = slices.Concat(agent.Hosts, added.Hosts), slices.Concat(agent.KeyVariables, added.Variables)
	for _, variable := range agent.ServerVariables {
		value, _ := rules.LookupEnv(env, variable)
		if _, hostPort, err := readAddress(value); err == nil {
			agent.Hosts = append(agent.Hosts, hostPort)
		}
	}
	folders, files := slices.Clone(agent.Folders), slices.Clone(agent.Files)
	for _, path := range added.State {
		if found, ok := agent.find(places, path); ok && (found.Folder || strings.HasSuffix(path, "/")) {
			folders = append(folders, catalog.AgentFolder{Path: path})
		} else {
			files = append(files, path)
		}
	}
	agent.layout.OwnerOf = agentstate.OwnerReader(agent.Owner)
	agent.layout.Denied, _ = scope.Policy.DeniedPaths()
	for _, folder := range folders {
		if found, ok := agent.find(places, folder.Path); ok && !agent.copies(found.Path) {
			folder.Path, folder.Transcripts = found.Path, strings.Replace(folder.Transcripts, "PROJECT", agentstate.ClaudeFolders(cmp.Or(places.Project, dir), dir), 1)
			agent.layout.Folders = append(agent.layout.Folders, folder)
		}
	}
	for _, path := range files {
		if found, ok := agent.find(places, path); ok && found.Exists && !agent.copies(found.Path) {
			agent.layout.Files = append(agent.layout.Files, found.Path)
		}
	}
	for _, path := range added.Keep {
		agent.keep(places, path)
	}
	return agent
}

// find resolves a path of the agent's. efr's own folders and the whole home stay closed, wherever a variable or the
// config may point, and a project needs no copy.
func (a *wrappedAgent) find(places *rules.Places, name string) (safepath.Found, bool) {
	paths := places.Locate(name)
	if len(paths) == 0 {
		return safepath.Found{}, false
	}
	path := paths[len(paths)-1] // where a variable has moved it to
	a.spellings = append(a.spellings, path)
	found := new(safepath.Disk).Resolve(path, true)
	isOwn := slices.ContainsFunc([]string{places.ConfigDir, places.DataDir, places.StateDir, places.RunDir}, func(own string) bool {
		return rules.Within(found.Path, own) || rules.Within(own, found.Path)
	})
	return found, !isOwn && !rules.Within(found.Path, places.Project)
}

func (a *wrappedAgent) copies(path string) bool {
	return slices.ContainsFunc(a.layout.Folders, func(folder catalog.AgentFolder) bool { return rules.Within(path, folder.Path) })
}

// keep shares a path with the user. A file in a copied folder counts as a login, so that either side may rename it.
func (a *wrappedAgent) keep(places *rules.Places, path string) {
	found, ok := a.find(places, path)
	if !ok {
		return
	}
	isFolder := found.Folder || strings.HasSuffix(path, "/")
	for i := range a.layout.Folders {
		folder := &a.layout.Folders[i]
		if below, inside := strings.CutPrefix(found.Path, folder.Path+"/"); inside && isFolder {
			folder.Skipped = append(slices.Clip(folder.Skipped), below)
		} else if inside {
			folder.Logins = append(slices.Clip(folder.Logins), below)
			return
		}
	}
	if isFolder {
		a.written = append(a.written, found.Path+"/")
	} else if found.Exists {
		a.written = append(a.written, found.Path)
	}
}

// keptVariables names the secret-like variables of an environment that the program keeps.
func (a *wrappedAgent) keptVariables(env []string) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(a.KeyVariables, func(pattern string) bool {
			start, open := strings.CutSuffix(pattern, "*")
			return name == pattern || (open && strings.HasPrefix(name, start))
		}) {
			names = append(names, name)
		}
	}
	return names
}

// makeFolders makes those that the program would make at its first start, since a mount needs a place.
func (a *wrappedAgent) makeFolders() (err error) {
	for _, folder := range a.layout.Folders {
		err = cmp.Or(err, os.MkdirAll(folder.Path, 0o700))
	}
	return err
}
