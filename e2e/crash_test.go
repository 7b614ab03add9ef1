package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func killDaemon(t testing.TB, pid int) {
	t.Helper()
	rig.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	rig.Eventually(t, "the daemon's end", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || (strings.Contains(string(stat), ") Z ") && len(threads) <= 1)
	})
}

// inCI is the full size of a long test; elsewhere a tenth of it keeps make test quick.
func inCI(size int) int {
	if rig.InCI() {
		return size
	}
	return size / 10
}

// crashes is a project whose daemon is killed again and again.
type crashes struct {
	t    *testing.T
	home *rig.Home
	app  string
	rng  *rand.Rand
	// marker is in the command line of a process that each call leaves running.
	marker string
	// seen is the last seq that has been checked.
	seen uint64
}

const crashFiles = 40

// rewrite gives every file a new text, and notes in a ledger that undo does not cover that it ran.
const rewrite = `echo "$1" >> "$HOME/ledger/runs"
sleep "$2" &
for f in data/*; do echo "$1" > "$f"; done
`

func TestKillAtRandomMoments(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Config(server.Config("openai-chat") + "[permissions]\nmode = 'auto'\n[sandbox]\nwrite_roots = ['~/ledger']\n")
	home.Write("ledger/runs", "")
	files := map[string]string{"rewrite.sh": rewrite}
	for i := range crashFiles {
		files["data/"+strconv.Itoa(i)] = "start\n"
	}
	c := &crashes{t: t, home: home, app: home.Project("app", files), rng: rand.New(rand.NewPCG(1, 2)), marker: fmt.Sprintf("600.%d", os.Getpid())}
	server.Add(modeltest.Reply{Repeat: true, Func: func(request modeltest.Request) modeltest.Reply {
		if last := request.Messages[len(request.Messages)-1]; last.Role == "user" {
			name := last.Text[strings.LastIndexByte(last.Text, '\n')+1:]
			return modeltest.Shell(c.line(name + "-a")).And(modeltest.Shell(c.line(name + "-b")))
		}
		return modeltest.Say("done")
	}})

	// Each kind of work is timed once, so that the kills fall all over it on a machine of any speed.
	turnTakes := timed(func() { home.MustEfr(c.app, "send", "timing") })
	undoTakes := timed(func() { home.MustEfr(c.app, "undo", "--yes") })
	cutShort := 0
	for round := range inCI(200) {
		name := "round" + strconv.Itoa(round)
		if (round%3 == 2 && c.killUndo(name, undoTakes)) || (round%3 != 2 && c.killTurn(name, turnTakes)) {
			cutShort++
		}
		rig.Eventually(t, "the end of every sandboxed process", func() bool {
			return len(processesWith("cmdline", func(text string) bool { return text == "sleep\x00"+c.marker+"\x00" })) == 0
		})
	}
	t.Logf("%d kills cut work short", cutShort)
	runs := strings.Fields(home.Read("ledger/runs"))
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(runs)))); distinct != len(runs) || cutShort == 0 {
		t.Errorf("%d calls ran %d times, and %d kills cut work short", distinct, len(runs), cutShort)
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func (c *crashes) line(text string) string { return "sh rewrite.sh " + text + " " + c.marker }

// killDuring runs efr, kills the daemon at some moment of that, and has the next efr start another.
func (c *crashes) killDuring(takes time.Duration, args ...string) rig.Result {
	pid := int(daemonStatus(c.t, c.home).Pid)
	result := make(chan rig.Result)
	go func() { result <- c.home.Run(c.home.Command(c.app, "efr", args...)) }()
	time.Sleep(time.Duration(c.rng.Float64() * float64(takes)))
	killDaemon(c.t, pid)
	got := <-result
	c.home.MustEfr(c.app, "status")
	return got
}

// killTurn checks that the log has each event that the client saw, and that undo takes the turn back
// however far it came.
func (c *crashes) killTurn(name string, takes time.Duration) (cutShort bool) {
	own := "by the user in " + name + "\n"
	for i := range crashFiles {
		c.home.Write("app/data/"+strconv.Itoa(i), own)
	}
	got := c.killDuring(takes, "send", "--json", name)
	stored := storedEvents(c.t, c.home, daemonConversation(c.t, c.home), c.seen)
	for line := range strings.Lines(got.Stdout) {
		var shown struct {
			Seq    uint64
			TurnID string `json:"turn_id"`
		}
		rig.Must(c.t, json.Unmarshal([]byte(line), &shown))
		if shown.Seq != 0 && !slices.ContainsFunc(stored, func(e *efrv1.Event) bool { return e.Seq == shown.Seq && e.TurnId == shown.TurnID }) {
			c.t.Errorf("%s: the log has lost %s", name, line)
		}
	}
	open := 0
	for _, event := range stored {
		c.seen = event.Seq
		if event.GetTurnStarted() != nil {
			open++
		} else if event.GetTurnEnded() != nil {
			open--
		}
	}
	if open != 0 {
		c.t.Errorf("%s: %d turns have no end", name, open)
	}
	c.undoTo(name, own)
	return got.Code != 0
}

func (c *crashes) killUndo(name string, takes time.Duration) (cutShort bool) {
	before := c.home.Read("app/data/0")
	c.home.MustEfr(c.app, "run", "--", c.line(name))
	got := c.killDuring(takes, "undo", "--yes")
	c.undoTo(name, before)
	return got.Code != 0
}

// undoTo runs efr undo once if any file differs, and then wants them all back.
func (c *crashes) undoTo(name, text string) {
	c.t.Helper()
	back := func() bool {
		entries, err := os.ReadDir(c.home.Path("app/data"))
		return err == nil && len(entries) == crashFiles &&
			!slices.ContainsFunc(entries, func(e os.DirEntry) bool { return c.home.Read("app/data/"+e.Name()) != text })
	}
	if back() {
		return
	}
	if got := c.home.Efr(c.app, "undo", "--yes"); !back() {
		c.t.Fatalf("%s: efr undo did not bring every file back: %+v\n%s", name, got, c.home.Sh(c.app, "ls -A data | wc -l; cat data/* | sort | uniq -c; efr undo --list | head"))
	}
}

func daemonConversation(t testing.TB, home *rig.Home) string {
	t.Helper()
	var status struct{ Conversation string }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr("", "status", "--json")), &status))
	return status.Conversation
}
