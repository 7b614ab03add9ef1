package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// inEachCapture is [inEachShell] with --capture.
func inEachCapture(t *testing.T, replies []modeltest.Reply, test func(d *desk, screen *rig.Screen)) {
	for _, name := range shells {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "", replies...)
			d.Env = append(d.Env, "MY_TOKEN=made-up-token-1234")
			d.startupFile(name, "", " --capture")
			test(d, d.interactive(name))
		})
	}
}

func asksForOutput(command string) modeltest.Reply {
	return modeltest.Call("recent_output", `{"command": "`+command+`"}`)
}

func TestTheCaptureTellsWhatCommandsPrinted(t *testing.T) {
	replies := []modeltest.Reply{
		modeltest.Say("first reply"),
		asksForOutput("seq"), asksForOutput("ask"), asksForOutput("netrc"), asksForOutput("private"), modeltest.Say("second reply"),
	}
	inEachCapture(t, replies, func(d *desk, screen *rig.Screen) {
		d.Write("app/build", "#!/bin/sh\nprintf \"\\033[31mmain.c:3\\033[0m: no such type, with $MY_TOKEN\"; exit 2\n")
		d.Write("app/ask", "#!/bin/sh\nstty -echo; echo Password:; read word; stty echo; echo accepted\n")
		d.Write(".netrc", "machine example.org password swordfish\n")
		enter(screen, "seq 7001 7003", `7003\n>`)
		enter(screen, "expr 9000 + 9", `9009\n>`)
		enter(screen, " echo private$HOME", `private/.*\n>`)
		enter(screen, "cat ~/.netrc", `swordfish\n>`)
		enter(screen, "./ask", `Password:`)
		enter(screen, "hunter2", `accepted\n>`)
		enter(screen, "./build", `no such type(?s:.*)>`)

		enter(screen, ", why did that fail?", `and the output of the last(?s:.*)first reply(?s:.*)>`)
		wantParts(d.t, d.lastRequest(), "<output>\nmain.c:3: no such type, with [", "]\n</output>", "!7002")
		enter(screen, ", explain that output", `sent along: the output of seq 7001 7003(?s:.*)second reply(?s:.*)>`)
		wantParts(d.t, d.lastRequest(), "<output>\n7001\n7002\n7003\n</output>", "Password:\naccepted", "prints a secret",
			"!hunter2", "!swordfish", "!private/", "!made-up-token", "!9009")
		if found := d.Sh("", "grep -rlF 9009 . || true"); found != "" {
			d.t.Errorf("an output that nobody asked for is on the disk: %s", found)
		}
	})
}

func TestASecretsOutputIsWithheldHoweverItsCommandWasTyped(t *testing.T) {
	replies := []modeltest.Reply{asksForOutput("tac"), asksForOutput("sort"), asksForOutput("op read"), asksForOutput("expr"), modeltest.Say("reply")}
	inEachCapture(t, replies, func(d *desk, screen *rig.Screen) {
		d.Write(".netrc", "swordfish\n")
		d.Write("app/op", "#!/bin/sh\necho marlin\n")
		screen.Type("tac \\\r")
		enter(screen, "~/.netrc", `swordfish\n>`)
		fromHistory := "sort !$"
		if strings.HasSuffix(d.t.Name(), "fish") { // it has no such expansion
			fromHistory = "sort ~/.netrc"
		}
		enter(screen, fromHistory, `sort ~/.netrc\nswordfish\n>`)
		enter(screen, "./op read db", `marlin\n>`)
		enter(screen, "expr 9000 + 9", `9009\n>`)
		enter(screen, ", explain these", `reply(?s:.*)>`)
		wantParts(d.t, d.lastRequest(), "sort ~/.netrc", "9009", "!swordfish", "!marlin")
		if n := strings.Count(d.lastRequest(), "prints a secret"); n != 3 {
			d.t.Errorf("%d outputs were withheld, want 3", n)
		}
	})
}

