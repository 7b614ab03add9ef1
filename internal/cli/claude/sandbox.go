package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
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
		_ = decodeSettings(data, &settings) // Claude Code passes over a missing or broken file too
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

// WithoutSandbox changes a command line of Claude Code's so that its own sandbox is off, since that cannot start
// inside efr's. Its permission rules and its questions stay. It returns nil for another program, and if that sandbox
// is off already.
func WithoutSandbox(argv []string) []string {
	const flag = "--settings"
	if filepath.Base(argv[0]) != "claude" {
		return nil
	}
	// Only the last use of the flag counts, so the user's own is merged with this one.
	given, rest := "{}", []string{}
	for args := argv[1:]; len(args) > 0; args = args[1:] {
		if value, joined := strings.CutPrefix(args[0], flag+"="); joined {
			given = value
		} else if args[0] == flag && len(args) > 1 {
			given, args = args[1], args[1:]
		} else {
			rest = append(rest, args[0])
		}
	}
	data, err := os.ReadFile(given)
	if err != nil {
		data = []byte(given)
	}
	var all map[string]json.RawMessage
	effective := struct{ Sandbox Sandbox }{ReadSandbox(".")}
	if decodeSettings(data, &all) != nil || all == nil || decodeSettings(data, &effective) != nil || !effective.Sandbox.Enabled {
		return nil // Claude Code says what is wrong with broken settings
	}
	all["sandbox"] = json.RawMessage(`{"enabled":false}`)
	data, _ = json.Marshal(all) // it was JSON a moment ago
	return append([]string{argv[0], flag, string(data)}, rest...)
}

func decodeSettings[Settings any](data []byte, into *Settings) error {
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
}
