package rig

import (
	"path/filepath"
	"testing"
)

// Gradle is a release on conda-forge. It runs on the system's Java.
const Gradle = "gradle@9.3.1"

// Conda is [Npm] for a package of conda-forge, given as name@version, without what it depends on.
func Conda(t testing.TB, release, program string) string {
	t.Helper()
	NeedProgram(t, "micromamba")
	const script = `micromamba create -q -y -r "$PWD/root" -p "$PWD/env" -c conda-forge --no-deps "${0%@*}=${0#*@}"`
	return filepath.Join(installOnce(t, "conda", release, script), "env", "bin", program)
}
