package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const arrowDown = "\x1b[B"

// answer waits for a question at the end of the screen, and types keys.
func answer(screen *rig.Screen, question, keys string) {
	screen.Match(question + `[^\n]*(\n[^?]*)?$`)
	screen.Type(keys)
}

// serverAddress is the base_url of a scripted model.
func serverAddress(server *modeltest.Server) string {
	_, rest, _ := strings.Cut(server.Config("openai-chat"), "base_url = ")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(line, `"'`)
}

func TestSetupTakesANewcomerToAFirstReply(t *testing.T) {
	rig.NeedSandbox(t)
	t.Parallel()
	d := &desk{Home: rig.NewHome(t), t: t, model: modeltest.Start(t)}
	d.app, d.Env = d.Path("app"), append(d.Env, "SHELL=/bin/zsh")
	d.Write(".zshenv", "skip_global_compinit=1\n")
	d.Write("dotfiles/zshrc", "PROMPT='> '")
	d.Sh("", "ln -s dotfiles/zshrc .zshrc; git init -q app")

	screen := rig.OnScreen(t, d.Command("", "efr", "setup"), 250, 50)
	answer(screen, "Provider", "another\r")
	answer(screen, "Its address", "127.0.0.1:1/v1\r")
	answer(screen, "starts with http.*\nIts address", serverAddress(d.model)+"\r")
	answer(screen, `Send your prompts to http.*\[y/n\]`, "y")
	answer(screen, `Use the model scripted.*\[y/n\]`, "y")
	answer(screen, `Capture output\? \[y/n\]`, "y")
	answer(screen, `Put  eval .* in ~/.zshrc\? \[y/n\]`, "y")
	answer(screen, `Make auto the default mode.*\[y/n\]`, "y")
	d.wantExit(screen, 0)
	if got, want := d.Read("dotfiles/zshrc"), "PROMPT='> '\n"+`eval "$(efr init zsh --capture)"`+"\n"; got != want {
		t.Errorf("the start-up file is %q, want %q", got, want)
	}

	d.model.Add(modeltest.Shell("touch made"), modeltest.Say("first reply"), modeltest.Say("second reply"))
	screen = d.interactive("zsh")
	enter(screen, "expr 40 + 2; false", `42\n>`)
	enter(screen, ", why?", `~/app is not a project yet.*\[y/n\]`)
	screen.Type("y")
	screen.Match(`touch made · sandbox(?s:.*)first reply(?s:.*)>$`)
	d.wantIn(d.lastRequest(), "<output>\n42\n", true)
	if !d.Exists("app/made") {
		t.Error("the first call could not write the project")
	}
}

func TestSetupChangesNothingWithoutAYes(t *testing.T) {
	rig.NeedSandbox(t)
	t.Parallel()
	home := rig.NewHome(t)
	home.Env = append(home.Env, "SHELL=/bin/bash")
	if got := home.Efr("", "setup", "--mode", "auto"); got.Code != 2 || !strings.Contains(got.Stderr, "--yes") {
		t.Errorf("with no terminal: %+v", got)
	}
	screen := rig.OnScreen(t, home.Command("", "efr", "setup"), 250, 50)
	answer(screen, "Provider", strings.Repeat(arrowDown, 7)+"\r")
	screen.Expect("efr wrap -- claude")
	for _, question := range []string{`Capture output\?`, `in ~/.bashrc\?`, `the default mode\?`} {
		answer(screen, question+` \[y/n\]`, "n")
	}
	if code := screen.Wait(); code != 0 || home.Exists(".bashrc") || home.Exists(".config/efr/config.toml") {
		t.Errorf("exit code %d, or a file was written", code)
	}
}

func TestSetupInAScript(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	args := []string{"setup", "--yes", "--base-url", serverAddress(server), "--shell", "fish", "--mode", "manual", "--key-stdin"}
	for _, capture := range []string{"--capture=false", "--capture", "--capture"} {
		cmd := home.Command("", "efr", append(args, capture)...)
		cmd.Stdin = strings.NewReader("made-up-key\n")
		if got := home.Run(cmd); got.Code != 0 {
			t.Fatalf("%+v", got)
		}
	}
	if got := home.Read(".config/fish/config.fish"); got != "efr init fish --capture | source\n" {
		t.Errorf("after three runs the start-up file is %q", got)
	}
	server.Add(modeltest.Say("hello"))
	wantParts(t, home.MustEfr("", "send", "hi")+home.MustEfr("", "mode")+home.Read(".config/efr/config.toml"), "hello", "mode = manual", "!made-up-key")
	if got := home.Efr("", "setup", "--yes", "--mode", "full"); got.Code != 2 {
		t.Errorf("full as the default: %+v", got)
	}
}

