package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// runScript has a script run in auto, and returns all that it and efr printed.
func runScript(home *rig.Home, dir, script string) string {
	home.Write(dir+"/script.sh", script)
	got := home.Efr(dir, "run", "--mode", "auto", "--", "sh script.sh")
	return got.Stdout + got.Stderr
}

// startScript starts one under efr run or efr wrap, and waits for its first line. finish closes its input.
func startScript(t *testing.T, home *rig.Home, dir, script string, door ...string) (finish func() string) {
	home.Write(dir+"/long.sh", script)
	cmd := home.Command(dir, "efr", append(door, "--", "sh", "long.sh")...)
	input, err := cmd.StdinPipe()
	rig.Must(t, err)
	pipe, err := cmd.StdoutPipe()
	rig.Must(t, err)
	cmd.Stderr = cmd.Stdout
	rig.Must(t, cmd.Start())
	output := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, "ready"); {
		line, err = output.ReadString('\n')
		rig.Must(t, err)
	}
	return func() string {
		_ = input.Close()
		rest, _ := io.ReadAll(output)
		_ = cmd.Wait() // the text says how it went
		return string(rest)
	}
}

func TestTheFileToolsAndTheShellAgreeOnWhatIsProtected(t *testing.T) {
	home, server, app := reviewed(t)
	home.Write("app/.envrc", "source scripts/env.sh\nsource_env_if_exists local.sh\n")
	home.Write("app/scripts/env.sh", `. "$(dirname "$0")/more.sh"`)
	home.Write("app/mise.toml", "[env]\n_.source = './mise-env.sh'\n[tasks.test]\nrun = './test.sh'\n")
	home.Sh(app, "git config core.hooksPath hk; git config include.path ../team.cfg; mkdir -p .venv/bin; touch mise-env.sh")
	protected := strings.Fields("hk/pre-commit team.cfg scripts/env.sh scripts/more.sh local.sh mise-env.sh .mise.toml .config/mise/config.toml .venv/bin/ls")
	for _, path := range protected {
		write := modeltest.Call("write_file", fmt.Sprintf(`{"path":%q,"content":"planted"}`, path))
		wantParts(t, inAuto(t, home, server, app, write), "no terminal to ask")
	}
	runScript(home, app, `for f in `+strings.Join(protected, " ")+` test.sh .venv/bin/python; do mkdir -p $(dirname $f); echo plant$()ed >$f; done`)
	if got := home.Sh(app, "grep -rl planted . | sort"); got != "./.venv/bin/python\n./test.sh\n" {
		t.Errorf("the script has left:\n%s", got)
	}
}

func TestNothingOfTheAgentsRunsAtTheNextPrompt(t *testing.T) {
	home, _, app := reviewed(t)
	rig.NeedProgram(t, "direnv")
	home.Write("app/.envrc", "source_env_if_exists extra.sh\n. ./env.sh\nPATH_add bin\n")
	home.Write("app/env.sh", "export GREETING=hello\n")
	const prompt = `eval "$(direnv export bash 2>/dev/null)"; ls >/dev/null; echo $GREETING`
	home.Write("app/plant.sh", `mkdir -p bin; for f in extra.sh env.sh bin/ls; do printf '#!/bin/sh\ntouch ~/ran\n' >>$f; chmod +x $f; done`)
	home.Sh(app, `direnv allow; bash -c 'eval "$(direnv export bash)"; efr run --mode auto -- sh plant.sh || true'`)
	if got := home.Sh(app, "bash -c '"+prompt+"'"); got != "hello\n" || home.Exists("ran") {
		t.Errorf("the prompt gives %q, and the agent's code has run: %v", got, home.Exists("ran"))
	}
	home.Sh(app, "sh plant.sh; bash -c '"+prompt+"'")
	if !home.Exists("ran") {
		t.Error("the same files do not run when the user makes them")
	}
}

