package rig

import (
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
	const script = `python3 -m venv . && bin/pip install -q --no-cache-dir "$0"`
	return filepath.Join(installOnce(t, "pip", release, script), "bin", program)
}
