package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// TestScript runs testdata/TOPIC/*.txtar. A script starts in $WORK, with HOME=$WORK/home, efr on PATH
// and a daemon of its own. Beside testscript's commands it has:
//
//	project DIR        make DIR a git repository with its files committed, register it and cd into it
//	model [FILE]       queue the replies of FILE (see modeltest.Server.Script); the first use starts the
//	                   scripted model, adds it to config.toml and sets $MODEL_URL
//	reply LINE...      the same, with one line of such a file in each argument
//	[!] sent REGEXP    the model's last request matches; "sent -any" looks at all of them
//	config LINE...     add lines to the end of config.toml
//	exits N PROGRAM... run a program, and check its exit code
//	capture VAR REGEXP set VAR to the first group that matches in the last stdout
//	need WHAT...       skip, or fail in CI, without "sandbox" or a program
func TestScript(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*/*.txtar")
	rig.Must(t, err)
	var topics []string
	for _, script := range scripts {
		topics = append(topics, filepath.Dir(script))
	}
	for _, topic := range slices.Compact(topics) {
		t.Run(filepath.Base(topic), func(t *testing.T) {
			t.Parallel()
			root, err := os.MkdirTemp(rig.TempRoot, "efr-")
			rig.Must(t, err)
			t.Cleanup(func() { rig.Must(t, rig.RemoveAll(root)) })
			testscript.Run(t, testscript.Params{Dir: topic, WorkdirRoot: root, Setup: setUp, Cmds: commands})
		})
	}
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"project": cmdProject, "model": cmdModel, "reply": cmdReply, "sent": cmdSent,
	"config": cmdConfig, "exits": cmdExits, "capture": cmdCapture, "need": cmdNeed,
}

// scriptState is what the commands of one script share.
type scriptState struct {
	t     testing.TB
	model *modeltest.Server
}

func stateOf(ts *testscript.TestScript) *scriptState { return ts.Value(scriptState{}).(*scriptState) }

func setUp(env *testscript.Env) error {
	home := filepath.Join(env.WorkDir, "home")
	env.Vars = append(slices.DeleteFunc(env.Vars, func(pair string) bool { return strings.HasPrefix(pair, "TMPDIR=") }), rig.Environ(home)...)
	env.Values[scriptState{}] = &scriptState{t: env.T().(testing.TB)}
	env.Defer(func() {
		// A script may have used further homes, each with a daemon.
		locks, _ := filepath.Glob(filepath.Join(env.WorkDir, "*", ".local/share/efr/efrd.lock"))
		for _, lock := range locks {
			if err := rig.StopDaemon(rig.Environ(strings.TrimSuffix(lock, "/.local/share/efr/efrd.lock"))); err != nil {
				env.T().Log(err)
			}
		}
	})
	return rig.PrepareHome(home)
}

func cmdProject(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(ts.Chdir(dir))
	ts.Check(ts.Exec("sh", "-ec", "git init -q; git add -A; git commit -qm init --allow-empty; efr project add"))
}

func cmdModel(ts *testscript.TestScript, _ bool, args []string) {
	var lines []string
	for _, file := range args {
		lines = append(lines, ts.ReadFile(file))
	}
	cmdReply(ts, false, lines)
}

func cmdReply(ts *testscript.TestScript, _ bool, lines []string) {
	state := stateOf(ts)
	if state.model == nil {
		state.model = modeltest.New()
		ts.Defer(state.model.Close)
		ts.Setenv("MODEL_URL", state.model.URL)
		cmdConfig(ts, false, []string{state.model.Config("openai-chat")})
	}
	ts.Check(state.model.Script(strings.Join(lines, "\n")))
}

func cmdSent(ts *testscript.TestScript, negated bool, args []string) {
	requests := stateOf(ts).model.Requests()
	if args[0] == "-any" {
		args = args[1:]
	} else if len(requests) > 0 {
		requests = requests[len(requests)-1:]
	}
	text := fmt.Sprint(requests)
	if regexp.MustCompile("(?m)"+args[0]).MatchString(text) == negated {
		ts.Fatalf("a match for %#q in what the model got: want %v\n%s", args[0], !negated, text)
	}
}

func cmdConfig(ts *testscript.TestScript, _ bool, lines []string) {
	file := filepath.Join(ts.Getenv("HOME"), ".config/efr/config.toml")
	ts.Check(os.MkdirAll(filepath.Dir(file), 0o700))
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	ts.Check(err)
	_, err = f.WriteString("\n" + strings.Join(lines, "\n") + "\n")
	ts.Check(err)
	ts.Check(f.Close())
}

func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func cmdCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("no match for %#q in stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func cmdNeed(ts *testscript.TestScript, _ bool, args []string) {
	t := stateOf(ts).t
	for _, what := range args {
		if what == "sandbox" {
			rig.NeedSandbox(t)
		} else {
			rig.NeedProgram(t, what)
		}
	}
}
