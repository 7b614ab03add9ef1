package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The releases of package managers that no distribution has.
const (
	Uv   = "uv==0.14.0"
	Pnpm = "pnpm@10.34.11"
	Yarn = "yarn@1.22.22"
	// YarnBerry is the yarn from version 2 on.
	YarnBerry = "@yarnpkg/cli-dist@4.19.0"
)

// Pip is [Npm] for a Python package, given as name==version.
func Pip(t testing.TB, release, program string) string {
	t.Helper()
	NeedProgram(t, "python3")
	store := filepath.Join(TempRoot, fmt.Sprint("efr-pip-", os.Getuid()))
	Must(t, os.MkdirAll(store, 0o700))
	Must(t, os.Chmod(store, 0o700)) // fails on a folder that another user has put there
	prefix := filepath.Join(store, release)
	Must(t, os.MkdirAll(prefix, 0o700))

	const script = `[ -e done ] || { python3 -m venv . && bin/pip install -q --no-cache-dir "$0" && touch done; }`
	cmd := exec.Command("flock", ".", "sh", "-c", script, release)
	cmd.Dir = prefix
	if out, err := cmd.CombinedOutput(); err != nil {
		Need(t, fmt.Errorf("install %s: %w\n%s", release, err, out))
	}
	return filepath.Join(prefix, "bin", program)
}
