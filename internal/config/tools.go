package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// BuiltinTools are the names that no tool of the user's may take.
var BuiltinTools = []string{
	"shell", "read_file", "write_file", "edit", "apply_patch", "web_fetch", "settings", "jobs", "delegate",
	"suggest", "ask_user", "checklist", "recent_output", MCPTool,
}

// MCPTool is the built-in tool that stands for the tools of MCP servers when they are many.
const MCPTool = "mcp_tool"

// mcpMark starts the name of every tool of an MCP server, and of no other tool.
const mcpMark = "mcp__"

// MCPPrefix is how the names of a server's tools start.
func MCPPrefix(server string) string { return mcpMark + server + "__" }

// ToolNames lists tools. An entry that ends in "*" stands for every name that starts so.
type ToolNames []string

// Has reports whether the list names a tool.
func (l ToolNames) Has(name string) bool {
	return slices.ContainsFunc(l, func(entry string) bool {
		prefix, open := strings.CutSuffix(entry, "*")
		return entry == name || (open && strings.HasPrefix(name, prefix))
	})
}

// Admits reports whether the list, used as a filter, lets a tool through. An empty one lets all through.
func (l ToolNames) Admits(name string) bool { return len(l) == 0 || l.Has(name) }

// Withheld says why the config keeps a tool from the model. It is empty for a tool that is offered.
func (c *Config) Withheld(name string) string {
	switch enabled := c.Tools[name].Enabled; {
	case c.Permissions.DenyTools.Has(name):
		return name + " is in permissions.deny_tools"
	case !c.Permissions.AllowTools.Admits(name):
		return name + " is not in permissions.allow_tools"
	case enabled != nil && !*enabled:
		return "tools." + name + ".enabled is false"
	}
	return ""
}

// Tool is a [tools.*] table: the policy of any tool, and the definition of one of the user's.
type Tool struct {
	Enabled  *bool          `toml:"enabled"`
	Approval rules.Approval `toml:"approval"`
	MaxCalls *int           `toml:"max_calls"`
	Timeout  Duration       `toml:"timeout"`
	MaxBytes Size           `toml:"max_bytes"`

	Command     []string          `toml:"command"`
	Description string            `toml:"description"`
	Parameters  map[string]Schema `toml:"parameters"`
	Required    []string          `toml:"required"`

	SideEffects SideEffects `toml:"side_effects"`
	Annotations
}

// Schema is a JSON Schema, written as a TOML table.
type Schema struct{ json.RawMessage }

// SideEffects is the short way to declare what a tool does.
type SideEffects string

// The values of side_effects.
const (
	Reads    SideEffects = "read"
	Writes   SideEffects = "write"
	External SideEffects = "external"
)

// Annotations are MCP's four hints about a tool. One that is nil takes its cautious default.
type Annotations struct {
	ReadOnly    *bool `toml:"read_only_hint"`
	Destructive *bool `toml:"destructive_hint"`
	Idempotent  *bool `toml:"idempotent_hint"`
	OpenWorld   *bool `toml:"open_world_hint"`
}

// Traits reads the hints.
func (a Annotations) Traits() rules.Traits {
	traits := rules.Traits{
		ReadOnly:    a.ReadOnly != nil && *a.ReadOnly,
		ClosedWorld: a.OpenWorld != nil && !*a.OpenWorld,
	}
	traits.Additive = traits.ReadOnly
	if a.Destructive != nil {
		// A tool that claims both to read only and to destroy is believed on the second.
		traits.Additive = !*a.Destructive
		traits.ReadOnly = traits.ReadOnly && traits.Additive
	}
	return traits
}

// Declared returns what the user's table says that the tool does, and whether it says anything.
func (t Tool) Declared() (rules.Traits, bool) {
	switch t.SideEffects {
	case Reads:
		return rules.Traits{ReadOnly: true, Additive: true, ClosedWorld: true}, true
	case Writes:
		return rules.Traits{ClosedWorld: true}, true
	case External:
		return rules.Traits{}, true
	}
	return t.Traits(), t.Annotations != Annotations{}
}

// MCPServer is an [mcp.*] table.
type MCPServer struct {
	Command  []string          `toml:"command"`
	Env      map[string]string `toml:"env"`
	URL      string            `toml:"url"`
	TokenEnv string            `toml:"token_env"`
	Headers  Headers           `toml:"headers"`
	// StartTimeout bounds the time to start the server and list its tools.
	StartTimeout Duration `toml:"start_timeout"`
	// StartAtHome keeps a program from starting in the project.
	StartAtHome bool `toml:"start_at_home"`
	// Projects, if not empty, are the only projects that have the server.
	Projects []string `toml:"projects"`

	// These name a client that the user has registered with the server's login service.
	OAuthClientID  string `toml:"oauth_client_id"`
	OAuthSecretEnv string `toml:"oauth_client_secret_env"`
	OAuthPort      int    `toml:"oauth_port"`
}

// Serves reports whether the project with this root has the server. The root is "" outside any project.
func (s MCPServer) Serves(paths Paths, project string) bool {
	return len(s.Projects) == 0 || slices.ContainsFunc(s.Projects, func(root string) bool {
		return filepath.Clean(paths.ExpandHome(root)) == project
	})
}

// Scripts lists the files that the config names by path and that run outside the sandbox: the program
// of a hook that decides, a key command, a guardrail, a server or an open-world tool, and a script
// given as its first argument.
// They are to be protected, or a sandboxed call could rewrite what efr then runs as the user.
func (c *Config) Scripts(paths Paths) (files []string) {
	add := func(command []string) {
		for _, word := range command[:min(2, len(command))] {
			if !isRooted(word) {
				continue
			}
			if info, err := os.Stat(paths.ExpandHome(word)); err == nil && info.Mode().IsRegular() {
				files = append(files, paths.ExpandHome(word))
			}
		}
	}
	add(c.Notify.Command)
	for _, hook := range c.Hooks {
		if !hook.Event.Checks() {
			add(hook.Command)
		}
	}
	for _, provider := range c.Providers {
		add(provider.APIKeyCommand)
	}
	for _, guardrail := range c.Guardrails {
		add(guardrail.Command)
	}
	for _, server := range c.MCP {
		add(server.Command)
	}
	for _, tool := range c.Tools {
		if traits, _ := tool.Declared(); !traits.ClosedWorld {
			add(tool.Command)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
