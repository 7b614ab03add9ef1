// Package rig runs tests against efr's real programs, as an ordinary user in a throwaway home.
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestHello(t *testing.T) {
//		home := rig.NewHome(t)
//		app := home.Project("app", nil)
//		got := home.Efr(app, "run", "--", "echo hello")
//	}
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	// binVar names the folder of the programs under test. When it is set, Main builds nothing.
	binVar = "EFR_TEST_BIN"
	// casesVar names a folder of outside cases, for the tests that can use them.
	casesVar = "EFR_CASES"
	// TempRoot holds throwaway homes. Like a real home, and unlike /tmp, the sandbox does not replace it.
	TempRoot = "/var/tmp"
	nobody   = 65534
)

// Main builds the programs and runs the tests. Under root it runs them again as the user nobody, in
// a copy of the checkout, which that user may not be able to reach where it lies.
func Main(m *testing.M) {
	if os.Getenv(binVar) != "" {
		os.Exit(m.Run())
	}
	code, err := stageAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		code = 1
	}
	os.Exit(code)
}

// Bin is the path of one of efr's programs.
func Bin(name string) string { return filepath.Join(os.Getenv(binVar), name) }

func stageAndRun(m *testing.M) (code int, err error) {
	stage, err := os.MkdirTemp(TempRoot, "efr-rig-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, RemoveAll(stage)) }()
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return 0, fmt.Errorf("find the checkout: %w", err)
	}
	checkout := filepath.Dir(strings.TrimSpace(string(gomod)))
	if err := build(checkout, filepath.Join(stage, "bin")); err != nil {
		return 0, err
	}
	if err := os.Setenv(binVar, filepath.Join(stage, "bin")); err != nil {
		return 0, err
	}
	// The fuzzer writes to the checkout and to Go's cache.
	fuzzing := slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.fuzz=") })
	if os.Geteuid() != 0 || fuzzing {
		return m.Run(), nil
	}
	return runAsNobody(checkout, stage)
}

// build links into a folder that lasts, so that an unchanged program is not linked again, and copies
// from there. The lock keeps the test binaries of several packages out of each other's way.
func build(checkout, into string) error {
	folder, steps := ".tools/rig/", `CGO_ENABLED=0 go build -ldflags=-w -o "$0" ./cmd/...`
	switch {
	case os.Getenv("EFR_TEST_RACE") != "":
		folder, steps = ".tools/race/", steps+` && CGO_ENABLED=1 go build -race -o "$0" ./cmd/efrd`
	case os.Getenv("EFR_TEST_COVER") != "": // efr-sandbox is left out: confined, it could not write its counts
		folder, steps = ".tools/cover/", steps+` && CGO_ENABLED=0 go build -cover -coverpkg=./cmd/...,./internal/... -o "$0" ./cmd/efr ./cmd/efrd`
	}
	if err := os.MkdirAll(filepath.Join(checkout, folder), 0o755); err != nil {
		return err
	}
	cmd := exec.Command("flock", folder, "sh", "-c", steps+` && cp -r "$0" "$1"`, folder, into)
	cmd.Dir = checkout
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return nil
}

func runAsNobody(checkout, stage string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	dir, err := syscall.Getwd()
	if err != nil {
		return 0, err
	}
	if checkout, err = filepath.EvalSymlinks(checkout); err != nil {
		return 0, err
	}
	const script = `mkdir "$1/src" "$1/home" && cp "$2" "$1/test" &&
		tar -C "$3" --anchored --exclude=./.git --exclude=./.tools --exclude=./bin --exclude=./dist -c . | tar -C "$1/src" -x &&
		{ [ -z "$4" ] || cp -r "$4" "$1/cases"; } && chown -R 65534:65534 "$1"`
	cases := os.Getenv(casesVar)
	if out, err := exec.Command("sh", "-c", script, "sh", stage, self, checkout, cases).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("copy the checkout for an ordinary user: %w\n%s", err, out)
	}

	// The test log lies in a folder of root's. Without one, go test does not cache the result.
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	cmd := exec.Command(filepath.Join(stage, "test"), args...)
	cmd.Dir = filepath.Join(stage, "src", strings.TrimPrefix(dir, checkout))
	cmd.Env = append(os.Environ(), "HOME="+filepath.Join(stage, "home"), "USER=nobody", "LOGNAME=nobody", "PWD="+cmd.Dir)
	if cases != "" {
		cmd.Env = append(cmd.Env, casesVar+"="+filepath.Join(stage, "cases"))
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}, Pdeathsig: syscall.SIGKILL}
	var exit *exec.ExitError
	if err := cmd.Run(); errors.As(err, &exit) {
		return 1, nil
	} else if err != nil {
		return 0, err
	}
	return 0, nil
}

// RemoveAll removes a tree that may hold folders without write permission, as Go's module cache and
// an overlay's work folder do.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = exec.Command("chmod", "-R", "u+rwX", dir).Run() // the removal reports what matters
	return os.RemoveAll(dir)
}
