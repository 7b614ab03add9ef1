package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

type claudeAnswer struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
	Input    struct {
		Command string `json:"command"`
	} `json:"updatedInput"`
}

// claudeHook runs the hook as Claude Code does: the command of the printed settings, in a shell.
func claudeHook(t *testing.T, home *rig.Home, mode, tool, input string) (claudeAnswer, rig.Result) {
	t.Helper()
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr("", "hook", "claude", "--print-settings", "--mode", mode)), &settings))
	cmd := home.Command("", "sh", "-c", settings.Hooks.PreToolUse[0].Hooks[0].Command)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","hook_event_name":"PreToolUse","cwd":%q,"tool_name":%q,"tool_input":%s}`,
		home.Path("app"), tool, strings.ReplaceAll(input, "HOME", home.Dir)))
	got := home.Run(cmd)
	var output struct {
		Answer claudeAnswer `json:"hookSpecificOutput"`
	}
	if got.Stdout != "" {
		rig.Must(t, json.Unmarshal([]byte(got.Stdout), &output))
	}
	return output.Answer, got
}

func TestClaudeHookDecides(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	home.Project("app", map[string]string{"a.txt": "a\n"})
	home.Write(".ssh/id_ed25519", "planted")
	cases := []struct{ mode, tool, input, want string }{
		{"cautious", "Bash", `{"command":"git status"}`, "allow"},
		{"cautious", "Bash", `{"command":"make"}`, "ask"},
		{"cautious", "Bash", `{"command":"cat ../.ssh/id_ed25519"}`, "deny"},
		{"cautious", "Read", `{"file_path":"HOME/app/a.txt"}`, "allow"},
		{"cautious", "Read", `{"file_path":"HOME/.ssh/id_ed25519"}`, "deny"},
		{"cautious", "Edit", `{"file_path":"HOME/app/a.txt","old_string":"a","new_string":"b"}`, "allow"},
		{"cautious", "Edit", `{"file_path":"HOME/app/new.txt","old_string":"","new_string":"b"}`, "allow"},
		{"cautious", "Write", `{"file_path":"HOME/app/.git/hooks/pre-commit","content":"x"}`, "ask"},
		{"cautious", "Write", `{"file_path":"HOME/.config/efr/config.toml","content":"x"}`, "deny"},
		{"cautious", "Grep", `{"pattern":"x"}`, "allow"},
		{"cautious", "Glob", `{"pattern":"**/*.go"}`, "allow"},
		{"cautious", "Glob", `{"pattern":"../.ssh/*"}`, "deny"},
		{"cautious", "WebFetch", `{"url":"https://example.org/","prompt":"x"}`, "ask"},
		{"cautious", "TodoWrite", `{}`, ""},
		{"manual", "Read", `{"file_path":"HOME/app/a.txt"}`, "ask"},
		// Claude Code's own tools are not in the sandbox.
		{"auto", "Grep", `{"pattern":"x","path":"HOME"}`, "ask"},
		{"auto", "Write", `{"file_path":"/tmp/x","content":"x"}`, "ask"},
		{"auto", "Bash", `{"command":"sudo true"}`, "ask"},
		{"auto", "Bash", `{"command":"efr run --yes -- 'sudo true'"}`, "deny"},
	}
	for _, c := range cases {
		if answer, got := claudeHook(t, home, c.mode, c.tool, c.input); answer.Decision != c.want || got.Code != 0 {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestClaudeHookFailsClosed(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	home.Project("app", nil)
	blocked := func(mode, input, want string) {
		t.Helper()
		if _, got := claudeHook(t, home, mode, "Bash", input); got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s in %s: got %+v, want %q", input, mode, got, want)
		}
	}
	blocked("cautious", `{"command":`, "not the JSON")
	blocked("full", `{"command":"ls"}`, "permissions.allow_full")
	home.Write("file", "")
	env := home.Env
	home.Env = append(home.Env, "EFR_HOME="+home.Path("file"))
	blocked("cautious", `{"command":"ls"}`, "efrd cannot be reached")
	home.Env = env
}

func TestClaudeHookSandboxesBashInAuto(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", map[string]string{"build.sh": "#!/bin/sh\necho \"$1\" > built\ntouch ~/escaped\n"})
	home.Write("Documents/kept", "")
	run := func(line, want string) {
		t.Helper()
		answer, got := claudeHook(t, home, "auto", "Bash", fmt.Sprintf(`{"command":%q}`, line))
		if answer.Decision != want {
			t.Fatalf("%s: got %+v", line, got)
		}
		t.Log(home.Run(home.Command(app, "bash", "-c", answer.Input.Command)))
	}
	run(`./build.sh "it's"`, "allow")
	run("cp built ~/Documents/copy; ./build.sh again", "ask")
	if home.Read("Documents/copy") != "it's\n" || home.Exists("escaped") {
		t.Error("the yes did not grant the one path alone")
	}
	home.MustEfr(app, "undo", "--yes")
	if home.Read("app/built") != "it's\n" {
		t.Error("undo did not take the second line back")
	}
}
