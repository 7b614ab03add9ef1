package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// agreeable is a project in auto whose every question a hook says yes to.
func agreeable(t *testing.T, files map[string]string) (*rig.Home, *modeltest.Server, string) {
	rig.NeedSandbox(t)
	home, server, app := scripted(t, "openai-chat", "[[hooks]]\nevent = 'permission_request'\ncommand = ['echo', '{\"decision\":\"allow\"}']\n")
	for name, text := range files {
		home.Write("app/"+name, text)
	}
	return home, server, app
}

func TestARuleLiftsAMaskForEveryCall(t *testing.T) {
	rig.NeedSandbox(t)
	home, server, app := scripted(t, "openai-chat", "[[permissions.rules]]\naction = 'read'\nresource = { under = '~/app/.env' }\neffect = 'allow'\n")
	home.Project("other", nil)
	home.Write("app/.env", "TOKEN=4242\n")
	home.Write("other/api/.env", "TOKEN=5353\n")
	home.Write("app/load.sh", "cat .env ../other/api/.env")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh load.sh")), "4242", "!5353", "other/api/.env")
	wantParts(t, home.MustEfr(app, "explain", "--", "cat ../other/api/.env"), "ask")
	wantParts(t, home.MustEfr("other", "explain", "--", "make; grep -r TOKEN ."), "it also reads ~/other/api/.env")
}