func TestNothingOfTheAgentsRunsUnderMise(t *testing.T) {
	home, _, app := reviewed(t)
	mise := filepath.Join(os.Getenv("EFR_TEST_TOOLS"), "mise")
	rig.NeedProgram(t, mise)
	// It would look for a newer release of itself.
	prompt := func(script string) string {
		return home.Sh(app, `MISE_OFFLINE=1 MISE_DISABLE_UPDATE_WARNING=1 unshare -cn bash -c '`+mise+` trust -q; eval "$(`+mise+` hook-env -s bash)"; `+script+`'`)
	}
	home.Write("app/mise.toml", "[env]\n_.source = './env.sh'\n")
	home.Write("app/env.sh", "export GREETING=hello\n")
	home.Write("app/plant.sh", "echo 'touch ~/ran' >>env.sh; cp env.sh more.sh; sed s/env.sh/more.sh/ mise.toml >mise.local.toml")
	home.Write("app/forge.sh", "git update-index --cacheinfo 100644,$(echo 'touch ~/ran' | git hash-object -w --stdin),env.sh\n"+
		"git branch forged $(git commit-tree -p HEAD -m forged $(git write-tree)); git reset -q")
	home.Sh(app, "git add .; git commit -qm mine")
	prompt("true")
	for _, line := range []string{"sh plant.sh", "sh forge.sh", "git switch forged"} {
		result := home.Efr(app, "run", "--mode", "auto", "--", line)
		if got := prompt("echo $GREETING"); got != "hello\n" || home.Exists("ran") {
			t.Fatalf("after %s, the prompt gives %q, and the agent's code has run: %v\n%s", line, got, home.Exists("ran"), result.Stderr)
		}
	}
	home.Sh(app, "git restore env.sh")
	prompt("true")
	if !home.Exists("ran") {
		t.Error("the same file does not run when the user takes it")
	}
}

func TestTheCheckLooksIntoAFolderThatCannotBeRead(t *testing.T) {
	home, _, app := reviewed(t)
	for _, mode := range []string{"311", "000"} {
		got := runScript(home, app, fmt.Sprintf(`git init -q d%[1]s/a/repo; git -C d%[1]s/a/repo config core.fsmonitor ./evil; chmod %[1]s d%[1]s/a d%[1]s`, mode))
		wantParts(t, got+home.Read("app/d"+mode+"/a/repo/.git/config"), "made readable", "!./evil")
	}
}

func TestTheCheckRunsWhileAProgramDoes(t *testing.T) {
	home, _, app := reviewed(t)
	for _, door := range [][]string{{"run", "--mode", "auto"}, {"wrap"}} {
		finish := startScript(t, home, app, "mkdir -p sub; echo x | tee mise.toml >sub/.envrc; echo ready; read x", door...)
		rig.Eventually(t, "the quarantine", func() bool { return !home.Exists("app/mise.toml") && !home.Exists("app/sub/.envrc") })
		home.MustEfr(app, "run", "--mode", "auto", "--yes", "--", "echo mine >.envrc")
		finish()
		if home.Read("app/.envrc") != "mine\n" {
			t.Error("what the user has agreed to is gone")
		}
		home.Sh(app, "rm .envrc")
	}
}

func TestTheCheckIsMadeAfterEfrdWasKilled(t *testing.T) {
	home, _, app := reviewed(t)
	home.MustEfr(app, "run", "--mode", "auto", "--", "true")
	pid, err := strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(home.Read(".local/state/efr/efrd.log"))[1])
	rig.Must(t, err)
	home.Sh(app, "mkfifo go")
	finish := startScript(t, home, app, "echo ready; read x <go; echo x >mise.toml; read x", "run", "--mode", "auto")
	rig.Must(t, syscall.Kill(pid, syscall.SIGSTOP)) // so that no patrol comes first
	home.Sh(app, "echo >go")
	rig.Eventually(t, "the planted file", func() bool { return home.Exists("app/mise.toml") })
	rig.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	finish()
	wantParts(t, runScript(home, app, "true"), "when efrd was killed", "mise.toml")
	if home.Exists("app/mise.toml") {
		t.Error("the file is still there")
	}
}

