package sandbox

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/limits"
)

func TestDataStateAndRuntimeDirectoriesArePrivateCopies(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.host("mkdir -p ~/run ~/.local/share/tool ~/.local/share/pnpm; echo mine | tee ~/.local/share/tool/a ~/.local/share/pnpm/a ~/run/bus")
		f.layout.Env = append(f.layout.Env, "XDG_RUNTIME_DIR="+f.path("run"))
		f.ok(`test ! -e ~/.local/share/tool -a ! -e ~/run/bus; echo x > ~/run/recipe; mkdir ~/.local/share/own ~/.local/state/own`)
		f.ok(`cat ~/run/recipe; test -d ~/.local/share/own -a -d ~/.local/state/own`)
		f.host("test ! -e ~/.local/share/own -a ! -e ~/run/recipe")
		if launcher, _ := f.manager.Launcher(); !launcher.Overlays {
			return
		}
		f.ok(`grep mine ~/.local/share/pnpm/a; ! cat ~/.local/share/pnpm/b`)
		f.host("echo new > ~/.local/share/pnpm/b")
		f.ok("grep new ~/.local/share/pnpm/b")
		contains(t, f.run("rm ~/.local/share/pnpm/a").hint, "gone only from the sandbox's private copy")
		f.host("cat ~/.local/share/pnpm/a; du -s ~")
	})
}

func TestAProtectedFileCanBeOpenedForWritingAndStaysAsItWas(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.host("echo mine > .envrc; " + withSettings)
		f.ok(`: >> .envrc; : >> .vscode/tasks.json; test -z "$(git status -s)"`)
		contains(t, strings.Join(f.run("echo x > .envrc; rm .vscode/tasks.json").Notices, ""), "the change to .envrc, .vscode/tasks.json was not kept")
		f.host(`test -z "$(git status -s)"`)
	})
}

func TestANestedRepositoryIsRemovedWhole(t *testing.T) {
	f := newFixture(t, usual)
	f.host("git init -q vendor/lib; touch vendor/lib/.envrc")
	f.grant.Removes = []string{f.path("app/vendor")}
	f.ok("rm -rf vendor")
	f.host("test ! -e vendor")
}

func TestEntriesKeepEveryMaskInTheirDirectory(t *testing.T) {
	everywhere(t, func(_ *testing.T, f *fixture) {
		f.host("mkdir ~/.ssh; echo key > ~/.ssh/id; touch ~/notes ~/.zshrc")
		f.grant.Entries = []string{f.path("notes")}
		f.ok("mv ~/notes ~/old; rm ~/old")
		for _, line := range []string{"grep -R key ~/.ssh", "mv ~/.ssh ~/s", "rm ~/.zshrc", "touch .git/hooks/x"} {
			f.fails(line)
		}
	})
}

func TestLoginFilesOpenForOneCallAndDropItsWrites(t *testing.T) {
	f := newFixture(t, usual)
	f.host("mkdir ~/.aws; echo key > ~/.aws/credentials; echo key > ~/.netrc; echo key > ~/.pgpass")
	f.layout.Env = append(f.layout.Env, "AWS_SESSION_TOKEN=key")
	f.grant.LoginFiles, f.grant.Variables = []string{f.path(".aws"), f.path(".netrc")}, []string{"AWS_SESSION_TOKEN"}
	f.ok(`grep key ~/.aws/credentials; grep key ~/.netrc; test "$AWS_SESSION_TOKEN" = key; test ! -s ~/.pgpass; echo x | tee ~/.aws/credentials ~/.netrc`)
	f.grant = rules.Grant{}
	f.fails(`grep -r . ~/.aws ~/.netrc || test "$AWS_SESSION_TOKEN" = key`)
	f.host("grep key ~/.aws/credentials; grep key ~/.netrc")
}

