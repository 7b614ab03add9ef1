package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// claudeHome is a home in which the real Claude Code talks to a scripted server. It returns nil in the run of
// the test that is not yet offline.
func claudeHome(t *testing.T) (home *rig.Home, server *modeltest.Server, app, claude string) {
	t.Parallel()
	claude = rig.Npm(t, rig.ClaudeCode, "claude")
	if !rig.Offline(t) {
		return nil, nil, "", ""
	}
	home, server = rig.NewHome(t), modeltest.Start(t)
	home.Env = append(home.Env, "ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+strings.TrimSuffix(server.URL, "/v1"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	return home, server, home.Project("app", map[string]string{"a.txt": "a\n", "keep.txt": "keep\n"}), claude
}

// hookClaude writes Claude Code's settings: efr's hooks, and some permissions of its own.
func hookClaude(home *rig.Home, permissions string) {
	settings := home.MustEfr("", "hook", "claude", "--print-settings", "--mode", "auto")
	home.Write(".claude/settings.json", `{"permissions":`+permissions+","+strings.TrimPrefix(settings, "{"))
}

func bash(line string) modeltest.Reply {
	return modeltest.Call("Bash", fmt.Sprintf(`{"command":%q}`, line))
}

func TestUndoTakesBackAWholePromptOfClaudeCode(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	hookClaude(home, "{}")
	home.Write("app/build.sh", "echo built >out; touch ~/escaped; rm keep.txt\n")
	server.Add(modeltest.Call("Write", fmt.Sprintf(`{"file_path":%q,"content":"new"}`, app+"/new.txt")), bash("sh build.sh"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p 'make it so' </dev/null; ls . ~"), "finished", "new.txt", "out", "!keep.txt", "!escaped")
	wantParts(t, home.MustEfr(app, "log"), "write_file", "sh build.sh", "!not finished")
	wantParts(t, home.MustEfr(app, "undo", "--yes"), "make it so")
	wantParts(t, home.Sh(app, "ls"), "keep.txt", "!new.txt", "!out")
}

func TestEfrOnlyTightensClaudeCode(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	hookClaude(home, `{"deny":["Bash(git commit:*)"],"ask":["Bash(rm:*)"]}`)
	server.Add(bash("git commit --allow-empty -m sneaked"), bash("true && rm keep.txt"), bash("touch allowed"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p go </dev/null; ls; git log --format=%s"), "finished", "keep.txt", "allowed", "!sneaked")

	server.Add(bash("touch in-plan"), modeltest.Call("Write", fmt.Sprintf(`{"file_path":%q,"content":"x"}`, app+"/also-in-plan")), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p --permission-mode plan go </dev/null || true; ls"), "finished", "!in-plan")

	home.Config("[[hooks]]\nevent = 'before_call'\ncommand = ['echo', '{\"decision\":\"deny\",\"reason\":\"not today\"}']\n")
	server.Add(bash("touch by-bash"), modeltest.Call("Write", fmt.Sprintf(`{"file_path":%q,"content":"x"}`, app+"/by-write")), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p go </dev/null; ls"), "finished", "!by-bash", "!by-write")
	wantParts(t, lastRequest(server).String(), "not today")
}

func TestACallThatClaudeCodeRefusesOrInterruptsClaimsNoLaterChange(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	home.Write(".claude/settings.json", home.MustEfr("", "hook", "claude", "--print-settings"))
	home.Write(".claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["made-up-key"]},
		"projects":{%q:{"hasTrustDialogAccepted":true}}}`, app))
	home.Env = append(home.Env, "CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1")
	server.Add(bash("touch partly; sleep 100"), bash("sudo ls"))
	screen := rig.OnScreen(t, home.Command(app, claude), 100, 40)
	promptUpTo := func(prompt, line string) {
		screen.Expect("❯")
		screen.Type(prompt)
		screen.Expect(prompt)
		screen.Type("\r")
		screen.Match(`(?s)` + line + `.*Do you want to proceed`)
	}
	pressUntil := func(key, what string, done func() bool) { // a dialog ignores the first moment's keys
		rig.Eventually(t, what, func() bool {
			screen.Type(key)
			time.Sleep(time.Second)
			return done()
		})
	}
	ended := func() bool { return !strings.Contains(home.MustEfr(app, "log"), "not finished") }

	promptUpTo("the real turn", "touch partly")
	pressUntil("\r", "the command to start", func() bool { return home.Exists("app/partly") })
	screen.Type("\x1b")
	rig.Eventually(t, "the interrupted call to end", ended)
	home.Write("app/a.txt", "edited after the interrupt")

	promptUpTo("as root", "sudo ls")
	home.Write("app/keep.txt", "edited during the question")
	pressUntil("2", "the refused call to end", ended)
	wantParts(t, home.MustEfr(app, "log")+home.MustEfr(app, "log", "--json"), "refused", "left to that agent", "!yes by", `!"answer":"yes"`)
	wantParts(t, home.MustEfr(app, "undo", "--yes"), "the real turn", "partly", "!a.txt", "!keep.txt", "!another project")
}

func TestTheHookWorksWithClaudeCodesOwnSandbox(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	rig.NeedProgram(t, "socat")
	home.Write(".ssh/id_ed25519", "PRIVATE KEY")
	home.Write("app/build.sh", "echo built >out; cat ~/.ssh/id_ed25519\n")
	hookClaude(home, "{}")
	home.Write("app/.claude/settings.local.json", `{"sandbox":{"enabled":true}}`)
	server.Add(bash("cat keep.txt"), bash("sh build.sh"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p go </dev/null; ls"), "finished", "!out")
	wantParts(t, lastRequest(server).String(), "keep", "shuts efr's out", "!cannot be reached")

	home.Write(".claude/settings.json", home.MustEfr(app, "hook", "claude", "--print-settings", "--mode", "auto"))
	server.Add(bash("sh build.sh"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" -p go </dev/null; cat out"), "finished\nbuilt")
	wantParts(t, lastRequest(server).String(), "!PRIVATE KEY")
	wantParts(t, home.MustEfr(app, "undo", "--yes"), "out")

	home.Write("app/notes/mine", "DENIED FILE")
	home.Write("app/build.sh", "cat notes/mine\n")
	home.Write("denies.json", `{"sandbox":{"filesystem":{"denyRead":["~/app/notes"]}}}`)
	server.Add(bash("sh build.sh"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, claude+" --settings ../denies.json -p go </dev/null"), "finished")
	wantParts(t, lastRequest(server).String(), "!DENIED FILE", "stays in Claude Code's own sandbox")
}

func TestUndoCoversABackgroundCommandOfClaudeCode(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	home.Write(".claude/settings.json", home.MustEfr("", "hook", "claude", "--print-settings"))
	home.Config("[[permissions.rules]]\naction = 'execute'\nresource = { command = { program = 'sh' } }\neffect = 'allow'\n")
	home.Write("app/later.sh", "until [ -e ~/go ]; do sleep 0.05; done; : >keep.txt; touch ~/done\n")
	// The script changes the file between two calls: after its own has returned, and before the prompt ends.
	home.Write("app/.claude/settings.local.json", `{"hooks":{"PostToolUse":[{"matcher":"Read","hooks":[{"type":"command",
		"command":"sleep 1; touch ~/go; until [ -e ~/done ]; do sleep 0.05; done"}]}]}}`)
	server.Add(modeltest.Call("Bash", `{"command":"sh later.sh","run_in_background":true}`),
		modeltest.Call("Read", fmt.Sprintf(`{"file_path":%q}`, app+"/a.txt")), modeltest.Say("finished").Forever())
	wantParts(t, home.Sh(app, claude+" -p 'in the background' </dev/null; cat keep.txt"), "finished", "!keep")
	wantParts(t, home.MustEfr(app, "undo", "--yes"), "in the background", "keep.txt")
	wantParts(t, home.Read("app/keep.txt"), "keep\n")
}

func codexHome(t *testing.T) (home *rig.Home, server *modeltest.Server, app, codex string) {
	t.Parallel()
	codex = rig.Npm(t, rig.Codex, "codex")
	if !rig.Offline(t) {
		return nil, nil, "", ""
	}
	home, server = rig.NewHome(t), modeltest.Start(t)
	home.Write(".codex/config.toml", rig.CodexConfig(server.URL))
	home.Env = append(home.Env, "OPENAI_BASE_URL="+server.URL)
	return home, server, home.Project("app", map[string]string{"a.txt": "a\n"}), codex
}

func TestCodexGetsTheUsersRulesAndAnswersNoQuestionByItself(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	manual, err := os.ReadFile("../docs/other-agents.md")
	rig.Must(t, err)
	entry := regexp.MustCompile(`(?s)\[mcp_servers\.efr\].*?\n` + "```").Find(manual)
	home.Write(".codex/config.toml", home.Read(".codex/config.toml")+strings.TrimSuffix(string(entry), "```"))
	home.Write("elsewhere/efr/config.toml", "[[permissions.rules]]\naction = 'execute'\nresource = { command = { program = 'uname' } }\neffect = 'deny'\nreason = 'my rule'\n")
	home.Env = append(home.Env, "XDG_CONFIG_HOME="+home.Path("elsewhere"))
	home.MustEfr(app, "daemon", "stop")
	call := func(line string) modeltest.Reply {
		return modeltest.Call("mcp__efr.shell", fmt.Sprintf(`{"command":%q}`, line))
	}
	server.Add(call("uname"), call("touch ~/unasked"), call("cat a.txt; echo $((6 * 7))"), modeltest.Say("finished"))
	wantParts(t, home.Sh(app, codex+" exec --dangerously-bypass-approvals-and-sandbox go </dev/null; ls ~"), "finished", "!unasked")
	wantParts(t, string(lastRequest(server).Body), "my rule", "not approved", "42")
}

func TestAWrappedShellBehavesAsAProgramOfTheTerminal(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	remote := rig.NewRemote(t, home, "")
	home.Config("[notify]\ncommand = ['sh', '-c', 'echo \"$0\" >>~/notified']\n")
	app := home.Project("app", map[string]string{"a.txt": "a\n"})
	home.Sh(app, fmt.Sprintf("git init -q --bare %[1]s/app.git; git remote add origin forge:%[1]s/app.git", remote.Dir))
	home.Env = append(home.Env, "PS1=ready> ")
	screen := rig.OnScreen(t, home.Command(app, "dash", "-i"), 100, 40)
	screen.Type("efr wrap -- sh -c 'echo started-$((1+1)); read x; echo got-$x; exit 7'\r")
	screen.Expect("started-2")
	screen.Type("\x1a")
	screen.Expect("Stopped")
	screen.Type("fg; echo status-$?\r")
	screen.Match(`(?s)status-\$\?\n.*efr wrap`)
	rig.Eventually(t, "the program to go on", func() bool { screen.Type("it\r"); return strings.Contains(screen.Text(), "got-it") })
	screen.Expect("status-7")

	screen.Type("efr wrap -- dash -i\r")
	screen.Type("stty size; echo b >a.txt; git commit -qam b; git push origin main; echo pushed-$?; sleep 100\r")
	var waiting []struct{ ID string }
	rig.Eventually(t, "the push to wait", func() bool {
		return json.Unmarshal([]byte(home.MustEfr(app, "approvals", "list", "--json")), &waiting) == nil && len(waiting) > 0 && home.Exists("notified")
	})
	wantParts(t, screen.Text(), "40 100", "!needs your approval")
	wantParts(t, home.MustEfr(app, "approvals", "list"), "refs/heads/main")
	home.MustEfr(app, "approvals", "approve", waiting[0].ID)
	screen.Expect("pushed-0") // with no second question
	wantParts(t, home.MustEfr(app, "diff", "--stat"), "a.txt", "+1")
	wantParts(t, home.MustEfr(app, "undo", "--yes"), "cannot take back: an upload with your SSH login")
	wantParts(t, home.Sh(app, "cat a.txt; git log --format=%s"), "a\ninit\n")
	screen.Type("\x03")
	screen.Type("echo after-$((1+2)); exit\r")
	screen.Expect("after-3")
	screen.Expect("recorded in steps")
}