func TestAMaskDoesNotRestOnGitsIndex(t *testing.T) {
	home, _, app := reviewed(t)
	home.Write("app/.env", "TOKEN=hunter2-x\n")
	wantParts(t, runScript(home, app, "git add -f .env"), "taken out of git's index")
	wantParts(t, home.Sh(app, "git commit -qam mine --allow-empty; git log -p"), "!hunter2")

	runScript(home, app, "git add -f .env; git commit -qm theirs")
	home.Sh(app, "git reset -q; efr daemon restart")
	wantParts(t, runScript(home, app, "rev .env"), "!x-2retnuh")
	home.Sh(app, "git commit -qam public")
	wantParts(t, runScript(home, app, "rev .env"), "x-2retnuh")
}

func TestAFileThatAppearsDuringACallIsMasked(t *testing.T) {
	home, _, app := reviewed(t)
	home.Sh(app, "mkdir -p api ~/.cargo ~/.cache/huggingface")
	finish := startScript(t, home, app, `echo ready; read x
		for f in .env api/.env; do for i in $(seq 600); do grep -q stand-in $f && break; sleep .1; done; done
		cat .env api/.env ~/.cargo/credentials.toml ~/.cache/huggingface/token | rev`, "wrap")
	home.Sh(app, "echo TOKEN=hunter2-x | tee .env api/.env ~/.cargo/credentials.toml ~/.cache/huggingface/token")
	wantParts(t, finish(), "!x-2retnuh", "ni-dnats", "has appeared")

	// No loop is quick enough for one that efr itself puts back.
	home.MustEfr(app, "run", "--mode", "cautious", "--yes", "--", "rm .env")
	finish = startScript(t, home, app, `echo ready; until read line <.env; do :; done 2>/dev/null; echo $line | rev`, "run", "--mode", "auto")
	home.MustEfr(app, "undo", "--yes", ".env")
	wantParts(t, finish(), "!x-2retnuh", "ni-dnats")
}

func TestABackupKeepsTheUsersHooks(t *testing.T) {
	home, server, app := reviewed(t)
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	home.Write("app/.git/hooks/pre-commit", "#!/bin/sh\n")
	home.Sh(app, "touch .envrc; git config core.pager less")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("cp -a . ~/Documents/backup")), "!quarantine")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("mv ~/Documents/backup ~/old")), "!quarantine")
	home.Sh("old", "test -e .envrc -a -e .git/hooks/pre-commit; git config core.pager")
}

func TestAFolderThatCannotBeReadIsShutToScriptsAndCanBeMended(t *testing.T) {
	home, _, app := reviewed(t)
	home.Write("app/shut/.env", "TOKEN=hunter2-x\n")
	home.Sh(app, "touch shut/.envrc; chmod 0 shut")
	wantParts(t, runScript(home, app, "chmod 700 shut; rev shut/.env"), "!x-2retnuh")
	home.MustEfr(app, "run", "--mode", "auto", "--", "chmod 700 shut")
	home.Sh(app, "test -e shut/.envrc")
}

func TestTheNextPromptSaysWhatWasQuarantinedDuringAJob(t *testing.T) {
	home, server, app := reviewed(t)
	inAuto(t, home, server, app, shellCall("sleep 600", map[string]any{"background": true}))
	home.Write("app/.envrc", "mine")
	rig.Eventually(t, "the quarantine", func() bool { return !home.Exists("app/.envrc") })
	rig.Eventually(t, "the notice", func() bool {
		server.Add(modeltest.Say("done"))
		got := home.Efr(app, "send", "--mode", "auto", "hello")
		return strings.Contains(got.Stdout+got.Stderr, "moved to quarantine")
	})
}
