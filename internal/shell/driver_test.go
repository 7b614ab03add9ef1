package shell

import (
	"os"
	"os/exec"
	"testing"
)

// drive runs a line in a real zsh, and returns what it printed and whether it handed a state back.
func drive(t *testing.T, line string) (output string, saved bool) {
	t.Helper()
	call := Command{Program: "zsh", Line: line, State: State{Functions: map[string]string{"deactivate": "unset A", "ls": "cd /"}}}
	preambleFile, err := memoryFile(preamble(call, MovesShell(call.Program, call.Line, call.State), false))
	if err != nil {
		t.Fatal(err)
	}
	defer preambleFile.Close()
	state, stateFile, err := openStateChannel()
	if err != nil {
		t.Fatal(err)
	}
	defer stateFile.Close()
	args := argv(call.Program)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.ExtraFiles = t.TempDir(), []*os.File{preambleFile, stateFile}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	_, saved, _ = parseState(state.finish())
	return string(out), saved
}

var (
	// plainLines maps each to its output.
	plainLines = map[string]string{
		`printf '%s-%%\n' A=1`:               "A=1-%\n",
		`echo "main(int)"`:                   "main(int)\n",
		"true":                               "",
		"echo 'a b' | tr a-z A-Z 2>&1":       "A B\n",
		`A=1 env > out && grep ^A= "out"`:    "A=1\n",
		"cat /dev/null; echo $_efr_nothing.": ".\n",
		"no-such-program":                    "zsh: command not found: no-such-program\n",
	}
	changingLines = []string{
		"cd /", "true && cd /", "true | cd /", "noglob cd /", "builtin cd /", `\cd /`, "'cd' /", "c''d /", "- cd /",
		"export A=1", "A=1", "HOME=/ >out", "unset HOME", ". /dev/null", "source /dev/null", "eval true", "read A </dev/null",
		"deactivate", "ls", "f() { true }", "true ${HOME::=/}", "true ${A:=1}", "true $((A=1))", "true $[A=1]", `true "$HOME[A=1]"`,
		"true {A}>out", "for HOME in /; true", "printf -v HOME /", "printf '-v' HOME /", "printf '%d' A=1 >out", "repeat 1 cd /", "{ cd / }", "$A cd /",
		"echo true | tee script >out && source ./script",
	}
)

func TestALineOfProgramsSavesNoState(t *testing.T) {
	for line, want := range plainLines {
		if output, saved := drive(t, line); saved || output != want {
			t.Errorf("%s: printed %q, want %q; saved: %v", line, output, want, saved)
		}
	}
}

func TestALineThatCanChangeTheShellSavesItsState(t *testing.T) {
	for _, line := range changingLines {
		if output, saved := drive(t, line); !saved || output != "" {
			t.Errorf("%s: printed %q; saved: %v", line, output, saved)
		}
	}
}
