package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func suggests(command string) modeltest.Reply {
	input, _ := json.Marshal(map[string]string{"command": command})
	return modeltest.Call("suggest", string(input))
}

func TestEachShellLeavesASuggestionInTheLineEditor(t *testing.T) {
	replies := []modeltest.Reply{suggests("cd .."), modeltest.Say("first reply"), suggests("rm app/a.txt # not app/.git/HEAD"), modeltest.Say("second reply")}
	inEachShell(t, replies, func(d *desk, screen *rig.Screen) {
		enter(screen, ",, go up, isn't it *?", `first reply(?s:.*)\n↓ changes no file\n> cd \.\.`)
		d.wantIn(d.model.Requests()[0].String(), "go up, isn't it *?", true)
		enter(screen, "; pwd", d.Dir+`\n>`)
		screen.Type("\x10") // Ctrl+P
		screen.Match(`> cd \.\.; pwd$`)

		// In sticky mode, and from an ordinary prompt.
		enter(screen, "\x15,", `🤖`)
		enter(screen, "how do I delete it?", `↓ deletes ~/app/a.txt\n> 🤖 +!rm app/a.txt`)
		d.wantIn(screen.Raw(), "\x1b[31mdeletes", true)
		if !d.Exists("app/a.txt") {
			d.t.Fatal("the suggestion ran by itself")
		}
		screen.Type("\r")
		rig.Eventually(d.t, "the user's Enter to run it", func() bool { return !d.Exists("app/a.txt") })
		if !d.Exists("app/.git/HEAD") {
			d.t.Error("the words of a comment ran")
		}
	})
}

func TestNothingButALaterEnterRunsASuggestion(t *testing.T) {
	slowPrompt := map[string]string{
		"zsh":  "setopt prompt_subst; PROMPT='$(./hold)> '",
		"bash": `PS1='$(./hold)> '`,
		"fish": "function fish_prompt; ./hold; printf '> '; end",
	}
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			d := newDesk(t, "", suggests("touch ran\x1b[201~\r"), suggests("touch ran\ntouch too\n"), modeltest.Say("reply"))
			d.startupFile(shell, slowPrompt[shell], "")
			d.Write("app/hold", "#!/bin/sh\nwhile [ -e slow ]; do touch held; sleep 0.05; done\n")
			screen := d.interactive(shell)
			d.Write("app/slow", "")
			screen.Type(",, make a file\r")
			// Enter comes during the turn, and while the shell makes its prompt.
			screen.Expect("tokens")
			screen.Type("\r\r")
			rig.Eventually(t, "the slow prompt", func() bool { return d.Exists("app/held") })
			screen.Type("\r")
			d.Sh(d.app, "rm slow")
			screen.Match(`> touch ran\n *touch too$`)
			if d.Exists("app/ran") || d.Exists("app/too") {
				t.Fatal("the suggestion ran")
			}
			enter(screen, "; rm ran too && echo it-ran-$HOME", `it-ran-/.*\n>`)
			d.wantIn(d.model.Requests()[1].Last(), "control character", true)
		})
	}
}

func TestWithNoLineEditorASuggestionIsPrinted(t *testing.T) {
	d := newDesk(t, "[permissions]\nmode = 'auto'\n",
		modeltest.Shell("touch ran"), suggests("sudo rm a.txt"), modeltest.Say("there"),
		modeltest.Say("Like so:\n```sh\nls -S\n```"), modeltest.Say("No idea."))
	got := d.Efr(d.app, "suggest", "--shell", "fish", "delete it")
	if got.Stdout != "sudo rm a.txt\n" || got.Code != 0 || d.Exists("app/ran") {
		t.Errorf("want the command alone, and no work done: %+v", got)
	}
	wantParts(t, got.Stderr, "runs as another user; deletes ~/app/a.txt", "refused: shell touch ran")
	d.wantIn(d.model.Requests()[0].String(), "themselves in fish", true)
	if got := d.MustEfr(d.app, "suggest", "sort by size"); got != "ls -S\n" {
		t.Errorf("a lone block of code gives %q", got)
	}
	if got := d.Efr(d.app, "suggest", "fly"); got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "No idea.") {
		t.Errorf("with no command: %+v", got)
	}
}

func TestEachShellGetsARewoundPromptBack(t *testing.T) {
	inEachShell(t, sayings("first reply", "second reply"), func(d *desk, screen *rig.Screen) {
		enter(screen, ", it's a * test", `first reply(?s:.*)>`)
		enter(screen, ",rewind --turn 1 --yes", `\n> , it's a \* test`)
		enter(screen, " again", `second reply(?s:.*)>`)
		wantParts(d.t, d.lastRequest(), "it's a * test again", "!first reply")
	})
}

func TestAWishSaysNothingOfTheMode(t *testing.T) {
	rig.NeedSandbox(t)
	d := newDesk(t, "[permissions]\nmode = 'auto'\n", suggests("ls -S"), modeltest.Say("there"))
	screen := rig.OnScreen(t, d.Command("", "efr", "suggest", "sort by size"), 120, 24)
	d.wantExit(screen, 0)
	wantParts(t, screen.Text(), "ls -S", "!readonly", "!no project")
}
