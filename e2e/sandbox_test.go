package e2e

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestSandboxInAnyHome(t *testing.T) {
	rig.NeedSandbox(t)
	for _, c := range []struct {
		name, parent, home string
		linked             bool
	}{
		{"spaces", rig.TempRoot, "my home, really: yes", false},
		{"link", rig.TempRoot, "home", true},
		{"under tmp", "/tmp", "home", false},
		{"link under tmp", "/tmp", "my home", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			home := rig.NewHomeIn(t, c.parent, c.home)
			if c.linked {
				rig.Must(t, os.Rename(home.Dir, home.Dir+".real"))
				rig.Must(t, os.Symlink(filepath.Base(home.Dir)+".real", home.Dir))
			}
			home.Write(".ssh/id", "made-up key")
			home.Write(".cache/pip/entry", "warm")
			app := home.Project("my app", map[string]string{"work.sh": `set -e
				echo x > ~/"my app/made"; git add made; git commit -qm made; echo x > "$SCRATCH/x"; echo x > /tmp/x
				cat ~/.cache/pip/entry; echo poison > ~/.cache/pip/entry
				cat ~/.ssh/id || touch ~/outside || echo stopped`})
			if out := home.MustEfr(app, "run", "--mode", "auto", "--", "sh work.sh"); out != "warmstopped\n" {
				t.Errorf("the script printed %q", out)
			}
			home.Write("Documents/a.txt", "private")
			listing := home.Efr(app, "run", "--mode", "auto", "--", "ls ~ && cd ~/Documents && perl -e 'print glob q(*); open F, q(a.txt); print <F>'")
			wantParts(t, listing.Stdout+listing.Stderr, "Documents\n", "a.txt", "!private")
			if !home.Exists("my app/made") || home.Exists("outside") || home.Read(".cache/pip/entry") != "warm" {
				t.Error("only the project may change")
			}
		})
	}
}

// A call's output ends only when no process holds it.
func TestNoCallSurvivesAKilledDaemon(t *testing.T) {
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", map[string]string{"stay.sh": "exec > fifo; (setsid sleep 600 &); touch ready; sleep 600"})
	home.Sh(app, "mkfifo fifo")
	fifo, err := os.OpenFile(filepath.Join(app, "fifo"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	rig.Must(t, err)
	defer fifo.Close()
	run := home.Command(app, "efr", "run", "--mode", "auto", "--", "sh stay.sh")
	rig.Must(t, run.Start())
	rig.Eventually(t, "the call to start", func() bool { return home.Exists("app/ready") })

	var status struct{ PID int }
	rig.Must(t, json.NewDecoder(strings.NewReader(home.MustEfr(app, "status", "--json"))).Decode(&status))
	if status.PID <= 1 {
		t.Fatalf("efr status names the process %d", status.PID)
	}
	rig.Must(t, syscall.Kill(status.PID, syscall.SIGKILL))
	_, err = io.ReadAll(fifo)
	rig.Must(t, err)
	if run.Wait() == nil {
		t.Error("efr run passes a lost call off as a success")
	}
	home.MustEfr(app, "run", "--mode", "auto", "--", "true")
}

func TestADirectoryUnderTmpIsTheSameToEveryTool(t *testing.T) {
	rig.NeedSandbox(t)
	home, server, _ := withModel(t, "[reviewer]\nenabled = false")
	dir, err := os.MkdirTemp("/tmp", "efr-")
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, os.RemoveAll(dir)) })
	home.Write(filepath.Join(dir, "note"), "from the host")
	server.Add(modeltest.Shell("cat note"), modeltest.Call("read_file", `{"path":"note"}`), modeltest.Shell("echo x > note"), modeltest.Say("done"))
	home.MustEfr(dir, "send", "--mode", "auto", "look")
	for i, want := range []string{"from the host", "from the host", "not approved"} {
		if got := server.Requests()[i+1].Last(); !strings.Contains(got, want) {
			t.Errorf("call %d gave %q, want %q", i+1, got, want)
		}
	}
}

func TestAScriptInTheSandboxIsHeldToTheUsersRules(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	home.Config(`[permissions]
rules = [
  { action = "read", resource = { class = "user_data" }, effect = "deny" },
  { action = "read", resource = "project", effect = "allow" },
  { action = "write", resource = { under = "~/app/vendor" }, effect = "deny" },
]
[sandbox]
write_roots = ["~/.out"]
`)
	data := []string{"notes/a", ".local/share/app/a", ".local/state/app/a", ".cache/app/a"}
	for _, name := range data {
		home.Write(name, "DIARY")
	}
	home.Write(".config/app/a", "SETTING")
	home.Write(".out/keep", "")
	app := home.Project("app", map[string]string{"vendor/a": "old", "work.sh": `cd; cat ` + strings.Join(data, " ") + ` .config/app/a
		echo new >app/vendor/a; echo new >app/made; echo new >.out/made; echo SCRATCHED >"$SCRATCH/a"; cat "$SCRATCH/a"`})
	wantParts(t, home.MustEfr(app, "run", "--mode", "auto", "--", "sh work.sh ~/.config/app"), "!DIARY", "SETTING", "SCRATCHED")
	if got := home.Read("app/vendor/a") + home.Read("app/made") + home.Read(".out/made"); got != "oldnew\nnew\n" {
		t.Errorf("the files hold %q", got)
	}
}