func TestWhatBashReadsForACommandIsNoPartOfIt(t *testing.T) {
	d := newDesk(t, "", modeltest.Say("reply"))
	d.startupFile("bash", "", " --capture")
	screen := d.interactive("bash")
	enter(screen, "read -esp Word: word; echo; echo read", `\nWord:`)
	enter(screen, "hunter2", `read\n>`)
	enter(screen, ", what did I do?", `reply(?s:.*)>`)
	wantParts(t, d.lastRequest(), "read -esp", "!hunter2")
}

func TestAFullScreenProgramWorksBehindTheRelay(t *testing.T) {
	rig.NeedProgram(t, "less")
	inEachCapture(t, []modeltest.Reply{asksForOutput("less"), modeltest.Say("reply")}, func(d *desk, screen *rig.Screen) {
		d.Sh(d.app, "seq 7001 7200 > numbers")
		enter(screen, "less numbers; echo closed", `7049\nnumbers`)
		screen.Type(" ")
		screen.Match(`7098\n:$`)
		screen.Type("q")
		screen.Match(`\nclosed\n>$`)
		enter(screen, ", what did I read?", `reply(?s:.*)>`)
		wantParts(d.t, d.told(), "is left out]\nclosed\n</output>", "!7049")
	})
}

func TestAShellBehavesTheSameBehindTheRelay(t *testing.T) {
	rig.NeedProgram(t, "tmux")
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			d := newDesk(t, "")
			d.Write("app/probe", "#!/bin/sh\n{ grep -E '^Sig(Ign|Blk)' /proc/self/status | cut -c 18-; stty -g; ulimit -n; env | grep -E '^(PATH|SHLVL)='; ls /proc/self/fd; } > $1\n")
			addToPath := map[string]string{"fish": "set -x PATH $PATH /extra"}[shell]
			if addToPath == "" {
				addToPath = "PATH=$PATH:/extra"
			}
			tmux := func(args string) string { return d.Sh(d.app, "tmux -u -f /dev/null -S ../tmux "+args) }
			shows := func(text string) {
				t.Helper()
				rig.Eventually(t, text, func() bool { return strings.Contains(tmux("capture-pane -p"), text) })
			}
			tmux("new -d -s keep cat")
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(tmux("capture-pane -p"))
				}
				tmux("kill-server")
			})
			for _, run := range [][2]string{{"plain", ""}, {"relayed", " --capture"}} {
				d.startupFile(shell, addToPath, run[1])
				tmux("new -d -x 90 -y 40 '" + shell + "; echo ended with $?; trap \"\" INT; cat'")
				shows(">")
				tmux("send-keys './probe " + run[0] + "; echo probed $HOME' Enter")
				shows("probed /")
			}
			if plain, relayed := d.Read("app/plain"), d.Read("app/relayed"); plain != relayed {
				t.Errorf("a command finds\n%s\nand behind the relay\n%s", plain, relayed)
			}
			tmux("resize-window -x 70 -y 30")
			rig.Eventually(t, "the new size", func() bool {
				tmux("send-keys 'stty size' Enter")
				return strings.Contains(tmux("capture-pane -p"), "30 70")
			})
			tmux(`send-keys "clear; cd ..; sh -c 'echo runs \$HOME; exec sleep 600'" Enter`)
			shows("runs /")
			tmux("send-keys C-z")
			rig.Eventually(t, "tmux to know the directory", func() bool { return tmux("display -p '#{pane_current_path}'") == d.Dir+"\n" })
			tmux("send-keys 'jobs | grep -ciE \"stopped|suspended\" | sed s/^/jobs:/; fg' Enter")
			shows("jobs:1")
			rig.Eventually(t, "Ctrl+C to end the job", func() bool {
				tmux("send-keys C-c")
				tmux("send-keys 'exit 7' Enter")
				return strings.Contains(tmux("capture-pane -p"), "ended with 7")
			})
		})
	}
}

