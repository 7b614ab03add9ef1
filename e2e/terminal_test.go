package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// desk is a home with a project and a scripted model, for tests that sit at a terminal.
type desk struct {
	*rig.Home
	t     *testing.T
	app   string
	model *modeltest.Server
}

func newDesk(t *testing.T, config string, replies ...modeltest.Reply) *desk {
	t.Helper()
	t.Parallel()
	d := &desk{Home: rig.NewHome(t), t: t, model: modeltest.Start(t)}
	d.Config(d.model.Config("openai-chat") + config)
	d.app = d.Project("app", map[string]string{"a.txt": "old\n"})
	d.model.Add(replies...)
	return d
}

func (d *desk) efr(args ...string) *rig.Screen {
	return rig.OnScreen(d.t, d.Command(d.app, "efr", args...), 80, 24)
}

// told is what the model was last told.
func (d *desk) told() string {
	requests := d.model.Requests()
	return requests[len(requests)-1].Last()
}

func (d *desk) wantExit(screen *rig.Screen, code int) {
	d.t.Helper()
	if got := screen.Wait(); got != code {
		d.t.Fatalf("exit code %d, want %d", got, code)
	}
}

func (d *desk) wantIn(text, part string, want bool) {
	d.t.Helper()
	if strings.Contains(text, part) != want {
		d.t.Errorf("whether it holds %q should be %v:\n%q", part, want, text)
	}
}

// pressUntil answers a question that typing has made wary, as a user does: after a pause, and again if
// that was too soon.
func pressUntil(t *testing.T, screen *rig.Screen, key, shown string) {
	t.Helper()
	var pressed time.Time
	rig.Eventually(t, shown, func() bool {
		if time.Since(pressed) > 1500*time.Millisecond {
			screen.Type(key)
			pressed = time.Now()
		}
		return strings.Contains(screen.Text(), shown)
	})
}

func TestViewShowsAWholeTurn(t *testing.T) {
	d := newDesk(t, "",
		modeltest.Say("I will look.").And(modeltest.Shell("cat a.txt")),
		modeltest.Call("edit", `{"path": "a.txt", "old": "old", "new": "new"}`),
		modeltest.Shell("ls missing"),
		modeltest.Shell("cat ~/.netrc"),
		modeltest.Say("# Done\n- it says `new`"))
	screen := d.efr("send", "--effort", "low", "fix it")
	d.wantExit(screen, 0)
	screen.Match(`^app · effort low

I will look.

✓ \$ cat a.txt · read-only.*
  │ old
✓ edit a.txt.*
  @@ -1 \+1 @@
  -old
  \+new
✗ \$ ls missing · read-only · exit 2.*
  │ ls: .*missing.*
✗ \$ cat ~/.netrc · denied
(  .*\n)+
Done
• it says new

turn 1 changed 1 file.*
cautious · \S+s · 600 tokens$`)
	d.wantIn(screen.Raw(), "\x1b[32m+new", true)
}

func TestViewStreamsAndKeepsTheScrollback(t *testing.T) {
	var lines []string
	for i := range 60 {
		lines = append(lines, fmt.Sprintf("line %d", i))
	}
	text, rest := strings.Join(lines, "\n")+"\nunfini", make(chan struct{})
	d := newDesk(t, "", modeltest.Reply{Text: text, Pause: rest})
	screen := rig.OnScreen(t, d.Command(d.app, "sh", "-c", "echo earlier; efr send go"), 40, 8)
	screen.Match(`unfini\n. cautious · \S+ · 0 tokens`)
	close(rest)
	d.wantExit(screen, 0)
	screen.Match(`^earlier\napp\n\n` + text + `\n\ncautious · \S+ · 120 tokens$`)
}

