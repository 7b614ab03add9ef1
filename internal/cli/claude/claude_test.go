package claude

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func read(tool, input string) (*Call, error) {
	return ReadCall(strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":"/app","tool_name":%q,"tool_input":%s}`, tool, input)))
}

func TestTranslations(t *testing.T) {
	cases := []struct{ tool, input, want string }{
		{"Bash", `{"command":"rm x","Command":"ls"}`, `shell {"command":"rm x"}`},
		{"Read", `{"file_path":"/a","limit":3}`, `read_file {"path":"/a"}`},
		{"NotebookEdit", `{"notebook_path":"/a","file_path":"/b"}`, `edit {"new":"new","old":"old","path":"/a"}`},
		{"Grep", `{"pattern":"x"}`, `shell {"command":"grep -r . ./"}`},
		{"Grep", `{"pattern":"x","path":"-v $(y)"}`, `shell {"command":"grep -r . './-v $(y)'"}`},
		{"Grep", `{"pattern":"x","path":"~/.ssh"}`, `shell {"command":"grep -r . ~/./.ssh"}`},
		{"Glob", `{"pattern":"../../.ssh/id_*","path":"/a"}`, `shell {"command":"find /a/../../.ssh/"}`},
		{"Glob", `{"pattern":"/etc/**/x","path":"/a"}`, `shell {"command":"find /etc/"}`},
	}
	for _, c := range cases {
		call, err := read(c.tool, c.input)
		if err != nil || call.Tool+" "+call.Input != c.want {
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
		`{"tool_name":"Bash","hook_event_name":"PostToolUse","tool_input":{"command":"ls"}}`,
		`{"tool_name":"Write","tool_input":{"content":"` + strings.Repeat("x", maxInput) + `"}}`,
	} {
		if _, err := ReadCall(strings.NewReader(input)); err == nil {
			t.Errorf("no error for %.80s", input)
		}
	}
}

func TestAnswers(t *testing.T) {
	const auto, cautious = efrv1.Mode_MODE_AUTO, efrv1.Mode_MODE_CAUTIOUS
	cases := []struct {
		mode     efrv1.Mode
		decision efrv1.Decision
		want     string
	}{
		{auto, efrv1.Decision_DECISION_SANDBOX, `allow "efr run --mode auto -- ls" 5`},
		{auto, efrv1.Decision_DECISION_REVIEW, `ask "efr run --mode auto --yes -- ls" 5`},
		{auto, efrv1.Decision_DECISION_DENY, "deny"},
		{auto, efrv1.Decision_DECISION_UNSPECIFIED, "deny"},
		{efrv1.Mode_MODE_FULL, efrv1.Decision_DECISION_ALLOW, `allow "efr run --mode full -- ls" 5`},
		{cautious, efrv1.Decision_DECISION_ALLOW, "allow"},
		{cautious, efrv1.Decision_DECISION_ASK, "ask"},
		{cautious, efrv1.Decision_DECISION_SANDBOX, "deny"},
	}
	for _, c := range cases {
		call, _ := read("Bash", `{"command":"ls","timeout":5}`)
		out := call.Answer(&efrv1.Ruling{Decision: c.decision}, "efr", &efrv1.Settings{Mode: c.mode}).Output
		if got := strings.TrimSpace(fmt.Sprintf("%s %s %s", out.Decision, out.Input["command"], out.Input["timeout"])); got != c.want {
			t.Errorf("%v in %v: got %s, want %s", c.decision, c.mode, got, c.want)
		}
	}
}

// The rewritten line runs outside the sandbox, so a shell must see the command as one inert word.
func TestARewrittenLineIsOneWord(t *testing.T) {
	for _, command := range []string{`it's "$(echo a)"; echo b`, "a\nb `echo c` \\", "=ls", "~", "*", "!!", "''", "{a,b}", "é"} {
		encoded, _ := json.Marshal(command)
		call, _ := read("Bash", `{"command":`+string(encoded)+`}`)
		out := call.Answer(&efrv1.Ruling{Decision: efrv1.Decision_DECISION_SANDBOX}, "efr", &efrv1.Settings{Mode: efrv1.Mode_MODE_AUTO}).Output
		var rewritten string
		if err := json.Unmarshal(out.Input["command"], &rewritten); err != nil {
			t.Fatal(err)
		}
		for _, shell := range []string{"bash", "zsh"} {
			got, err := exec.Command(shell, "-fc", `efr() { printf '%s %s' $# "$5"; }; `+rewritten).Output()
			if string(got) != "5 "+command {
				t.Errorf("%s reads %s as %q, %v", shell, rewritten, got, err)
			}
		}
	}
}
