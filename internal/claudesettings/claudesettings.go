// Package claudesettings reads what Claude Code's settings say of its own sandbox for commands, so that efr's sandbox
// can take its place and be no looser.
package claudesettings

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/safepath"
)

// Sandbox is Claude Code's sandbox, as all its settings together describe it.
type Sandbox struct {
	Enabled bool
	// UnixSockets lets a command in it reach efrd.
	UnixSockets bool
	// DenyRead and DenyWrite are patterns of absolute paths.
	DenyRead, DenyWrite []string
	DenyHosts           []string

	home, project string
}

// settingsFile has the keys that efr reads. A pointer is nil for a key that is not set.
type settingsFile struct {
	Permissions struct{ Deny []string }
	Sandbox     struct {
		Enabled    *bool
		Filesystem struct{ DenyRead, DenyWrite []string }
		Network    struct {
			AllowAllUnixSockets *bool
			DeniedDomains       []string
		}
	}
}

// Read reads the settings that Claude Code has in a directory.
func Read(dir string, getenv func(string) string) Sandbox {
	s := Sandbox{home: getenv("HOME"), project: cmp.Or(getenv("CLAUDE_PROJECT_DIR"), dir)}
	user := cmp.Or(getenv("CLAUDE_CONFIG_DIR"), s.home+"/.claude")
	for _, file := range []string{
		user + "/settings.json", s.project + "/.claude/settings.json", s.project + "/.claude/settings.local.json", "/etc/claude-code/managed-settings.json",
	} {
		s.add(readSettings(file))
	}
	return s
}

// readSettings returns nothing for a file that Claude Code cannot read either.
func readSettings(path string) []byte {
	const largest = 16 << 20
	text, _ := safepath.Read(path, largest)
	return []byte(strings.TrimPrefix(text, "\ufeff"))
}

// add takes in one more file, whose switches go before those of the earlier ones.
func (s *Sandbox) add(data []byte) {
	var file settingsFile
	_ = json.Unmarshal(data, &file) // Claude Code passes over what is broken too
	own := file.Sandbox
	s.Enabled = *cmp.Or(own.Enabled, &s.Enabled)
	s.UnixSockets = *cmp.Or(own.Network.AllowAllUnixSockets, &s.UnixSockets)
	s.DenyHosts = append(s.DenyHosts, own.Network.DeniedDomains...)
	// Its sandbox also holds commands to the rules that deny Read and Edit.
	for _, rule := range file.Permissions.Deny {
		switch tool, path, hasPath := strings.Cut(strings.TrimSuffix(rule, ")"), "("); {
		case hasPath && tool == "Read":
			s.DenyRead = append(s.DenyRead, s.patternOfRule(path))
		case hasPath && tool == "Edit":
			s.DenyWrite = append(s.DenyWrite, s.patternOfRule(path))
		}
	}
	for _, path := range own.Filesystem.DenyRead {
		s.DenyRead = append(s.DenyRead, s.pattern(path))
	}
	for _, path := range own.Filesystem.DenyWrite {
		s.DenyWrite = append(s.DenyWrite, s.pattern(path))
	}
}

// patternOfRule reads a path as a .gitignore does: only two slashes start at the root, and a bare name matches at any depth.
func (s *Sandbox) patternOfRule(path string) string {
	switch {
	case !strings.Contains(strings.TrimSuffix(path, "/"), "/") && path != "~/":
		path = "**/" + path
	case strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//"):
		path = "." + path
	}
	return s.pattern(path)
}

// pattern makes a path absolute. A folder stands for all that is in it.
func (s *Sandbox) pattern(path string) string {
	base := s.project
	if path == "~" || strings.HasPrefix(path, "~/") {
		base, path = s.home, path[1:]
	} else if filepath.IsAbs(path) {
		base = "/"
	}
	return cmp.Or(strings.TrimSuffix(filepath.Join(escapeGlob.Replace(base), path), "/**"), "/")
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// DeniesAnything reports whether the user has closed some path or host to its commands.
func (s *Sandbox) DeniesAnything() bool { return len(s.DenyRead)+len(s.DenyWrite)+len(s.DenyHosts) > 0 }

// SettingsFlag gives Claude Code further settings, as JSON or as a file. Only its last use counts.
const SettingsFlag = "--settings"

// SwitchOff takes the settings on a command line into account. If the sandbox is then on, it returns the arguments
// without [SettingsFlag], and the settings to give in its place, which differ only in that the sandbox is off.
func (s *Sandbox) SwitchOff(args []string) (rest []string, settings []byte) {
	given := "{}"
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		if value, joined := strings.CutPrefix(args[0], SettingsFlag+"="); joined {
			given = value
		} else if args[0] == SettingsFlag && len(args) > 1 {
			given, args = args[1], args[1:]
		} else {
			rest = append(rest, args[0])
		}
	}
	data := []byte(given)
	if filepath.IsAbs(given) {
		data = readSettings(given)
	} else if !json.Valid(data) {
		data = readSettings(filepath.Join(s.project, given))
	}
	s.add(data)
	var all map[string]json.RawMessage
	if json.Unmarshal(data, &all) != nil || all == nil || !s.Enabled {
		return nil, nil // Claude Code says what is wrong with broken settings
	}
	all["sandbox"] = json.RawMessage(`{"enabled":false}`)
	settings, _ = json.Marshal(all) // it was JSON a moment ago
	return append(rest, args...), settings
}