func TestViewShowsLiveOutput(t *testing.T) {
	for name, env := range map[string]string{"colour": "NO_COLOR=", "plain": "NO_COLOR=1"} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "", modeltest.Shell("tail -f a.txt"))
			d.Env = append(d.Env, env)
			screen := d.efr("send", "watch")
			screen.Match(`\$ tail -f a.txt · read-only.*\n  │ old`)
			screen.Type("\x03")
			d.wantExit(screen, 130)
			d.wantIn(screen.Raw(), "\x1b", name == "colour")
		})
	}
}

func TestFullTurnIsRed(t *testing.T) {
	d := newDesk(t, "[permissions]\nallow_full = true\n", modeltest.Hang("so"))
	screen := d.efr("send", "--mode", "full", "go")
	screen.Match(`^app · mode full\nfull mode: commands run with your rights(?s:.*)so\n. full · `)
	if !regexp.MustCompile(`^\x1b\[31mapp · mode full(?s:.*)\x1b\[31[0-9;]*mfull\x1b`).MatchString(screen.Styled()) {
		t.Errorf("the first line and the status row's mode are not red: %q", screen.Styled())
	}
}

func TestEscapeCodesNeverReachTheTerminal(t *testing.T) {
	const codes = "\x1b]0;title\a\x1b[2J\u009b2J\x1bP+q\x1b\\"
	quoted := `\u001b]0;title\u0007\u001b[2J\u009b2J`
	d := newDesk(t, "",
		modeltest.Say("said"+codes).And(modeltest.Shell("cat codes")),
		modeltest.Call("write_file", `{"path": "b`+quoted+`", "content": "`+quoted+`"}`),
		modeltest.Call("write_file", `{"path": "~/c`+quoted+`", "content": "`+quoted+`"}`),
		modeltest.Fail(400, "failed"+codes))
	d.Write("app/codes", "read"+codes+"\n")
	screen := d.efr("send", "asked"+codes)
	screen.Expect("Allow?")
	screen.Type("n")
	d.wantExit(screen, 1)
	d.wantIn(screen.Text(), `said\x1b]0;title\a`, true)
	shown := screen.Raw()
	for _, args := range [][]string{{"log"}, {"log", "--json"}, {"history"}, {"history", "show"}, {"history", "show", "--json"}, {"history", "export"}} {
		screen := d.efr(args...)
		d.wantExit(screen, 0)
		shown += screen.Raw()
	}
	for _, code := range []string{"\x1b]0", "\x1b[2J", "\u009b", "\x1bP"} {
		d.wantIn(shown, code, false)
	}
}

func TestQuestionKeys(t *testing.T) {
	twice := []modeltest.Reply{modeltest.Shell("ls && touch one"), modeltest.Shell("touch one"), modeltest.Say("done")}
	ask := func(t *testing.T, replies ...modeltest.Reply) (*desk, *rig.Screen) {
		d := newDesk(t, "", replies...)
		screen := d.efr("send", "go")
		screen.Match(`│ ls && touch one\n  asks for: touch one\n(?s:.*)Allow\?`)
		d.wantIn(screen.Raw(), "\a", true)
		return d, screen
	}
	t.Run("y holds for one call", func(t *testing.T) {
		d, screen := ask(t, twice...)
		screen.Type("y")
		screen.Match(`approved by you(?s:.*)Allow\?`)
		screen.Type("n")
		d.wantExit(screen, 0)
		screen.Expect("✗ $ touch one · refused by you · not run")
		if !d.Exists("app/one") {
			t.Error("the approved call did not run")
		}
	})
	t.Run("c holds for the conversation", func(t *testing.T) {
		d, screen := ask(t, twice...)
		screen.Type("c")
		d.wantExit(screen, 0)
		d.wantIn(d.Read(".config/efr/config.toml"), "touch", false)
	})
	t.Run("a shows a rule and writes it", func(t *testing.T) {
		d, screen := ask(t, twice...)
		screen.Type("a")
		d.wantExit(screen, 0)
		wantParts(t, screen.Text(), "adding to config.toml: touch … in this project", "![[permissions")
		d.wantIn(d.Read(".config/efr/config.toml"), "touch", true)
	})
	t.Run("r tells the model why", func(t *testing.T) {
		d, screen := ask(t, twice[0], twice[2])
		screen.Type("r")
		screen.Expect("tell the model why:")
		screen.Type("use makr\x7fe\r")
		d.wantExit(screen, 0)
		d.wantIn(d.told(), "use make", true)
	})
	t.Run("Ctrl+C interrupts the turn", func(t *testing.T) {
		d, screen := ask(t, twice...)
		screen.Type("\x03")
		d.wantExit(screen, 130)
		if d.Exists("app/one") || d.model.Pending() != 2 {
			t.Error("the turn went on")
		}
	})
	t.Run("Enter, pastes and words are no answer", func(t *testing.T) {
		d, screen := ask(t, twice[0], twice[2])
		screen.Type("\r\x1b[200~y\x1b[201~\ry\ny\nyes\r")
		screen.Expect("not an answer")
		pressUntil(t, screen, "n", "refused by you")
		if d.Exists("app/one") {
			t.Error("the call ran")
		}
	})
	t.Run("it goes away when another terminal answers", func(t *testing.T) {
		d, screen := ask(t, twice[0], twice[2])
		id, _, _ := strings.Cut(d.MustEfr("", "approvals", "list"), " ")
		d.MustEfr("", "approvals", "approve", id)
		d.wantExit(screen, 0)
		screen.Expect("approved by you")
	})
}

