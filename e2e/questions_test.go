package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// sendWaiting starts a prompt whose questions wait, and returns what waits for its end.
func sendWaiting(home *rig.Home, dir string, args ...string) (wait func() rig.Result) {
	result := make(chan rig.Result, 1)
	cmd := home.Command(dir, "efr", append([]string{"send", "--approvals", "wait"}, args...)...)
	go func() { result <- home.Run(cmd) }()
	return func() rig.Result { return <-result }
}

func answerNext(t *testing.T, home *rig.Home, answer efrv1.Answer) {
	t.Helper()
	id := waitingQuestion(t, home)
	withAPI(t, home, func(conn *connect.Conn) {
		_, err := efrv1.NewTurnServiceClient(conn).Answer(context.Background(), &efrv1.AnswerRequest{QuestionId: id, Answer: answer})
		rig.Must(t, err)
	})
}

func withModel(t *testing.T, config string) (home *rig.Home, server *modeltest.Server, app string) {
	t.Helper()
	t.Parallel()
	home, server = rig.NewHome(t), modeltest.Start(t)
	home.Config(server.Config("openai-chat") + config)
	return home, server, home.Project("app", nil)
}

func TestAYesLastsAsLongAsItSays(t *testing.T) {
	for answer, want := range map[efrv1.Answer]struct{ sameConversation, nextConversation int }{
		efrv1.Answer_ANSWER_YES:          {126, 126},
		efrv1.Answer_ANSWER_CONVERSATION: {0, 126},
		efrv1.Answer_ANSWER_ALWAYS:       {0, 0},
	} {
		t.Run(efrv1.Name(answer), func(t *testing.T) {
			home, server, app := withModel(t, "")
			server.Add(modeltest.Shell("mkdir -p made"), modeltest.Say("ok"))
			wait := sendWaiting(home, app, "go")
			answerNext(t, home, answer)
			if got := wait(); got.Code != 0 || !home.Exists("app/made") {
				t.Fatalf("the approved call did not run: %+v", got)
			}
			if got := home.Efr(app, "run", "--", "mkdir -p made"); got.Code != want.sameConversation {
				t.Errorf("again in the conversation: want %d, got %+v", want.sameConversation, got)
			}
			home.MustEfr(app, "new")
			if got := home.Efr(app, "run", "--", "mkdir -p made"); got.Code != want.nextConversation {
				t.Errorf("in the next one: want %d, got %+v", want.nextConversation, got)
			}
			if got := home.Efr(app, "run", "--", "rmdir made"); got.Code != 126 {
				t.Errorf("another command: want 126, got %+v", got)
			}
		})
	}
}

func TestAQuestionGivesUp(t *testing.T) {
	for name, c := range map[string]struct{ config, mode, line string }{
		"no input":         {"[questions]\naway_after = '50ms'\naway_timeout = '50ms'", "cautious", "mkdir made"},
		"a guarded delete": {"[questions]\ndelete_timeout = '50ms'\n[permissions]\nallow_full = true", "full", "mkdir made; rm -r ../app"},
	} {
		t.Run(name, func(t *testing.T) {
			home, server, app := withModel(t, c.config)
			server.Add(modeltest.Shell(c.line), modeltest.Echo())
			got := sendWaiting(home, app, "--mode", c.mode, "go")()
			if !strings.Contains(got.Stdout, "did not answer in time") || home.Exists("app/made") || !home.Exists("app/.git") {
				t.Errorf("want an unrun call that the model names, got %+v", got)
			}
		})
	}
}

func TestALinkSwappedDuringAQuestionIsJudgedAgain(t *testing.T) {
	home, server, app := withModel(t, "")
	home.Write(".netrc", "CANARY")
	home.Write("app/data", "harmless")
	server.Add(modeltest.Shell("cp data copy"), modeltest.Say("ok"))
	wait := sendWaiting(home, app, "go")
	waitingQuestion(t, home)
	rig.Must(t, os.Remove(home.Path("app/data")))
	rig.Must(t, os.Symlink(home.Path(".netrc"), home.Path("app/data")))
	answerNext(t, home, efrv1.Answer_ANSWER_YES)
	if got := wait(); home.Exists("app/copy") {
		t.Errorf("the yes copied a secret: %+v", got)
	}
}

func TestAWaitingQuestionOutlastsTheDaemon(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *rig.Home){
		"stopped": func(_ *testing.T, home *rig.Home) { home.MustEfr("", "daemon", "stop") },
		"killed":  func(t *testing.T, home *rig.Home) { killDaemon(t, int(daemonStatus(t, home).Pid)) },
	} {
		t.Run(name, func(t *testing.T) {
			home, server, app := withModel(t, "")
			server.Add(modeltest.Shell("mkdir made"), modeltest.Say("ok"))
			wait := sendWaiting(home, app, "go")
			id := waitingQuestion(t, home)
			stop(t, home)
			wait()
			home.MustEfr(app, "approvals", "approve", id)
			if !home.Exists("app/made") {
				t.Error("the approved call did not run")
			}
		})
	}
}

