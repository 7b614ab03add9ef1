package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The releases of other agents that the tests drive.
const (
	ClaudeCode = "@anthropic-ai/claude-code@2.1.358"
	Codex      = "@openai/codex@0.177.3"
)

// Npm installs a package, given as name@version, and returns the path of one of its programs. The
// install lasts from one run of the tests to the next, so a call after [Offline] needs no network.
func Npm(t testing.TB, release, program string) string {
	t.Helper()
	NeedProgram(t, "npm")
	const script = `npm install --no-audit --no-fund --prefix . --cache cache "$0" && rm -r cache`
	return filepath.Join(installOnce(t, "npm", release, script), "node_modules", ".bin", program)
}

// installOnce runs a script in a lasting folder for a release, unless that has been done, and returns the folder.
func installOnce(t testing.TB, tool, release, script string) string {
	t.Helper()
	store := filepath.Join(TempRoot, fmt.Sprint("efr-", tool, "-", os.Getuid()))
	Must(t, os.MkdirAll(store, 0o700))
	Must(t, os.Chmod(store, 0o700)) // fails on a folder that another user has put there
	prefix := filepath.Join(store, strings.ReplaceAll(release, "/", "+"))
	Must(t, os.MkdirAll(prefix, 0o700))

	cmd := exec.Command("flock", ".", "sh", "-c", "[ -e done ] || { "+script+" && touch done; }", release)
	cmd.Dir = prefix
	if out, err := cmd.CombinedOutput(); err != nil {
		Need(t, fmt.Errorf("install %s: %w\n%s", release, err, out))
	}
	return prefix
}

// CodexConfig is a config.toml by which Codex talks to a scripted server.
func CodexConfig(baseURL string) string {
	return fmt.Sprintf("model = 'scripted'\nmodel_provider = 'scripted'\n[model_providers.scripted]\nname = 'scripted'\nbase_url = %q\nwire_api = 'responses'\n", baseURL)
}