func TestTypingAheadDoesNotAnswer(t *testing.T) {
	reply, ready := modeltest.Shell("touch one"), make(chan struct{})
	reply.Wait = ready
	d := newDesk(t, "", reply, modeltest.Say("done"))
	screen := d.efr("send", "go")
	screen.Expect("type to steer")
	screen.Type("y")
	screen.Expect(",! y")
	close(ready)
	screen.Expect("Allow?")
	pressUntil(t, screen, "n", "refused by you")
	screen.Expect("not sent: y")
	if d.Exists("app/one") {
		t.Error("the call ran")
	}
}

func TestQuestionIsAskedWithPipedInput(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("touch one"), modeltest.Say("done"))
	screen := rig.OnScreen(t, d.Command(d.app, "sh", "-c", "echo y | efr send go > out"), 80, 24)
	screen.Expect("Allow?")
	screen.Type("n")
	d.wantExit(screen, 0)
	if got, want := d.Read("app/out"), "✗ $ touch one · refused by you · not run\ndone\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAwayQuestionTimesOut(t *testing.T) {
	d := newDesk(t, "[questions]\naway_timeout = '300ms'\n", modeltest.Shell("touch one"), modeltest.Say("done"))
	screen := d.efr("send", "go")
	screen.Expect("Allow?")
	d.MustEfr("", "away")
	d.wantExit(screen, 0)
	screen.Match(`touch one · no answer in time · not run(?s:.*)done(?s:.*)touch one`)
}

func TestSteering(t *testing.T) {
	reply, ready := modeltest.Shell("ls"), make(chan struct{})
	reply.Wait = ready
	d := newDesk(t, "", reply, modeltest.Say("done"))
	screen := d.efr("send", "go")
	screen.Expect("type to steer")
	rig.Eventually(t, "the request", func() bool { return len(d.model.Requests()) == 1 })
	screen.Type(",! from the view\r")
	screen.Match(`,! from the view\n. cautious`)
	d.MustEfr(d.app, "steer", "from elsewhere")
	close(ready)
	d.wantExit(screen, 0)
	d.wantIn(d.told(), "from the view", true)
	d.wantIn(d.told(), "from elsewhere", true)
	if text := screen.Text(); strings.Count(text, ",! from the view") != 1 || strings.Count(text, ",! from elsewhere") != 1 {
		t.Error("each steer should be shown once")
	}
}