func TestATurnKeepsItsMode(t *testing.T) {
	home, server, app := withModel(t, "[permissions]\nallow_full = true")
	server.Add(modeltest.Shell("mkdir one"), modeltest.Shell("mkdir two"), modeltest.Say("ok"))
	wait := sendWaiting(home, app, "go")
	waitingQuestion(t, home)
	home.MustEfr(app, "mode", "full")
	answerNext(t, home, efrv1.Answer_ANSWER_YES)
	answerNext(t, home, efrv1.Answer_ANSWER_NO)
	if got := wait(); !home.Exists("app/one") || home.Exists("app/two") {
		t.Errorf("want the first call alone to have run: %+v", got)
	}
}

func TestAFailedSnapshotAsks(t *testing.T) {
	home, server, app := withModel(t, "[snapshot]\nmin_free = '1000TiB'")
	home.Write("app/new.txt", "not yet in any snapshot")
	server.Add(modeltest.Call("write_file", `{"path":"other.txt","content":"x"}`), modeltest.Say("ok"))
	got := home.Efr(app, "send", "--approvals", "pause", "go")
	if got.Code != 4 || !strings.Contains(got.Stdout+got.Stderr, "the snapshot failed") || home.Exists("app/other.txt") {
		t.Fatalf("want a question that says why, got %+v", got)
	}
	home.MustEfr(app, "approvals", "approve", waitingQuestion(t, home))
	if !home.Exists("app/other.txt") {
		t.Error("the approved call did not run")
	}
}

func TestAlwaysCoversACommandWithItsSubcommand(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("git commit --allow-empty -m one"), modeltest.Shell("git commit --allow-empty -m 'and two'"), modeltest.Say("done"))
	screen := d.efr("send", "commit twice")
	screen.Expect("Allow?")
	screen.Type("a")
	d.wantExit(screen, 0)
	wantParts(t, d.Sh(d.app, "git log --format=%s; cat ~/.config/efr/config.toml"), "and two\none", "under", "!--allow-empty")
}

func TestANewFolderIsRegisteredFromItsQuestion(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("mkdir ~/shop && cd ~/shop"), modeltest.Call("write_file", `{"path":"main.go","content":"package main"}`), modeltest.Say("done"))
	screen := rig.OnScreen(t, d.Command("", "efr", "send", "make a new app in a new folder"), 100, 30)
	screen.Match(`(?s)register.*Allow\?`)
	screen.Type("p")
	d.wantExit(screen, 0)
	wantParts(t, d.MustEfr("", "project", "list")+d.Read("shop/main.go"), d.Path("shop"), "package main")
}

func TestAProjectThatAnAnswerRegistersIsKeptForTheConversation(t *testing.T) {
	writes := func(path string) modeltest.Reply {
		return modeltest.Call("write_file", `{"path":"`+path+`","content":"x"}`)
	}
	d := newDesk(t, "")
	// wrote has a turn with nobody to ask write a file, from the home.
	wrote := func(verb, path string) bool {
		d.model.Add(writes("~/"+path), modeltest.Say("done"))
		d.MustEfr("", verb, "write")
		return d.Exists(path)
	}
	register := func(from, path, offered string) (shown string) {
		d.model.Add(writes("~/"+path), modeltest.Say("done"))
		screen := rig.OnScreen(t, d.Command(from, "efr", "send", "write"), 100, 30)
		screen.Match(`(?s)register ` + offered + ` as a project.*Allow\?$`)
		screen.Type("p")
		d.wantExit(screen, 0)
		return screen.Text()
	}
	register("", "shop/first", "~/shop")
	if !wrote("send", "shop/next-turn") {
		t.Error("the next turn has lost the project")
	}
	d.MustEfr("", "daemon", "restart")
	if !wrote("send", "shop/after-a-restart") {
		t.Error("a restart has lost the project")
	}

	// The kept project does not stand in the way of the folder that the user goes to.
	d.Sh("", "mkdir notes")
	d.wantIn(register("notes", "notes/first", "~/notes"), "~/notes, with ~/shop as the project", true)
	d.MustEfr("", "project", "remove", "notes")
	if wrote("send", "notes/removed") {
		t.Error("a project that was removed is still kept")
	}
	d.MustEfr("", "project", "add", "notes")
	if wrote("new", "notes/another-conversation") {
		t.Error("another conversation has the project")
	}
}