func TestTheShellOutlivesEachPartOfTheCapture(t *testing.T) {
	inEachCapture(t, sayings("reply"), func(d *desk, screen *rig.Screen) {
		// processes returns the ids of the shell, of the process that holds its pty, and of the relay.
		processes := func() (shell, holder, relay int) {
			d.Write("app/ids", "#!/bin/sh\nholder=$(ps -o ppid= -p $PPID)\necho $PPID $holder $(pgrep -P $holder -f capture-relay) > ids.txt; echo listed\n")
			enter(screen, "clear; ./ids", `listed\n>`)
			var ids [3]int
			for i, word := range strings.Fields(d.Read("app/ids.txt")) {
				ids[i], _ = strconv.Atoi(word)
			}
			rig.Must(d.t, os.Remove(d.Path("app/ids.txt")))
			enter(screen, "echo $HOME", `/home\n>`)
			return ids[0], ids[1], ids[2]
		}
		kill := func(pid int) {
			if pid <= 1 {
				d.t.Fatal("a process of the capture is missing")
			}
			rig.Must(d.t, syscall.Kill(pid, syscall.SIGKILL))
			rig.Eventually(d.t, "its end", func() bool {
				stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		}
		first, holder, relay := processes()
		d.MustEfr("", "daemon", "stop")
		kill(relay)
		same, _, relay := processes()
		if same != first {
			d.t.Fatalf("the shell %d has become %d", first, same)
		}
		kill(holder)
		enter(screen, "expr 40 + 2; false", `42\n>`)
		enter(screen, ", why?", `reply(?s:.*)>`)
		d.wantIn(d.lastRequest(), "<output>\n42\n", true)

		// With both gone, the shell that started them takes over.
		enter(screen, "echo last $HOME", `/home\n>`)
		kill(relay)
		pressUntil(d.t, screen, "expr 50 + 5\r", "\n55\n")
	})
}

func TestClosingTheTerminalEndsTheCapture(t *testing.T) {
	inEachCapture(t, nil, func(d *desk, screen *rig.Screen) {
		enter(screen, "sh -c 'echo $PPID $(ps -o ppid= -p $PPID) > ids; echo listed'", `listed\n>`)
		screen.HangUp()
		for _, pid := range strings.Fields(d.Read("app/ids")) {
			rig.Eventually(d.t, "the end of process "+pid, func() bool {
				stat, err := os.ReadFile("/proc/" + pid + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		}
	})
}

func TestSSHWorksBehindTheRelay(t *testing.T) {
	d := newDesk(t, "", asksForOutput("ssh"), modeltest.Say("reply"))
	rig.NewRemote(t, d.Home, "open sesame")
	d.startupFile("zsh", "", " --capture")
	screen := d.interactive("zsh")
	enter(screen, `ssh forge 'PS1="far$ " sh -i'`, `passphrase.*:`)
	enter(screen, "open sesame", `far\$`)
	enter(screen, "expr 7000 + 7", `7007\nfar\$`)
	enter(screen, " echo private-$((6*7))", `private-42\nfar\$`)
	enter(screen, "exit", `exit\n>`)
	enter(screen, ", what was that?", `reply(?s:.*)>`)
	wantParts(t, d.lastRequest(), "7007", "!sesame", "!private-")
}

func TestALoginShellLogsOutOnceBehindTheRelay(t *testing.T) {
	d := newDesk(t, "")
	d.startupFile("zsh", "PATH="+filepath.Dir(rig.Bin("efr"))+":$PATH", " --capture")
	d.Write(".zlogout", "echo out >> ~/logouts\n")
	screen := d.interactive("zsh", "-l")
	screen.Type("exit 7\r")
	d.wantExit(screen, 7)
	if got := d.Read("logouts"); got != "out\n" {
		t.Errorf(".zlogout has written %q", got)
	}
}
