package e2e

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// wantShortQuestion waits for a question, and checks that it has at most 8 lines and some parts.
func wantShortQuestion(t *testing.T, screen *rig.Screen, parts ...string) {
	t.Helper()
	screen.Match(`Allow\?$`)
	text := screen.Text()
	question := text[strings.LastIndex(text, "? shell needs"):]
	if lines := strings.Count(question, "\n") + 1; lines > 8 {
		t.Errorf("the question has %d lines", lines)
	}
	wantParts(t, strings.Join(strings.Fields(question), " "), parts...)
}

func TestAQuestionAboutAMoveIsShort(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("mkdir -p all && mv *.pdf all/"), modeltest.Say("done"))
	d.Sh("", "mkdir Downloads; cd Downloads; for n in 0 1 2 3 4 5 6 7 8 9; do echo $n > $n.pdf; done")
	screen := rig.OnScreen(t, d.Command("Downloads", "efr", "send", "tidy up"), 80, 24)
	wantShortQuestion(t, screen, "│ mkdir -p all && mv *.pdf all/", "moves 10 files within ~/Downloads; undo covers it", "register ~/Downloads as", "!delete")
	screen.Type("?")
	screen.Match(`move \S+/9.pdf(?s:.*)Allow\?$`)
	screen.Type("y")
	d.wantExit(screen, 0)
	wantParts(t, screen.Text(), "turn 1 moved 10 files (~/Downloads/all/0.pdf", "!delete")
}

func TestAQuestionAboutAPushIsShort(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("git add -A && git commit -m 'Fix the total' && git push origin main"), modeltest.Say("done"))
	d.Sh(d.app, "git remote add origin git@example.org:me/app.git")
	screen := d.efr("send", "ship it")
	wantShortQuestion(t, screen, "uploads to git@example.org:me/app.git (refs/heads/main)", "undo cannot", "git add …, git commit … and exactly git push origin main", "!resource")
	screen.Type("n")
	d.wantExit(screen, 0)
}

func TestAQuestionNamesAProgramOfAVirtualEnvironment(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("pytest -q"), modeltest.Say("done"))
	d.Write("app/.venv/bin/pytest", "#!/bin/sh\n")
	screen := rig.OnScreen(t, d.Command(d.app, "sh", "-c", "PATH=$PWD/.venv/bin:$PATH efr send test"), 80, 24)
	wantShortQuestion(t, screen, "runs pytest from ~/app/.venv/bin", "!installed")
	screen.Type("n")
	d.wantExit(screen, 0)
}

func TestCodeAndDiffsShowTheirSyntax(t *testing.T) {
	d := newDesk(t, "",
		modeltest.Call("write_file", `{"path": "a.py", "content": "import os\n"}`),
		modeltest.Say("```go\nreturn `one\ntwo` // why\n```\n```nolanguage\nplain\n```"))
	screen := d.efr("send", "go")
	d.wantExit(screen, 0)
	wantParts(t, screen.Raw(), "\x1b[32m+\x1b[39m\x1b[35mimport", "\x1b[35mreturn", "\x1b[33mtwo`", "\x1b[2m// why", "\x1b[36mplain")
}

func TestEachShellResumesFromAListAndCompletes(t *testing.T) {
	inEachShell(t, sayings("about parsers", "about lexers", "third reply"), func(d *desk, screen *rig.Screen) {
		d.MustEfr(d.app, "run", "--", "ls")
		d.MustEfr(d.app, "send", "please explain the parser")
		d.MustEfr(d.app, "new", "explain the lexer")
		screen.Type(",resume\r")
		screen.Match(`❯ +now  explain the lexer · ~/app\n +now  explain the parser · ~/app$`)
		enter(screen, "pars", `this terminal now goes on with: explain the parser(?s:.*)about parsers(?s:.*)>`)
		enter(screen, ", go on", `third reply(?s:.*)>`)
		wantParts(d.t, d.lastRequest(), "about parsers", "!about lexers")

		id := strings.Fields(strings.Split(d.MustEfr("", "history"), "\n")[1])[0]
		screen.Type(",resume " + id[:len(id)-2] + "\t")
		screen.Match(`> ,resume ` + id + `$`)
		d.Write("app/.agents/commands/review.md", "Review it.\n")
		screen.Type("\x15, /rev\t")
		screen.Match(`> , /review$`)
	})
}

func TestQuietNamesARefusedCall(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("touch one"), modeltest.Shell("cat ~/.netrc"), modeltest.Shell("ls"), modeltest.Say("done"))
	got := d.Efr(d.app, "send", "-q", "go")
	if got.Stdout != "done\n" || strings.Count(got.Stderr, "\n") != 2 {
		t.Errorf("want the reply, and two lines on standard error: %+v", got)
	}
	wantParts(t, got.Stderr, "refused: shell touch one", "no terminal", "refused: shell cat ~/.netrc")
}

func TestCtrlBMakesAJobAndTheLastLineHasThePrice(t *testing.T) {
	d := newDesk(t, "[prices.scripted]\ninput = 1000\noutput = 1000\n", modeltest.Shell("tail -f a.txt"), modeltest.Say("done"))
	screen := d.efr("send", "watch")
	screen.Expect("^B makes it a job")
	screen.Type("\x02")
	d.wantExit(screen, 0)
	screen.Match(`240 tokens · \$0.24 · 10% cached$`)
	d.wantIn(d.MustEfr(d.app, "jobs"), "tail -f", true)
}

func TestARefusedMoveIsNamedBriefly(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("mkdir -p all && mv *.pdf all/"), modeltest.Say("done"), modeltest.Shell("mv *.pdf ~/app"))
	d.Sh("", "mkdir Downloads; cd Downloads; for n in 0 1 2 3 4 5 6 7 8 9; do echo $n > $n.pdf; done")
	quiet := d.Efr("Downloads", "send", "-q", "tidy up").Stderr
	d.Efr("Downloads", "send", "--approvals", "pause", "tidy up")
	for _, text := range []string{quiet, d.MustEfr("", "approvals")} {
		if n := strings.Count(text, "efr project add"); n != 1 {
			t.Errorf("the way out is named %d times:\n%s", n, text)
		}
	}
}

func TestALineThatWritesIsNotCalledReadOnly(t *testing.T) {
	rig.NeedSandbox(t)
	d := newDesk(t, "", modeltest.Shell("echo more >> a.txt"), modeltest.Shell("cat a.txt"), modeltest.Say("done"))
	wantParts(t, d.MustEfr(d.app, "send", "go"), "a.txt · confined", "cat a.txt · read-only")
}

func TestBashListsConversationsWithTheirTitles(t *testing.T) {
	d := newDesk(t, "", sayings("one", "two")...)
	d.MustEfr(d.app, "send", "explain the parser")
	d.MustEfr(d.app, "new", "explain the lexer")
	d.startupFile("bash", "", "")
	screen := d.interactive("bash")
	screen.Type(",resume \t\t\t")
	screen.Match(`(?s)\w{12} +now  explain the lexer.*\w{12} +now  explain the parser`)
}