func TestFollowingAHintWorks(t *testing.T) {
	rig.NeedProgram(t, "node")
	for _, line := range []string{
		"sed -i s/a/b/ ~/docs/a",
		"cp ~/docs/a ~/docs/b 2>&1 | tail -1; test -e ~/docs/b",
		`node -e 'fs.mkdirSync(os.homedir() + "/docs/new/app", {recursive: true})'`,
		"git config core.hooksPath .husky/_",
		". ./.env; test $KEY = hunter2",
		"cat ~/docs/a",
		"echo x > ~/docs/new",
		"cat $CRASH",
	} {
		t.Run(line, func(t *testing.T) {
			f := newFixture(t, usual)
			crash, err := os.CreateTemp("/tmp", "efr-")
			rig.Must(t, errors.Join(err, crash.Close()))
			defer os.Remove(crash.Name())
			f.layout.Env = append(f.layout.Env, "CRASH="+crash.Name())
			f.host("mkdir ~/docs; echo a > ~/docs/a; echo KEY=hunter2 > .env")
			// A line that both reads and writes a closed folder is told of one after the other.
			for failed, tries := f.fails(line), 0; failed.Code != 0 && tries < 2; failed, tries = f.run("set -e; "+line), tries+1 {
				needs := failed.hint[strings.LastIndex(failed.hint, "needs {")+len("needs "):]
				if err := json.NewDecoder(strings.NewReader(needs)).Decode(&f.grant); err != nil {
					t.Fatalf("%+v: %v", failed, err)
				}
				f.grant.Variables = f.grant.Secrets // as the rules have it after a yes
			}
			f.ok(line)
		})
	}
}

func TestAnInstallIntoAPrivateCopyIsToldOfAndItsHintWorks(t *testing.T) {
	const cargo = `d=${CARGO_HOME:-$HOME/.cargo}/bin; mkdir -p "$d"; echo x > "$d/new"`
	for name, c := range map[string]struct{ before, line, file string }{
		"no ~/go":         {"", `d=${GOPATH:-$HOME/go}/bin; mkdir -p "$d"; echo x > "$d/new"`, "~/go/bin/new"},
		"no ~/.cargo":     {"", cargo, "~/.cargo/bin/new"},
		"no ~/.cargo/bin": {"mkdir ~/.cargo", cargo, "~/.cargo/bin/new"},
		"~/.cargo/bin":    {"mkdir -p ~/.cargo/bin", cargo, "~/.cargo/bin/new"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, usual)
			f.host(c.before)
			hint := f.run(c.line + "; sleep 0.01").hint
			contains(t, hint, filepath.Dir(c.file)+" is only in the sandbox's private copy")
			if later := f.run("true"); later.hint != "" {
				t.Errorf("a later call gets %q", later.hint)
			}
			_, needs, _ := strings.Cut(hint, "with needs ")
			rig.Must(t, json.NewDecoder(strings.NewReader(needs)).Decode(&f.grant))
			if again := f.run(c.line); again.hint != "" {
				t.Errorf("with the needs it gets %q", again.hint)
			}
			f.host("cat " + c.file)
		})
	}
}

func TestACleanUpThatLeavesNoMarkIsToldOf(t *testing.T) {
	f := newFixture(t, usual)
	f.host("mkdir -p ~/.npm/_cacache; echo x > ~/.npm/_cacache/a")
	contains(t, f.run("rm -r ~/.npm/_cacache; mkdir ~/.npm/_cacache; sleep 0.01").hint, "removed from ~/.npm is gone only")
	if later := f.run("echo x > ~/.npm/_cacache/b; mkdir ~/.npm/new"); later.hint != "" {
		t.Errorf("a later call gets %q", later.hint)
	}
	f.host("mkdir ~/.npm/new; echo x > ~/.npm/new/a")
	contains(t, f.run("rm -r ~/.npm/new").hint, "removed from ~/.npm is gone only")
}

func TestAMadeUpNameInTheHomeGetsAnotherHome(t *testing.T) {
	f := newFixture(t, usual)
	for _, line := range []string{"mkdir ~/.node-spawn-wrap-98-e4773bd8c5a5", "touch ~/.cfg.x7Gk2a", "mkdir -p ~/run_20261229/logs"} {
		contains(t, f.fails(line).hint, "HOME=/tmp")
		f.ok("HOME=/tmp; " + line)
	}
	contains(t, f.fails("touch ~/notes.txt").hint, `notes.txt"]}`)
}

func TestACallThatTakesTooMuchIsStoppedAndToldWhy(t *testing.T) {
	rig.NeedProgram(t, "python3")
	f := newFixture(t, usual)
	for key, line := range map[string]string{
		"sandbox.max_memory":    `python3 -c 'import time; a = b"x" * (200 << 20); time.sleep(600)'`,
		"sandbox.max_processes": "for i in $(seq 60); do sleep 600 & done; wait",
		"snapshot.min_free":     "head -c 40M /dev/zero > /tmp/big; sleep 600",
	} {
		f.limits = limits.Limits{Memory: 100 << 20, Processes: 40, MinFree: math.MaxInt64, Private: []string{f.box.Tmp()}}
		contains(t, strings.Join(f.fails(line).Notices, ""), key)
		f.ok("rm -f /tmp/big; sleep 0.2")
	}
}
