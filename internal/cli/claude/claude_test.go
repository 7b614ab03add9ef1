package claude

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func read(tool, input string) (*Hook, error) {
	return Read(strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":"/app","tool_name":%q,"tool_input":%s}`, tool, input)))
}

func TestTranslations(t *testing.T) {
	cases := []struct{ tool, input, want string }{
		{"Bash", `{"command":"rm x","Command":"ls"}`, `shell {"command":"rm x"}`},
		{"Read", `{"file_path":"/a","limit":3}`, `read_file {"path":"/a"}`},
		{"NotebookEdit", `{"notebook_path":"/a","file_path":"/b","new_source":"x"}`, `edit {"new":"x","old":"","path":"/a"}`},
		{"Grep", `{"pattern":"x"}`, `shell {"command":"grep -r . ./"}`},
		{"Grep", `{"pattern":"x","path":"-v $(y)"}`, `shell {"command":"grep -r . './-v $(y)'"}`},
		{"Grep", `{"pattern":"x","path":"~/.ssh"}`, `shell {"command":"grep -r . ~/./.ssh"}`},
		{"Glob", `{"pattern":"../../.ssh/id_*","path":"/a"}`, `shell {"command":"find /a/../../.ssh/"}`},
		{"Glob", `{"pattern":"/etc/**/x","path":"/a"}`, `shell {"command":"find /etc/"}`},
	}
	for _, c := range cases {
		call, err := read(c.tool, c.input)
		if err != nil || call.Request.Tool+" "+call.Request.Input != c.want {
			t.Errorf("%s %s: got %+v, %v", c.tool, c.input, call, err)
		}
	}
	for tool, input := range map[string]string{"TodoWrite": `{"path":1}`, "Monitor": `{"ws":{}}`} {
		if call, err := read(tool, input); call != nil || err != nil {
			t.Errorf("%s %s is not left to Claude Code: %+v, %v", tool, input, call, err)
		}
	}
}

func TestBadInputIsAnError(t *testing.T) {
	for _, input := range []string{
		"", "null", "[]", `{"tool_name":"Bash"`,
		`{"tool_name":"Bash","tool_input":{"command":["ls"]}}`,
		`{"tool_name":"Bash","tool_input":{"command":"ls\u0000;x"}}`,
		`{"tool_name":"Bash","hook_event_name":"Notification","tool_input":{"command":"ls"}}`,
		`{"tool_name":"Write","tool_input":{"content":"` + strings.Repeat("x", maxInput) + `"}}`,
	} {
		if _, err := Read(strings.NewReader(input)); err == nil {
			t.Errorf("no error for %.80s", input)
		}
	}
}

func TestAnswers(t *testing.T) {
	cases := []struct {
		decision     efrv1.Decision
		ticket, want string
	}{
		{efrv1.Decision_DECISION_ALLOW, "t", `allow "exec efr run --mode auto --ticket t -- ls\nls" 5`},
		{efrv1.Decision_DECISION_ASK, "t", `ask "exec efr run --mode auto --yes --ticket t -- ls\nls" 5`},
		{efrv1.Decision_DECISION_DENY, "t", "deny"},
		{efrv1.Decision_DECISION_UNSPECIFIED, "", "deny"},
		{efrv1.Decision_DECISION_ALLOW, "", "allow"},
		{efrv1.Decision_DECISION_ASK, "", "ask"},
		{efrv1.Decision_DECISION_SANDBOX, "", "deny"},
	}
	for _, c := range cases {
		call, _ := read("Bash", `{"command":"ls","timeout":5}`)
		out := call.Answer(&efrv1.RelayResponse{Decision: c.decision, Ticket: c.ticket, Settings: &efrv1.Settings{Mode: efrv1.Mode_MODE_AUTO}}, "efr").Output
		if got := strings.TrimSpace(fmt.Sprintf("%s %s %s", out.Decision, out.Input["command"], out.Input["timeout"])); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// The rewritten line runs outside the sandbox, so a shell must see the command as one inert word.
func TestARewrittenLineIsOneWord(t *testing.T) {
	efr := filepath.Join(t.TempDir(), "efr")
	if err := os.WriteFile(efr, []byte("#!/bin/sh\nprintf '%s %s' $# \"$5\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{`"it's $(echo a)"; echo b`, "a\nb `echo c` \\", "=ls", "~", "*", "!!", "''", "{a,b}", "é"} {
		encoded, _ := json.Marshal(command)
		call, _ := read("Bash", `{"command":`+string(encoded)+`}`)
		out := call.Answer(&efrv1.RelayResponse{Decision: efrv1.Decision_DECISION_ALLOW, Ticket: "t"}, efr).Output
		var rewritten string
		if err := json.Unmarshal(out.Input["command"], &rewritten); err != nil {
			t.Fatal(err)
		}
		for _, shell := range []string{"bash", "zsh"} {
			got, err := exec.Command(shell, "-fc", rewritten).Output()
			if string(got) != "5 "+command {
				t.Errorf("%s reads %s as %q, %v", shell, rewritten, got, err)
			}
		}
	}
}