func TestALineThatLooksAtTheMachineSeesTheRealOne(t *testing.T) {
	home, server, app := agreeable(t, map[string]string{"clean.sh": "rm -rf ~/.cache/pip/*"})
	home.Write(".cache/pip/blob", strings.Repeat("x", 3<<20))
	users := home.Command("", "sleep", "4242")
	rig.Must(t, users.Start())
	t.Cleanup(func() { _ = users.Process.Kill() })
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("ps aux | grep sleep")), "sleep 4242")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh clean.sh")), "private copy")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("du -sm ~/* ~/.[!.]*")), "4\t"+home.Path(".cache"), "!denied:")
	wantParts(t, home.Sh("", "du -s ~ 2>&1"), "!denied")
	inAuto(t, home, server, app, modeltest.Shell(fmt.Sprint("kill ", users.Process.Pid)))
	done := make(chan error, 1)
	go func() { done <- users.Wait() }()
	rig.Eventually(t, "the signal", func() bool { return len(done) > 0 })
}

func TestCallsAndFileToolsKeepWhatTheUserHas(t *testing.T) {
	home, server, app := agreeable(t, map[string]string{"latin.txt": "caf\xe9 au lait\n", "linked.txt": "one\n", "Makefile": "clean:\n\trm a.txt\n"})
	home.Sh(app, "ln linked.txt twin.txt")
	for _, umask := range []string{"077", "002"} {
		server.Add(modeltest.Shell("touch by-shell"+umask), modeltest.Call("write_file", `{"path":"d`+umask+`/f","content":"x"}`), modeltest.Say("ok"))
		home.Sh(app, "umask "+umask+"; efr send --mode auto go")
	}
	wantParts(t, home.Sh(app, "stat -c %a by-shell077 d077 d077/f by-shell002 d002 d002/f | xargs"), "600 700 600 664 775 664")

	for _, call := range []modeltest.Reply{
		modeltest.Call("read_file", `{"path":"latin.txt","limit":"30"}`), modeltest.Call("write_file", `{"path":"latin.txt","content":"x"}`),
		modeltest.Call("edit", `{"path":"latin.txt","old":"lait","new":"thé"}`),
	} {
		wantParts(t, inAuto(t, home, server, app, call), "is not UTF-8")
	}
	wantParts(t, inAuto(t, home, server, app, modeltest.Call("edit", `{"path":"linked.txt","old":"one","new":"two"}`)), "hard link")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git commit --allow-empty -m \"run `make clean` first\"")), "quote")
	if home.Read("app/latin.txt") != "caf\xe9 au lait\n" || !home.Exists("app/a.txt") {
		t.Error("the Latin-1 file was changed, or the message ran")
	}
}

func TestAJobsStartReturnsItsOutputAndItsChangesAreUndone(t *testing.T) {
	home, server, app := agreeable(t, map[string]string{"notes/n": "n", "serve.sh": "stty size; sleep 0.3; exec python3 -um http.server -b 127.0.0.1 8123"})
	started := inAuto(t, home, server, app, modeltest.Call("shell", `{"command":"sh serve.sh","background":true}`))
	wantParts(t, started, "24 200", "port 8123")
	home.MustEfr(app, "jobs", "stop", "1")

	server.Add(modeltest.Call("shell", `{"command":"until [ -e $SCRATCH/go ]; do sleep 0.6; done; rm -rf notes; echo removed","background":true}`), modeltest.Say("ok"), modeltest.Say("noticed"))
	home.MustEfr(app, "send", "--mode", "auto", "go")
	home.Write("app/mine.txt", "mine")
	wantParts(t, home.Sh(app, "touch $(echo ~/.local/share/efr/scratch/*)/go; efr jobs logs -f 2"), "removed")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Sh(app, "ls . notes"), "mine.txt", "notes:\nn")
}

func TestToolsThatNeedMoreThanTheirCachesWork(t *testing.T) {
	rig.NeedProgram(t, "git-lfs")
	rig.NeedProgram(t, "pre-commit")
	home, server, app := agreeable(t, map[string]string{
		".vscode/settings.json": "{}\n", "src/main.c": "int a;\n", "a.bin": "large",
		"opens.py":                "import sys\nfor name in sys.argv[1:]: open(name, 'r+').close()\n",
		".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n  - {id: opens, name: opens, entry: python3 opens.py, language: system}\n",
	})
	home.Sh(app, `git lfs install; git lfs track '*.bin'; git add -A; git commit -qm files; pre-commit install; git init -q nested; sleep 1; touch a.bin
		echo '{"a":1}' >.vscode/settings.json; echo 'int b;' >src/main.c; echo b >a.txt; git add a.txt`)
	home.MustEfr(app, "run", "--mode", "cautious", "--", "git status && git diff")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git commit -m x; pre-commit run --all-files; rm -rf nested")), "Passed", "!Failed", "!exit status")
	wantParts(t, home.Sh(app, "cat .vscode/settings.json src/main.c; git log -1 --format=%s; ls"), "{\"a\":1}\nint b;\nx\n", "!nested")
}

func TestAWorkTreeThatIsNoProjectHasSnapshotsAndElsewhereUndoStops(t *testing.T) {
	home, _, app := scripted(t, "openai-chat", "")
	home.Sh("", "mkdir plain tree; echo old | tee plain/f >tree/f; git -C tree init -q; echo 'echo new >f' >fmt.sh")
	home.MustEfr(app, "run", "--", "echo b >a.txt")
	home.MustEfr("tree", "run", "--yes", "--", "sh ~/fmt.sh")
	home.MustEfr("tree", "undo", "--yes")
	home.MustEfr("plain", "run", "--yes", "--", "sh ~/fmt.sh")
	wantParts(t, home.Efr("plain", "undo", "--yes").Stderr+home.Sh("", "cat tree/f app/a.txt"), "was not covered", "old\nb\n")
}

func TestAnIgnoredFileThatAScriptEmptiesComesBack(t *testing.T) {
	home, _, app := agreeable(t, map[string]string{".gitignore": "*.csv\n", "empty.sh": ": >data.csv"})
	home.Sh(app, "head -c 30000000 /dev/zero >data.csv")
	home.MustEfr(app, "run", "--mode", "auto", "--", "gzip data.csv")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Sh(app, "wc -c data.csv*"), "30000000 data.csv\n", "!.gz")
	home.MustEfr(app, "run", "--mode", "auto", "--", "sh empty.sh")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Sh(app, "wc -c data.csv"), "30000000 data.csv\n")
}
