package rig

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// offlineVar is set for a test that runs in a network namespace of its own.
const offlineVar = "RIG_OFFLINE"

// OwnAddress is an address, beside loopback's, that only the network namespace of [Offline] has.
const OwnAddress = "192.0.2.1"

// Offline runs a top-level test or benchmark again, in a network namespace with nothing but loopback,
// and reports whether this is that run. A program that calls home then reaches nobody.
//
//	if !rig.Offline(t) {
//		return
//	}
func Offline(t testing.TB) bool {
	t.Helper()
	if os.Getenv(offlineVar) != "" {
		return true
	}
	NeedSandbox(t)
	NeedProgram(t, "setpriv")
	self, err := os.Executable()
	Must(t, err)
	only := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, found := strings.Cut(flagValue("test.run"), "/"); found {
		only += "/" + subtests
	}
	args := []string{"-test.run=" + only, "-test.v"}
	_, isBenchmark := t.(*testing.B)
	if isBenchmark {
		args = []string{"-test.run=^$", "-test.bench=" + only, "-test.benchtime=" + flagValue("test.benchtime")}
	}
	const setUp = `PATH=$PATH:/usr/sbin:/sbin ip address add ` + OwnAddress + ` dev lo && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`
	cmd := exec.Command("bwrap", append([]string{
		"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--cap-add", "CAP_NET_ADMIN", "sh", "-c", setUp, "sh", self,
	}, args...)...)
	proxies := regexp.MustCompile(`(?i)^[a-z_]*proxy=`)
	for _, entry := range append(os.Environ(), offlineVar+"=1") {
		if !proxies.MatchString(entry) {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("with only loopback: %v\n%s", err, out)
	case isBenchmark:
		_, _ = os.Stdout.Write(out)
		t.SkipNow() // its figures are those of the other run
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Skipf("with only loopback:\n%s", out)
	}
	t.Logf("%s", out)
	return false
}

func flagValue(name string) string { return flag.Lookup(name).Value.String() }
