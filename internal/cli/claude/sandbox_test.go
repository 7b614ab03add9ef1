package claude

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyTheSandboxIsSwitchedOff(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("CLAUDE_CONFIG_DIR", ".")
	t.Setenv("CLAUDE_PROJECT_DIR", ".")
	const on, off = `{"sandbox":{"enabled":true}}`, `{"sandbox":{"enabled":false}}`
	for _, c := range []struct{ file, line, want string }{
		{"{}", "claude -p go", ""},
		{on, "codex exec", ""},
		{"\ufeff" + on, "claude -p go", "claude --settings " + off + " -p go"},
		{"{}", "claude -p --settings=" + on, "claude --settings " + off + " -p"},
		{on, `claude --settings {"model":"x"} -p`, `claude --settings {"model":"x","sandbox":{"enabled":false}} -p`},
		{on, "claude --settings settings.json", "claude --settings " + off},
		{on, "claude --settings " + off, ""},
		{on, "claude --settings missing.json", ""},
	} {
		if err := os.WriteFile("settings.json", []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(WithoutSandbox(strings.Fields(c.line)), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
