package e2e

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

var shells = []string{"zsh", "bash", "fish"}

// inEachShell runs a test in real zsh, bash and fish, each with its plugin and the prompt "> ".
func inEachShell(t *testing.T, replies []modeltest.Reply, test func(d *desk, screen *rig.Screen)) {
	for _, name := range shells {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "", replies...)
			d.startupFile(name, "", "")
			test(d, d.interactive(name))
		})
	}
}

// startupFile has a shell set the prompt "> ", run some code, and load the plugin with some flags. It
// returns the name of the file.
func (d *desk) startupFile(shell, code, flags string) (name string) {
	name = map[string]string{"zsh": ".zshrc", "bash": ".bashrc", "fish": ".config/fish/config.fish"}[shell]
	rig.NeedProgram(d.t, shell)
	load := `eval "$(efr init ` + shell + flags + `)"` + "\n"
	switch shell {
	case "zsh":
		d.Write(".zshenv", "skip_global_compinit=1\n")
		d.Write(name, "PROMPT='> '\n"+code+"\n"+load)
	case "bash":
		d.Write(name, "PS1='> '\n"+code+"\n"+load)
	case "fish":
		// With this folder there, fish does not read every man page in the background.
		d.Write(".local/share/fish/generated_completions/.keep", "")
		d.Write(name, "set fish_greeting\nset fish_autosuggestion_enabled 0\nfunction fish_prompt; printf '> '; end\n"+
			code+"\nefr init fish"+flags+" | source\n")
	}
	return name
}

func sayings(texts ...string) (replies []modeltest.Reply) {
	for _, text := range texts {
		replies = append(replies, modeltest.Say(text))
	}
	return replies
}

func paste(text string) string { return "\x1b[200~" + text + "\x1b[201~" }

// lastRequest is all that the model got in its latest request.
func (d *desk) lastRequest() string {
	requests := d.model.Requests()
	return requests[len(requests)-1].String()
}

func TestEachShellTakesAPromptAsText(t *testing.T) {
	inEachShell(t, sayings("first reply", "second reply", "third reply"), func(d *desk, screen *rig.Screen) {
		enter(screen, ", "+hostile, `first reply(?s:.*)>`)
		d.wantIn(d.told(), hostile, true)

		enter(screen, "echo piped$HOME | , what is wrong here?", `second reply(?s:.*)>`)
		d.wantIn(d.told(), "what is wrong here?", true)
		d.wantIn(d.told(), "piped"+d.Dir, true)

		enter(screen, ",", `> 🤖`)
		enter(screen, ",mode manual", `> manual +🤖`)
		enter(screen, "!echo sticky$HOME", `sticky/.*\n> manual +🤖`)
		enter(screen, hostile, `third reply(?s:.*)🤖`)
		d.wantIn(d.told(), hostile, true)
		enter(screen, ",help", `,compact(?s:.*)🤖`)
		if d.Exists("app/ran") {
			d.t.Error("the shell ran part of a prompt")
		}
	})
}

func TestEachShellTellsOfRecentCommands(t *testing.T) {
	inEachShell(t, sayings("first reply", "second reply"), func(d *desk, screen *rig.Screen) {
		enter(screen, " echo kept-private", `\nkept-private\n>`)
		enter(screen, "echo mysql -phunter2", `\nmysql -phunter2\n>`)
		enter(screen, "sh -c 'echo failing; exit 7'", `\nfailing\n>`)
		enter(screen, ", why did that fail?", `first reply(?s:.*)>`)
		screen.Match(`2 recent commands`)
		for _, part := range []string{"echo failing; exit 7", d.app} {
			d.wantIn(d.lastRequest(), part, true)
		}
		d.wantIn(d.lastRequest(), "kept-private", false)
		d.wantIn(d.lastRequest(), "hunter2", false)

		enter(screen, ", and now?", `second reply(?s:.*)>`)
		if n := strings.Count(d.lastRequest(), "echo failing"); n != 1 {
			d.t.Errorf("the model was told of the command %d times", n)
		}
	})
}

func TestEachShellSendsNoLineOfAPastedBlock(t *testing.T) {
	inEachShell(t, nil, func(d *desk, screen *rig.Screen) {
		enter(screen, paste("echo one\n, name from users\necho two$HOME"), `two/.*\n>`)
		screen.Expect("a line within a block is not sent")
		if n := len(d.model.Requests()); n != 0 {
			d.t.Errorf("the model got %d requests", n)
		}
	})
}

func TestEachShellCompletesAPath(t *testing.T) {
	inEachShell(t, nil, func(_ *desk, screen *rig.Screen) {
		screen.Type(", read @a.\t")
		screen.Match(`> , read @a.txt$`)
	})
}

func TestAURLInAPromptGainsNoBackslashes(t *testing.T) {
	const (
		url   = "https://example.org/a?b=1&c=2#d"
		magic = "autoload -Uz url-quote-magic bracketed-paste-magic\nzle -N self-insert url-quote-magic\nzle -N bracketed-paste bracketed-paste-magic\n"
	)
	for name, keys := range map[string]string{"typed": url, "pasted": paste(url)} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "", modeltest.Say("reply"))
			screen := d.zsh(magic + loadPlugin)
			enter(screen, ", see "+keys, `reply(?s:.*)>`)
			d.wantIn(d.told(), "see "+url, true)

			screen.Type("echo " + keys)
			screen.Expect(`echo https://example.org/a\?b\=1\&c\=2\#d`)
		})
	}
}

func TestAHistoryFileThatIsNotExportedIsASecret(t *testing.T) {
	d := newDesk(t, "")
	d.Write("notes/typed", "mysql -pmade-up\n")
	screen := d.zsh("HISTFILE=~/notes/typed\n" + loadPlugin)
	enter(screen, "efr run -- cat ~/notes/typed; echo $?", `126\n>`)
	d.wantIn(screen.Text(), "made-up", false)
}

func TestAFailedCommandsOutputGoesAlongUnderTmux(t *testing.T) {
	rig.NeedProgram(t, "tmux")
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			d := newDesk(t, "", modeltest.Say("reply"))
			d.Env = append(d.Env, "MY_TOKEN=made-up-token-1234")
			d.startupFile(shell, "", "")
			d.Write("app/build", "#!/bin/sh\necho \"main.c:3: error: no such type, with $MY_TOKEN\"; exit 2\n")
			d.Write(".tmux.conf", "set -g status off\n")
			t.Cleanup(func() { d.Run(d.Command("", "tmux", "-S", d.Path("tmux.sock"), "kill-server")) })
			screen := d.interactive("tmux", "-S", d.Path("tmux.sock"), "new", shell)

			enter(screen, "expr 40 + 2 | sed s/2/2-earlier/", `42-earlier\n>`)
			enter(screen, "./build", `no such type.*\n>`)
			enter(screen, ", why did that fail?", `reply(?s:.*)>`)
			d.wantIn(d.lastRequest(), "main.c:3: error: no such type", true)
			d.wantIn(d.lastRequest(), "42-earlier", false)
			d.wantIn(d.lastRequest(), "made-up-token-1234", false)
		})
	}
}
