package config

import (
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/rules"
)

// Load reads and checks config.toml. With no such file it returns [Default]. An error about what the
// file says starts each of its lines with "FILE:LINE: ".
func Load(paths Paths) (*Config, error) {
	text, err := readFile(paths.ConfigFile())
	if err != nil {
		return nil, err
	}
	return Parse(paths.ConfigFile(), text)
}

// LoadFile is [Load] for another file, which must exist.
func LoadFile(path string) (*Config, error) {
	text, err := readExisting(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is [Load] for a text that is at hand. Errors name it as file.
func Parse(file, text string) (*Config, error) {
	doc, err := parseDocument(file, text)
	if err != nil {
		return nil, err
	}
	return doc.config()
}

func (d *document) config() (*Config, error) {
	c, dec := Default(), &decoder{doc: d}
	if dec.decodeFile(c) {
		c.Permissions.ModeSet = dec.has(keyOf("permissions", "mode"))
		c.Permissions.ProfileSet = dec.has(keyOf("permissions", "profile"))
		dec.checkModels(c)
		dec.checkPlaces(c)
		dec.checkNetwork(c)
		dec.checkTools(c)
		dec.checkWrapped(c)
		dec.checkGuards(c)
	}
	if err := dec.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// Warnings names what is no error, since one edit cannot always avoid it, and yet will not work.
func (c *Config) Warnings() (warnings []string) {
	if c.Permissions.Mode == rules.Full && !c.Permissions.AllowFull {
		warnings = append(warnings, "permissions.mode is full, which also needs permissions.allow_full = true")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		if c.Providers[name].BaseURL == "" && !slices.Contains(BuiltinProviders, name) {
			warnings = append(warnings, keyOf("providers", name).String()+" has no base_url yet")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Prices)) {
		if !c.Prices[name].Complete() {
			warnings = append(warnings, keyOf("prices", name).String()+" counts once it has both input and output")
		}
	}
	return warnings
}

func (d *decoder) checkModels(c *Config) {
	own := slices.Sorted(maps.Keys(c.Providers))
	for _, name := range own {
		provider, at := c.Providers[name], keyOf("providers", name)
		if provider.API == "" && !slices.Contains(BuiltinProviders, name) {
			provider.API = OpenAIChat
			c.Providers[name] = provider
		}
		d.checkURL(at.key("base_url"), provider.BaseURL)
		d.checkVariable(at.key("api_key_env"), provider.APIKeyEnv)
		d.checkHeaders(at.key("headers"), provider.Headers)
		if provider.APIKeyCommand != nil && provider.APIKeyEnv != "" {
			d.reject(at.key("api_key_command"), "give either api_key_env or api_key_command")
		}
		if provider.APIKeyCommand != nil {
			d.checkProgram(at.key("api_key_command"), provider.APIKeyCommand)
		}
	}
	known := slices.Concat(own, BuiltinProviders)
	check := func(table, name string) {
		if name != "" && !slices.Contains(known, name) {
			d.reject(keyOf(table, "provider"), "%q is not built in and has no [%s] table; %s",
				name, keyOf("providers", name), suggest(name, known))
		}
	}
	check("model", c.Model.Provider)
	check("reviewer", c.Reviewer.Provider)
}

func (d *decoder) checkURL(at keyPath, address string) {
	if u, err := url.Parse(address); address != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
		d.reject(at, "expected an address that starts with http:// or https://")
	}
}

// checkVariable does not quote the value, which may be a key pasted in the wrong place.
func (d *decoder) checkVariable(at keyPath, name string) {
	if name != "" && (!isBare(name) || strings.Contains(name, "-")) {
		d.reject(at, "expected the name of an environment variable, such as MY_KEY, not its value")
	}
}

func (d *decoder) checkPlaces(c *Config) {
	d.checkPatterns(keyOf("permissions", "secret_paths"), c.Permissions.SecretPaths)
	d.checkPatterns(keyOf("sandbox", "mask"), c.Sandbox.Mask)
	d.checkPatterns(keyOf("sandbox", "protect"), c.Sandbox.Protect)
	d.checkPaths(keyOf("sandbox", "read_roots"), c.Sandbox.ReadRoots)
	d.checkPaths(keyOf("sandbox", "write_roots"), c.Sandbox.WriteRoots)
	d.checkPaths(keyOf("sandbox", "caches"), c.Sandbox.Caches)
	if c.Sandbox.MinLandlockABI < 1 {
		d.reject(keyOf("sandbox", "min_landlock_abi"), "the sandbox needs Landlock; give 1 or more")
	}
	if c.Turn.MaxRequests < 1 {
		d.reject(keyOf("turn", "max_requests"), "a turn needs at least one request; give 1 or more")
	}
	if c.Turn.MaxCost != nil && *c.Turn.MaxCost == 0 {
		d.reject(keyOf("turn", "max_cost"), "give an amount above zero, or unset the key for no limit")
	}
	if c.Shell.Program == "" {
		d.reject(keyOf("shell", "program"), `name a shell, such as "zsh"`)
	}
}

func (d *decoder) checkPatterns(at keyPath, patterns []string) {
	for i, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" || !doublestar.ValidatePattern(pattern) {
			d.reject(at.item(i), `%q is not a path or a pattern such as "**/*.pem"`, pattern)
		}
	}
}

