package tools

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/agentstate"
)

// A knownAgent is what a program is given under efr wrap.
type knownAgent struct {
	hosts, variables []string
	// servers are the variables that may name another server than its usual one.
	servers []string
	// Layout spells its paths as [rules.Places.Locate] takes them. In a pattern of transcripts, PROJECT stands for
	// Claude Code's names of the project's folders.
	agentstate.Layout
	// settings are added to its environment.
	settings []string
	// written are the paths of the user's own that it may write.
	written []string
	// spellings are its paths as it names them, perhaps through links.
	spellings []string
	// nestsBwrap says that it runs its commands under the bwrap on its PATH.
	nestsBwrap bool
}

// knownAgents go by what each program does on its default settings.
var knownAgents = map[string]knownAgent{
	"claude": {
		hosts:     []string{"api.anthropic.com", "claude.ai", "downloads.claude.ai", "platform.claude.com", "console.anthropic.com"},
		variables: []string{"ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN"}, servers: []string{"ANTHROPIC_BASE_URL"},
		settings: []string{"CLAUDE_CODE_PLUGIN_PREFER_HTTPS=1"}, // or each start tries the user's SSH login at GitHub
		Layout: agentstate.Layout{
			Files: []string{"~/.claude.json"},
			Folders: []agentstate.Folder{{
				Path: "$CLAUDE_CONFIG_DIR", Logins: []string{".credentials.json"}, Transcripts: "projects/PROJECT/**",
				Left: strings.Fields(`projects history.jsonl file-history backups debug todos tasks plans sessions session-env
					shell-snapshots paste-cache image-cache telemetry ide daemon downloads`),
			}},
		},
	},
	"codex": {
		hosts:     []string{"api.openai.com", "chatgpt.com", "ab.chatgpt.com", "auth.openai.com"},
		variables: []string{"OPENAI_API_KEY", "CODEX_API_KEY"}, servers: []string{"OPENAI_BASE_URL"}, nestsBwrap: true,
		Layout: agentstate.Layout{OwnerOf: codexOwner, Folders: []agentstate.Folder{{
			Path: "$CODEX_HOME", Logins: []string{"auth.json", ".credentials.json"}, Transcripts: "sessions/**/rollout-*.jsonl",
			Left: strings.Fields("sessions archived_sessions *.jsonl *.sqlite* log tmp .tmp shell_snapshots worktrees memories *-locks"),
		}}},
	},
	"gemini": {
		hosts: []string{
			"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com", "play.googleapis.com",
		},
		variables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, servers: []string{"GOOGLE_GEMINI_BASE_URL"},
		Layout: agentstate.Layout{OwnerOf: geminiOwner, Folders: []agentstate.Folder{{
			Path: "~/.gemini", Logins: []string{"oauth_creds.json", "mcp-oauth-tokens.json"}, Transcripts: "tmp/*/{.project_root,chats/*}",
			Left: strings.Fields("tmp history antigravity*"),
		}}},
	},
	// It keeps the sessions of all projects in one database, so those of a wrapped run stay in the copy.
	"opencode": {
		hosts: []string{
			"opencode.ai", "models.opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com", "openrouter.ai", "generativelanguage.googleapis.com",
		},
		variables: []string{"OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		servers:   []string{"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"},
		Layout: agentstate.Layout{Folders: []agentstate.Folder{
			{Path: "$XDG_CONFIG_HOME/opencode"},
			{
				Path: "$XDG_DATA_HOME/opencode", Logins: []string{"auth.json", "mcp-auth.json"},
				Left: strings.Fields("*.db* storage snapshot log tool-output repos worktree"),
			},
			{Path: "$XDG_STATE_HOME/opencode", Left: strings.Fields("*.jsonl locks")},
		}},
	},
}

var codexDir = regexp.MustCompile(`"cwd":("(?:[^"\\]|\\.)*")`)

// codexOwner reads the directory that a session names in its first line.
func codexOwner(transcript string, start func(string) []byte) (dir string) {
	if found := codexDir.FindSubmatch(start(transcript)); found != nil {
		_ = json.Unmarshal(found[1], &dir) // then it names none
	}
	return dir
}

// geminiOwner reads the mark in the folder that holds a project's chats.
func geminiOwner(transcript string, start func(string) []byte) string {
	return strings.TrimSpace(string(start(strings.TrimSuffix(filepath.Dir(transcript), "/chats") + "/.project_root")))
}

// claudeFolders is a pattern for the folders in which Claude Code keeps the transcripts of some directories.
func claudeFolders(dirs ...string) string {
	const longest = 200 // a longer name is cut, and ends in a hash
	var names []string
	for _, dir := range dirs {
		name := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(dir, "-")
		if len(name) > longest {
			name = name[:longest] + "-*"
		}
		names = append(names, name)
	}
	return "{" + strings.Join(names, ",") + "}"
}

// agentCalled adds a program's table in the config to what efr knows of it, and finds its paths.
func agentCalled(program, dir string, scope *Scope, env []string) knownAgent {
	agent, added, places := knownAgents[program], scope.Config.Wrap[program], scope.Policy.Places
	agent.hosts, agent.variables = slices.Concat(agent.hosts, added.Hosts), slices.Concat(agent.variables, added.Variables)
	for _, variable := range agent.servers {
		value, _ := rules.LookupEnv(env, variable)
		if _, hostPort, err := readAddress(value); err == nil {
			agent.hosts = append(agent.hosts, hostPort)
		}
	}
	folders, files := slices.Clone(agent.Folders), slices.Clone(agent.Files)
	for _, path := range added.State {
		if found, ok := agent.find(places, path); ok && (found.Folder || strings.HasSuffix(path, "/")) {
			folders = append(folders, agentstate.Folder{Path: path})
		} else {
			files = append(files, path)
		}
	}
	agent.Folders, agent.Files = nil, nil
	agent.Denied, _ = scope.Policy.DeniedPaths()
	for _, folder := range folders {
		if found, ok := agent.find(places, folder.Path); ok && !agent.copies(found.Path) {
			folder.Path, folder.Transcripts = found.Path, strings.Replace(folder.Transcripts, "PROJECT", claudeFolders(cmp.Or(places.Project, dir), dir), 1)
			agent.Folders = append(agent.Folders, folder)
		}
	}
	for _, path := range files {
		if found, ok := agent.find(places, path); ok && found.Exists && !agent.copies(found.Path) {
			agent.Files = append(agent.Files, found.Path)
		}
	}
	for _, path := range added.Keep {
		agent.keep(places, path)
	}
	return agent
}

// find resolves a path of the agent's. efr's own folders and the whole home stay closed, wherever a variable or the
// config may point, and a project needs no copy.
func (a *knownAgent) find(places *rules.Places, name string) (rules.Found, bool) {
	paths := places.Locate(name)
	if len(paths) == 0 {
		return rules.Found{}, false
	}
	path := paths[len(paths)-1] // where a variable has moved it to
	a.spellings = append(a.spellings, path)
	found := new(rules.Disk).Resolve(path, true)
	isOwn := slices.ContainsFunc([]string{places.ConfigDir, places.DataDir, places.StateDir, places.RunDir}, func(own string) bool {
		return rules.Within(found.Path, own) || rules.Within(own, found.Path)
	})
	return found, !isOwn && !rules.Within(found.Path, places.Project)
}

func (a *knownAgent) copies(path string) bool {
	return slices.ContainsFunc(a.Folders, func(folder agentstate.Folder) bool { return rules.Within(path, folder.Path) })
}

// keep shares a path with the user. A file in a copied folder counts as a login, so that either side may rename it.
func (a *knownAgent) keep(places *rules.Places, path string) {
	found, ok := a.find(places, path)
	if !ok {
		return
	}
	isFolder := found.Folder || strings.HasSuffix(path, "/")
	for i := range a.Folders {
		folder := &a.Folders[i]
		if below, inside := strings.CutPrefix(found.Path, folder.Path+"/"); inside && isFolder {
			folder.Left = append(slices.Clip(folder.Left), below)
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
func (a *knownAgent) keptVariables(env []string) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(a.variables, func(pattern string) bool {
			start, open := strings.CutSuffix(pattern, "*")
			return name == pattern || (open && strings.HasPrefix(name, start))
		}) {
			names = append(names, name)
		}
	}
	return names
}

// makeFolders makes those that the program would make at its first start, since a mount needs a place.
func (a *knownAgent) makeFolders() (err error) {
	for _, folder := range a.Folders {
		err = cmp.Or(err, os.MkdirAll(folder.Path, 0o700))
	}
	return err
}