func TestLeavingLosesNothing(t *testing.T) {
	for name, leave := range map[string]func(*rig.Screen){
		"closed": (*rig.Screen).HangUp,
		"Ctrl+Z": func(screen *rig.Screen) { screen.Type("\x1a"); screen.Expect("the turn goes on") },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "", modeltest.Say("before").And(modeltest.Shell("touch one")), modeltest.Say("after"))
			first := d.efr("send", "go on")
			first.Expect("Allow?")
			leave(first)
			first.Wait()

			d.Env = append(d.Env, "EFR_TERMINAL=another")
			second := d.efr("resume")
			second.Match(`^, go on\n(?s:.*)before(?s:.*)touch one(?s:.*)Allow\?`)
			second.Type("y")
			d.wantExit(second, 0)
			second.Match(`✓ \$ touch one(?s:.*)after`)
		})
	}
}

func TestResumeAsksAPausedQuestion(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("touch one"), modeltest.Say("after"))
	d.wantExit(d.efr("send", "--approvals", "pause", "go"), 4)
	screen := d.efr("resume")
	screen.Expect("Allow?")
	screen.Type("y")
	d.wantExit(screen, 0)
	screen.Match(`✓ \$ touch one(?s:.*)after`)
}

func TestAcceptingAPlan(t *testing.T) {
	d := newDesk(t, "", modeltest.Say("1. Write b."), modeltest.Call("write_file", `{"path": "b", "content": "b"}`), modeltest.Say("done"))
	screen := d.efr("send", "--profile", "plan", "go")
	screen.Expect("Carry out this plan?")
	screen.Type("y")
	d.wantExit(screen, 0)
	if !d.Exists("app/b") {
		t.Error("the plan was not carried out")
	}
}

func TestTheTerminalIsGivenBack(t *testing.T) {
	d := newDesk(t, "", modeltest.Hang("so"))
	screen := rig.OnScreen(t, d.Command(d.app, "sh", "-c", `before=$(stty -g); efr send go; echo "code $?"; [ "$before" = "$(stty -g)" ]`), 80, 24)
	screen.Match(`so\n`)
	screen.Type("\x03")
	d.wantExit(screen, 0)
	screen.Match(`so\n\ninterrupted\ncode 130$`)
	raw := screen.Raw()
	for _, mode := range [][2]string{{"?25l", "?25h"}, {"?7l", "?7h"}, {"?2004h", "?2004l"}} {
		if strings.LastIndex(raw, mode[0]) > strings.LastIndex(raw, mode[1]) {
			t.Errorf("the terminal was left in mode %s", mode[0])
		}
	}
}

func TestANewTerminalInheritsNoMode(t *testing.T) {
	d := newDesk(t, "")
	d.Env = append(d.Env, "EFR_TERMINAL=")
	first := rig.OnScreen(t, d.Command("", "sh", "-c", "efr mode manual >/dev/null; efr mode | cat"), 100, 24)
	d.wantExit(first, 0)
	first.Expect("mode = manual  # this terminal")
	first.HangUp()
	d.efr("mode").Expect("mode = cautious  # default")
}

func TestViewSurvivesAResize(t *testing.T) {
	rig.NeedProgram(t, "tmux")
	rest := make(chan struct{})
	text := "a first line\nand an unfinished one that is wider than the narrow window"
	d := newDesk(t, "", modeltest.Reply{Text: text, Pause: rest})
	tmux := func(args string) string { return d.Sh(d.app, "tmux -u -f /dev/null -S ../tmux "+args) }
	shows := func(pattern string) {
		rig.Eventually(t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(tmux("capture-pane -p -S -")) })
	}
	tmux("new -d -x 100 -y 20 'seq 30; efr send go; read line'")
	t.Cleanup(func() { tmux("kill-server") })
	shows(`narrow window\n.*\^Z leaves`)
	tmux("resize-window -x 36")
	shows(`narrow window\n.*tokens\n`)
	tmux("resize-window -x 100")
	shows(`\^Z leaves`)
	close(rest)
	shows(`^1\n(\d+\n){29}app\n\n` + text + `\n\ncautious · \S+ · 120 tokens\n+$`)
}
