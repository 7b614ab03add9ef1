package tools

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

// agentNeeds are what a program is given under efr wrap.
type agentNeeds struct {
	config.Wrapped
	// servers are the variables that may name another server than its usual one.
	servers []string
	// moves maps a variable to the folder whose place it changes.
	moves map[string]string
}

// knownAgents go by their makers' documentation. An agent's settings and hooks lie in its State, so what
// it writes there ends with the run. A path that ends in a slash is a folder, and is made if it is missing.
var knownAgents = map[string]agentNeeds{
	"claude": {
		Wrapped: config.Wrapped{
			Hosts:     []string{"api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"},
			Variables: []string{"ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN"},
			State:     []string{"~/.claude/", "~/.claude.json"},
			Keep:      []string{"~/.claude/projects/", "~/.claude/history.jsonl", "~/.claude/.credentials.json"},
		},
		servers: []string{"ANTHROPIC_BASE_URL"}, moves: map[string]string{"CLAUDE_CONFIG_DIR": "~/.claude"},
	},
	"codex": {
		Wrapped: config.Wrapped{
			Hosts:     []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},
			Variables: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
			State:     []string{"~/.codex/"},
			Keep:      []string{"~/.codex/sessions/", "~/.codex/history.jsonl", "~/.codex/auth.json"},
		},
		servers: []string{"OPENAI_BASE_URL"}, moves: map[string]string{"CODEX_HOME": "~/.codex"},
	},
	"gemini": {
		Wrapped: config.Wrapped{
			Hosts:     []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
			Variables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
			State:     []string{"~/.gemini/"},
			Keep:      []string{"~/.gemini/tmp/", "~/.gemini/oauth_creds.json"},
		},
		servers: []string{"GOOGLE_GEMINI_BASE_URL"},
	},
	"opencode": {
		Wrapped: config.Wrapped{
			Hosts:     []string{"opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com", "openrouter.ai", "generativelanguage.googleapis.com"},
			Variables: []string{"OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
			State:     []string{"~/.config/opencode/", "~/.local/share/opencode/"},
			Keep:      []string{"~/.local/share/opencode/storage/", "~/.local/share/opencode/auth.json"},
		},
		moves: map[string]string{"XDG_CONFIG_HOME": "~/.config", "XDG_DATA_HOME": "~/.local/share"},
	},
}

// needsOf adds a program's table in the config to what efr knows of it.
func needsOf(program string, scope *Scope, env []string) agentNeeds {
	needs, added := knownAgents[program], scope.Config.Wrap[program]
	needs.Hosts, needs.Variables = slices.Concat(needs.Hosts, added.Hosts), slices.Concat(needs.Variables, added.Variables)
	needs.State, needs.Keep = slices.Concat(needs.State, added.State), slices.Concat(needs.Keep, added.Keep)
	for variable, usual := range needs.moves {
		dir, _ := rules.LookupEnv(env, variable)
		for _, paths := range [][]string{needs.State, needs.Keep} {
			for i, path := range paths {
				if rest, below := strings.CutPrefix(path, usual+"/"); below && filepath.IsAbs(dir) {
					paths[i] = dir + "/" + rest
				}
			}
		}
	}
	for _, variable := range needs.servers {
		value, _ := rules.LookupEnv(env, variable)
		if _, hostPort, err := readAddress(value); err == nil {
			needs.Hosts = append(needs.Hosts, hostPort)
		}
	}
	return needs
}

func (n agentNeeds) grant(places *rules.Places, env []string) rules.Grant {
	// efr's own directories stay closed, wherever a variable or the config may point.
	own := []string{places.ConfigDir, places.DataDir, places.StateDir, places.RunDir}
	resolve := func(paths []string) (resolved []string) {
		for _, path := range paths {
			found := new(rules.Disk).Resolve(places.Expand(path), true)
			if (found.Exists || strings.HasSuffix(path, "/")) && !rules.WithinAny(found.Path, own) {
				resolved = append(resolved, found.Path)
			}
		}
		return resolved
	}
	grant := rules.Grant{LoginFiles: resolve(n.State), Write: resolve(n.Keep), LoginHosts: n.Hosts, UploadHosts: n.Hosts}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(n.Variables, func(pattern string) bool {
			start, open := strings.CutSuffix(pattern, "*")
			return name == pattern || (open && strings.HasPrefix(name, start))
		}) {
			grant.Variables = append(grant.Variables, name)
		}
	}
	return grant
}

// makeState makes the folders that the program would make at its first start.
func (n agentNeeds) makeState(places *rules.Places) (err error) {
	for _, path := range slices.Concat(n.State, n.Keep) {
		if strings.HasSuffix(path, "/") {
			err = cmp.Or(err, os.MkdirAll(places.Expand(path), 0o700))
		}
	}
	return err
}