func TestAWorkTreeIsOfferedOnce(t *testing.T) {
	d := newDesk(t, "", sayings("one", "two", "three")...)
	d.Sh("", "git init -q other; mkdir other/sub plain")
	send := func(dir string) *rig.Screen { return rig.OnScreen(t, d.Command(dir, "efr", "send", "hi"), 200, 24) }
	screen := send("other/sub")
	answer(screen, `~/other is not a project yet.*\[y/n\]`, "n")
	d.wantExit(screen, 0)
	for _, dir := range []string{"other", "plain"} {
		screen = send(dir)
		d.wantExit(screen, 0)
		d.wantIn(screen.Text(), "Register", false)
	}
	d.wantIn(d.MustEfr("", "project", "list"), "other", false)
}

func TestSeveralQuestionsBringOneHintAtAuto(t *testing.T) {
	rig.NeedSandbox(t)
	turn := []modeltest.Reply{modeltest.Shell("touch one"), modeltest.Shell("touch two"), modeltest.Shell("cp a.txt ~/.zshrc"), modeltest.Say("done")}
	d := newDesk(t, "", append(turn, turn...)...)
	for _, hints := range []bool{true, false} {
		screen := d.efr("send", "go")
		for _, line := range []string{"touch one", "touch two", "cp a.txt"} {
			screen.Match(`│ ` + line + `(?s:.*)Allow\?$`)
			screen.Type("n")
		}
		d.wantExit(screen, 0)
		d.wantIn(screen.Text(), "auto would have asked 1 of these 3 questions", hints)
	}
	if _, err := os.Stat(d.Path(".zshrc")); err == nil {
		t.Error("a refused call ran")
	}
}

func TestAWorktreeCountsAsItsProject(t *testing.T) {
	d := newDesk(t, "", modeltest.Call("write_file", `{"path":"new.txt","content":"x"}`), modeltest.Say("done"))
	d.Sh(d.app, "git worktree add -q ../tree")
	screen := rig.OnScreen(t, d.Command("tree", "efr", "send", "write"), 100, 24)
	d.wantExit(screen, 0)
	wantParts(t, screen.Text(), "✓ write_file", "!Register", "!approval")
	if !d.Exists("tree/new.txt") {
		t.Fatal("the worktree was not written")
	}
	d.MustEfr("tree", "undo", "--yes")
	if d.Exists("tree/new.txt") {
		t.Error("undo does not cover the worktree")
	}
}

// As after make install, where ~/.local/bin is not on PATH.
func TestSetupWorksForAnEfrThatIsNotOnPath(t *testing.T) {
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			d := newDesk(t, "", modeltest.Say("first reply"))
			file := d.startupFile(shell, "", "")
			text := d.Read(file)
			d.Write(file, text[:strings.LastIndex(strings.TrimSpace(text), "\n")+1])
			d.Env = append(d.Env, "PATH=/usr/bin:/bin")
			d.Sh("", rig.Bin("efr")+" setup --yes --capture --shell "+shell)

			screen := d.interactive(shell)
			enter(screen, "expr 40 + 2; false", `42\n>`)
			enter(screen, ", why?", `and the output of the last(?s:.*)first reply(?s:.*)>`)
			enter(screen, "efr history", `why\? \(expr 40 \+ 2; false\)\n>`)
		})
	}
}

func TestSetupWritesALineThatALoginShellCanRun(t *testing.T) {
	d := newDesk(t, "", modeltest.Say("first reply"))
	// Debian's ~/.profile does these two things in this order.
	d.Write(".profile", ". ~/.bashrc\nPATH=~/.local/bin:$PATH\n")
	d.Write(".bashrc", "PS1='> '\n")
	d.Sh("", "mkdir -p .local/bin; ln -s "+rig.Bin("efr")+" .local/bin/; PATH=$HOME/.local/bin:$PATH efr setup --yes --shell bash")
	d.wantIn(d.Read(".bashrc"), `eval "$(~/.local/bin/efr init bash)"`, true)
	d.Env = append(d.Env, "PATH=/usr/bin:/bin")
	enter(d.interactive("bash", "-l"), ", hello", `first reply(?s:.*)>`)
}

func TestSetupFindsTheRightFileAndSparesAReadOnlyOne(t *testing.T) {
	d := newDesk(t, "")
	d.Write(".zshenv", "echo noise\nZDOTDIR=~/zsh\n")
	d.MustEfr("", "setup", "--yes", "--shell", "zsh")
	if !d.Exists("zsh/.zshrc") || d.Exists(".zshrc") {
		t.Error("setup has not written the file that zsh reads")
	}
	d.Sh("", "touch .bashrc; chmod 444 .bashrc")
	if got := d.Efr("", "setup", "--yes", "--shell", "bash"); d.Read(".bashrc") != "" || !strings.Contains(got.Stderr, "add this line yourself") {
		t.Errorf("with a read-only file: %+v", got)
	}
}
