package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// TestManyTerminals has fifty terminals, ten to a project, each with a mode, an output and an answer
// of its own. make race runs it against a daemon with the race detector.
func TestManyTerminals(t *testing.T) {
	rig.NeedSandbox(t)
	const terminals = 50
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Config(server.Config("openai-chat") + "[permissions]\nallow_full = true\n")
	var projects []string
	for i := range 5 {
		projects = append(projects, home.Project("p"+strconv.Itoa(i), nil))
	}
	server.Add(modeltest.Reply{Repeat: true, Func: func(request modeltest.Request) modeltest.Reply {
		if name := request.Last(); len(request.Messages) == 1 {
			return modeltest.Shell("echo " + name + " $OWN; mkdir made" + name[4:])
		}
		return modeltest.Say(request.Last())
	}})

	modes := []string{"manual", "cautious", "auto", "full"}
	approved := func(i int) bool { return i%4 >= 2 || i%8 < 4 }
	var group sync.WaitGroup
	for i := range terminals {
		group.Go(func() {
			name, dir := fmt.Sprintf("term%02d", i), projects[i%len(projects)]
			efr := func(args ...string) rig.Result {
				cmd := home.Command(dir, "efr", args...)
				cmd.Env = append(cmd.Env, "EFR_TERMINAL="+name, "OWN=env-of-"+name)
				return home.Run(cmd)
			}
			efr("mode", modes[i%4])
			got := efr("send", "--json", "--approvals", "wait", name)
			others := slices.DeleteFunc(regexp.MustCompile(`term\d\d`).FindAllString(got.Stdout, -1), func(seen string) bool { return seen == name })
			ran := strings.Contains(got.Stdout, name+" env-of-"+name)
			if got.Code != 0 || len(others) > 0 || ran != approved(i) || home.Exists(dir+"/made"+name[4:]) != ran ||
				!strings.Contains(got.Stdout, `"settings":{"mode":"`+modes[i%4]+`"`) {
				t.Errorf("%s in %s, approved %v: %+v", name, modes[i%4], approved(i), got)
			}
		})
	}
	answerAll(t, home, &group, func(question *efrv1.Question) bool {
		i, _ := strconv.Atoi(question.Summary[len(question.Summary)-2:])
		return approved(i)
	})
	home.MustEfr("", "daemon", "stop")
	if log := home.Read(".local/state/efr/efrd.log"); strings.Contains(log, "DATA RACE") {
		t.Error("the race detector found a race")
	}
}

// answerAll answers questions until a group of terminals is done.
func answerAll(t *testing.T, home *rig.Home, group *sync.WaitGroup, yes func(*efrv1.Question) bool) {
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()
	withAPI(t, home, func(conn *connect.Conn) {
		for finished := false; !finished; {
			var questions []*efrv1.Event
			rig.Eventually(t, "a question or the end", func() bool {
				select {
				case <-done:
					finished = true
				default:
					questions = waitingQuestions(t, home)
				}
				return finished || len(questions) > 0
			})
			for _, event := range questions {
				answer := efrv1.Answer_ANSWER_NO
				if yes(event.GetQuestion()) {
					answer = efrv1.Answer_ANSWER_YES
				}
				_, err := efrv1.NewTurnServiceClient(conn).Answer(context.Background(), &efrv1.AnswerRequest{QuestionId: event.GetQuestion().Id, Answer: answer})
				rig.Must(t, err)
			}
		}
	})
}

// holdings is what a daemon and its helpers hold on to.
type holdings struct{ descriptors, goroutines, mounts, processes int }

func holdingsOf(t *testing.T, home *rig.Home) (h holdings) {
	status := daemonStatus(t, home)
	h.goroutines = int(status.Goroutines)
	for family := []int{int(status.Pid)}; len(family) > 0; family = family[1:] {
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", family[0])) // a helper may have just ended
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", family[0]))
		h.descriptors, h.mounts, h.processes = h.descriptors+len(descriptors), h.mounts+strings.Count(string(mounts), "\n"), h.processes+1
		parent := fmt.Sprintf("\nPPid:\t%d\n", family[0])
		family = append(family, processesWith("status", func(text string) bool { return strings.Contains(text, parent) })...)
	}
	return h
}

func TestManyCallsLeaveNothingBehind(t *testing.T) {
	rig.NeedSandbox(t)
	home, server, app := withModel(t, "[permissions]\nmode = 'auto'\n")
	const perTurn = 100
	server.Add(modeltest.Calls(perTurn, "date +%N > stamp"))
	turn := func() { home.MustEfr(app, "send", "--quiet", "go") }
	turn()
	before := holdingsOf(t, home)
	for range inCI(10_000) / perTurn {
		turn()
	}
	const slack = 8 // idle connections come and go
	var after holdings
	defer func() { t.Logf("before %+v, after %+v", before, after) }()
	rig.Eventually(t, "the daemon to hold no more than before", func() bool {
		after = holdingsOf(t, home)
		return after.descriptors <= before.descriptors+slack && after.goroutines <= before.goroutines+slack &&
			after.mounts <= before.mounts && after.processes <= before.processes
	})
	if ran := strings.Count(home.MustEfr(app, "log", "--json"), `"outcome":"ok"`); ran != inCI(10_000)+perTurn {
		t.Errorf("%d calls succeeded", ran)
	}
}

func TestAClientThatStopsReadingHoldsUpNothing(t *testing.T) {
	home, server, app := withModel(t, "")
	for range 30 {
		server.Add(modeltest.Say(strings.Repeat(strings.Repeat("x", 1000)+" ", 300)).And(modeltest.Shell("seq 100000")))
	}
	server.Add(modeltest.Call("write_file", `{"path":"last","content":"x"}`), modeltest.Say("ok"))
	send := home.Command(app, "efr", "send", "--json", "go")
	output, err := send.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, send.Start())
	rig.Eventually(t, "the end of the turn", func() bool { return home.Exists("app/last") && daemonStatus(t, home).RunningTurns == 0 })

	// When it reads again, it has missed no stored event.
	count := home.Command(app, "grep", "-c", `^{"type":"call_finished"`)
	count.Stdin = output
	if got := home.Run(count); got.Stdout != "31\n" {
		t.Errorf("want 31 results, got %+v", got)
	}
	rig.Must(t, send.Wait())
}
