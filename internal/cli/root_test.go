package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/connect"
)

// Every package that efr links is set up at each start, also for a key press in sticky mode.
func TestEfrStaysThin(t *testing.T) {
	const module = "github.com/efr-dev/efr/"
	banned := map[string]string{
		"github.com/openai/":               "only efrd talks to models",
		"github.com/anthropics/":           "only efrd talks to models",
		"github.com/modelcontextprotocol/": "efr mcp serve runs in efrd",
		"go.etcd.io/bbolt":                 "only efrd opens the log",
		module + "internal/cmdline":        "only efrd reads command lines",
		"github.com/landlock-lsm/":         "efr confines nothing",
		"github.com/klauspost/compress":    "only efrd reads snapshots",
		"github.com/alecthomas/chroma":     "it compiles hundreds of patterns at start",
		"testing":                          "it is for tests",
		module + "internal/daemon":         "efr is a client",
		module + "internal/gate":           "efr decides nothing",
		module + "internal/sandbox":        "efr confines nothing",
	}
	out, err := exec.Command("go", "list", "-deps", module+"cmd/efr").Output()
	if err != nil || !strings.Contains(string(out), "github.com/spf13/cobra") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for linked := range strings.FieldsSeq(string(out)) {
		for prefix, reason := range banned {
			if strings.HasPrefix(linked, prefix) {
				t.Errorf("efr links %s: %s", linked, reason)
			}
		}
	}
}

func TestExitCodes(t *testing.T) {
	run := &cobra.Command{}
	failsWith(run, 125)
	for _, c := range []struct {
		err          error
		usual, ofRun int
	}{
		{nil, 0, 0},
		{errors.New("a failure"), 1, 125},
		{usagef("a bad flag"), 2, 125},
		{fmt.Errorf("wrapped: %w", status.Error(codes.InvalidArgument, "a bad argument")), 2, 125},
		{connect.ErrUnreachable, 3, 125},
		{tty.ErrInterrupted, 130, 130},
		{exitCode(2), 2, 2},
		{withCode(126, errors.New("denied")), 126, 126},
	} {
		a := &app{}
		if usual, ofRun := a.report(&cobra.Command{}, c.err), a.report(run, c.err); usual != c.usual || ofRun != c.ofRun {
			t.Errorf("%v: %d, and %d for efr run; want %d and %d", c.err, usual, ofRun, c.usual, c.ofRun)
		}
	}
}

func TestMessageDropsTheWrappingOfGRPC(t *testing.T) {
	err := fmt.Errorf("import a.json: %w", status.Error(codes.DataLoss, "it was altered"))
	if got, want := message(err), "import a.json: it was altered"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWordsSurviveTheShell(t *testing.T) {
	words := []string{"a b", "", "it's", "$(x)", "*", "=ls", "~", "a;b", "#", "\n", "--x=y", "é"}
	out, err := exec.Command("zsh", "-fc", commandLine(append([]string{"printf", `%s\0`}, words...))).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

// One call of reflect's MethodByName, as in any template, makes efr a quarter larger and slower to start.
func TestTheLinkerDropsUnusedMethods(t *testing.T) {
	out, err := exec.Command("go", "build", "-tags=grpcnotrace", "-ldflags=-dumpdep", "-o", os.DevNull, "../../cmd/efr").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "main.main -> ") {
		t.Fatalf("go build: %v\n%.2000s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "<ReflectMethod>") {
			t.Fatal("efr looks methods up by name: " + line)
		}
	}
}
