package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
)

// Sandbox is the part of Claude Code's settings that describes its own sandbox for commands.
type Sandbox struct {
	Enabled bool `json:"enabled,omitempty"`
	Network struct {
		// UnixSockets lets a command in it reach efrd.
		UnixSockets bool `json:"allowAllUnixSockets"`
	} `json:"network"`
}

// ReadSandbox reads the settings that Claude Code has in a directory. A later file goes before an earlier one.
func ReadSandbox(dir string) Sandbox {
	var settings struct{ Sandbox Sandbox }
	user := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(os.Getenv("HOME"), ".claude"))
	project := filepath.Join(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), dir), ".claude")
	for _, file := range []string{
		user + "/settings.json", project + "/settings.json", project + "/settings.local.json", "/etc/claude-code/managed-settings.json",
	} {
		data, _ := os.ReadFile(file)
		_ = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &settings) // Claude Code passes over a missing or broken file too
	}
	return settings.Sandbox
}

// HeedSandbox keeps a command in Claude Code's sandbox, unless efr's can take its place. Through efr run,
// a command of any other mode than auto would have no sandbox at all.
func (h *Hook) HeedSandbox(own Sandbox, auto bool) {
	if !own.Enabled || !h.Request.Redirectable {
		return
	}
	h.Request.Redirectable = auto && own.Network.UnixSockets
	if h.Request.Redirectable {
		h.remark = "; efr's sandbox takes the place of Claude Code's"
	} else if auto {
		h.remark = "; Claude Code's own sandbox shuts efr's out, so commands ask as in cautious (efr hook claude --print-settings --mode auto shows the setting that lets it in)"
	}
}

// WithoutSandbox returns a command line that starts Claude Code with its own sandbox off, which cannot start
// inside efr's. Its permission rules and its questions stay.
func WithoutSandbox(argv []string) []string {
	return append([]string{argv[0], "--settings", `{"sandbox":{"enabled":false}}`}, argv[1:]...)
}