func (d *decoder) checkPaths(at keyPath, paths []string) {
	for i, path := range paths {
		if !isRooted(path) {
			d.reject(at.item(i), "%q must start with / or ~/", path)
		}
	}
}

func isRooted(path string) bool { return filepath.IsAbs(path) || homePrefix(path) != "" }

func (d *decoder) checkNetwork(c *Config) {
	d.checkHosts(keyOf("network", "allow"), c.Network.Allow)
	d.checkHosts(keyOf("network", "deny"), c.Network.Deny)
	if _, _, err := net.SplitHostPort(c.Remote.Listen); c.Remote.Listen != "" && err != nil {
		d.reject(keyOf("remote", "listen"), `%q is not an address with a port, such as "127.0.0.1:7443"`, c.Remote.Listen)
	}
	d.checkURL(keyOf("remote", "url"), c.Remote.URL)
}

func (d *decoder) checkHosts(at keyPath, patterns []string) {
	for i, pattern := range patterns {
		if err := rules.CheckHost(pattern); err != nil {
			d.reject(at.item(i), "%v", err)
		}
	}
}

func (d *decoder) checkWrapped(c *Config) {
	for _, name := range slices.Sorted(maps.Keys(c.Wrap)) {
		wrapped, at := c.Wrap[name], keyOf("wrap", name)
		d.checkHosts(at.key("hosts"), wrapped.Hosts)
		d.checkPaths(at.key("state"), wrapped.State)
		d.checkPaths(at.key("keep"), wrapped.Keep)
		for i, variable := range wrapped.Variables {
			d.checkVariable(at.key("variables").item(i), strings.TrimSuffix(variable, "*"))
		}
	}
}

func (d *decoder) checkGuards(c *Config) {
	for i, hook := range c.Hooks {
		at := keyOf("hooks").item(i)
		if hook.Event == "" {
			d.reject(at, "event is missing; choices: before_call, permission_request, after_call, turn_end")
		}
		// A check runs in the sandbox, so it may be a script of the project.
		if !hook.Event.Checks() || len(hook.Command) == 0 || hook.Command[0] == "" {
			d.checkCommand(at, hook.Command)
		}
		d.checkToolNames(c, at.key("tools"), hook.Tools)
	}
	for i := range c.Guardrails {
		d.checkGuardrail(c, i)
	}
}

func (d *decoder) checkGuardrail(c *Config, i int) {
	g, at := &c.Guardrails[i], keyOf("guardrails").item(i)
	if g.Name == "" {
		g.Name = at.String()
	}
	if g.OnFail == "" {
		g.OnFail = Block
	}
	switch {
	case g.Stage == "":
		d.reject(at, "stage is missing; choices: input, output, tool, result")
	case len(g.Tools) > 0 && (g.Stage == StageInput || g.Stage == StageOutput):
		d.reject(at.key("tools"), "only the stages tool and result concern a tool")
	case (g.Pattern == "") == (g.Command == nil):
		d.reject(at, "give either a pattern or a command")
	case g.Pattern == "":
		d.checkCommand(at, g.Command)
	default:
		var err error
		if g.Regexp, err = regexp.Compile(g.Pattern); err != nil {
			d.reject(at.key("pattern"), "%v; patterns use RE2 syntax", err)
		}
	}
	d.checkToolNames(c, at.key("tools"), g.Tools)
}

func (d *decoder) checkCommand(table keyPath, command []string) {
	if len(command) == 0 || command[0] == "" {
		d.reject(table, `command is missing; write it as ["program", "argument"]`)
	}
	d.checkProgram(table.key("command"), command)
}

// checkProgram refuses a relative path, which would name a file of whatever project the turn is in.
func (d *decoder) checkProgram(at keyPath, command []string) {
	switch {
	case len(command) == 0 || command[0] == "":
		d.reject(at, `name a program, as in ["program", "argument"]`)
	case strings.Contains(command[0], "/") && !isRooted(command[0]):
		d.reject(at, "%q must be a name on PATH or start with / or ~/", command[0])
	}
}
