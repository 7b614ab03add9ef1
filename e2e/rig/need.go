package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// oldestABI is the oldest Landlock on which auto runs.
const oldestABI = 2

var landlockABI = sync.OnceValue(func() int {
	abi, _ := syscall.LandlockGetABIVersion() // below 1 without Landlock
	return max(abi, 0)
})

// sandboxProblem asks the machine, not efr, so that a fault of efr's cannot turn into a skip.
var sandboxProblem = sync.OnceValue(func() error {
	if abi := landlockABI(); abi < oldestABI {
		return fmt.Errorf("the kernel has Landlock ABI %d, and the tests of auto need %d", abi, oldestABI)
	}
	if out, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("bubblewrap does not run: %w: %s", err, out)
	}
	return nil
})

// NeedSandbox skips a test on a machine that cannot run the sandbox. In CI it fails instead.
func NeedSandbox(t testing.TB) {
	t.Helper()
	Need(t, sandboxProblem())
}

// NeedProgram skips a test when a program is not installed. In CI it fails instead.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	Need(t, err)
}

// Need skips a test for a lack of the machine's, if there is one. In CI it fails instead.
func Need(t testing.TB, lack error) {
	t.Helper()
	switch {
	case lack == nil:
	case InCI():
		t.Fatal(lack)
	default:
		t.Skip(lack)
	}
}

// Case is the path of a file of the outside cases. Without them it skips the test.
func Case(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv(casesVar)
	if dir == "" {
		t.Skip("set " + casesVar + " to a folder that holds " + name)
	}
	return filepath.Join(dir, name)
}

// InCI reports whether no test may skip for a lack of the machine's.
func InCI() bool { return os.Getenv("CI") == "true" }

// patience is how long a test waits for something to happen. EFR_TEST_PATIENCE sets another time.
func patience() time.Duration {
	set, _ := time.ParseDuration(os.Getenv("EFR_TEST_PATIENCE"))
	return cmp.Or(set, time.Minute)
}
