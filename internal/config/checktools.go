package config

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// MaxToolName is the longest name that model providers take.
const MaxToolName = 64

// maxServerName leaves room for the tool's own name.
const maxServerName = 32

func (d *decoder) checkTools(c *Config) {
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		d.checkServer(name, c.MCP[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		d.checkTool(c, name)
	}
	d.checkToolNames(c, keyOf("permissions", "allow_tools"), c.Permissions.AllowTools)
	d.checkToolNames(c, keyOf("permissions", "deny_tools"), c.Permissions.DenyTools)
	if c.Tools["shell"].Approval == rules.ApprovalNever && !c.Permissions.AllowFull {
		d.reject(keyOf("tools", "shell", "approval"), `"never" runs every command unasked, so it needs permissions.allow_full = true`)
	}
}

func (d *decoder) checkServer(name string, server MCPServer) {
	at := keyOf("mcp", name)
	switch {
	// A double underscore would let two servers give their tools one name.
	case !isBare(name) || len(name) > maxServerName || strings.Contains(name+"_", "__"):
		d.reject(at, "name a server with at most %d letters and digits, joined by - or a single _", maxServerName)
	case (server.Command == nil) == (server.URL == ""):
		d.reject(at, "give either a command or a url")
	case server.URL == "" && server.TokenEnv != "":
		d.reject(at.key("token_env"), "only a server with a url takes a token")
	case server.URL == "" && server.Headers != nil:
		d.reject(at.key("headers"), "only a server with a url takes headers")
	case server.URL == "" && (server.OAuthClientID != "" || server.OAuthPort != 0):
		d.reject(at, "only a server with a url has an OAuth login")
	case server.URL == "":
		d.checkCommand(at, server.Command)
	case server.Env != nil:
		d.reject(at.key("env"), "only a server with a command has an environment")
	}
	d.checkURL(at.key("url"), server.URL)
	d.checkVariable(at.key("token_env"), server.TokenEnv)
	d.checkHeaders(at.key("headers"), server.Headers)
	d.checkPaths(at.key("projects"), server.Projects)
	d.checkVariable(at.key("oauth_client_secret_env"), server.OAuthSecretEnv)
	if server.OAuthPort > math.MaxUint16 {
		d.reject(at.key("oauth_port"), "a port is at most %d", math.MaxUint16)
	}
}

func (d *decoder) checkTool(c *Config, name string) {
	tool, at := c.Tools[name], keyOf("tools", name)
	if tool.SideEffects != "" && tool.Annotations != (Annotations{}) {
		d.reject(at.key("side_effects"), "give either side_effects or the four hints")
	}
	_, declares := tool.Declared()
	defines := tool.Command != nil || tool.Description != "" || tool.Parameters != nil || tool.Required != nil
	switch {
	case slices.Contains(BuiltinTools, strings.ToLower(name)) && (defines || declares):
		d.reject(at, "%s is a built-in tool, which only takes a policy; give your own tool another name", name)
	case slices.Contains(BuiltinTools, name):
	case strings.HasPrefix(name, mcpMark) && defines:
		d.reject(at, "names that start with %s belong to MCP servers; give your own tool another name", mcpMark)
	case c.servesTool(name):
	case !defines:
		d.reject(at, "there is no such tool, and the table has no command; %s", suggest(name, c.toolNames()))
	case !isBare(name) || len(name) > MaxToolName:
		d.reject(at, "name a tool with at most %d letters, digits, - and _", MaxToolName)
	default:
		d.checkCommand(at, tool.Command)
		for i, required := range tool.Required {
			if _, ok := tool.Parameters[required]; !ok {
				d.reject(at.key("required").item(i), "%q is not in parameters; %s", required,
					suggest(required, slices.Sorted(maps.Keys(tool.Parameters))))
			}
		}
	}
}

// checkToolNames refuses a name that no tool has: misspelt in deny_tools, it would deny nothing.
func (d *decoder) checkToolNames(c *Config, at keyPath, names ToolNames) {
	known := c.toolNames()
	for i, name := range names {
		if !c.servesTool(name) && !slices.ContainsFunc(known, ToolNames{name}.Has) {
			d.reject(at.item(i), "there is no tool %q; %s", name, suggest(name, known))
		}
	}
}

// toolNames lists the tools that exist, with a pattern for those of each server.
func (c *Config) toolNames() []string {
	var own []string
	for name, tool := range c.Tools {
		if tool.Command != nil {
			own = append(own, name)
		}
	}
	for server := range c.MCP {
		own = append(own, MCPPrefix(server)+"*")
	}
	slices.Sort(own)
	return slices.Concat(BuiltinTools, own)
}

// servesTool reports whether a name could be that of a tool of one of the MCP servers.
func (c *Config) servesTool(name string) bool {
	server, _, cut := strings.Cut(strings.TrimPrefix(name, mcpMark), "__")
	_, ok := c.MCP[server]
	return ok && cut && strings.HasPrefix(name, mcpMark)
}
