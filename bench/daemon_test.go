package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
	"github.com/efr-dev/efr/internal/store"
)

// BenchmarkLargeLog times efr status and a new turn with 100,000 events stored, against a new store.
func BenchmarkLargeLog(b *testing.B) {
	server := modeltest.Start(b)
	server.Add(modeltest.Say("ok").Forever())
	empty, large := rig.NewHome(b), rig.NewHome(b)
	fillLog(b, large, 100_000)
	for name, args := range map[string][]string{"status": {"status"}, "turn": {"new", "hello"}} {
		b.Run(name, func(b *testing.B) {
			for _, home := range []*rig.Home{empty, large} {
				home.Config(server.Config("openai-chat"))
			}
			race(b, efrIn("large", large, "", args...), efrIn("new", empty, "", args...))
		})
	}
}

// fillLog stores conversations of a hundred events each.
func fillLog(b *testing.B, home *rig.Home, count int) {
	rig.Must(b, os.MkdirAll(home.Path(".local/share/efr"), 0o700))
	log, err := store.Open(home.Path(".local/share/efr/efr.db"))
	rig.Must(b, err)
	for range count / 100 {
		events := []*efrv1.Event{{Kind: &efrv1.Event_TurnStarted{TurnStarted: &efrv1.TurnStarted{Prompt: "a prompt"}}}}
		for range 98 {
			events = append(events, &efrv1.Event{Kind: &efrv1.Event_CallFinished{CallFinished: &efrv1.CallFinished{Result: strings.Repeat("output ", 50)}}})
		}
		events = append(events, &efrv1.Event{Kind: &efrv1.Event_TurnEnded{TurnEnded: &efrv1.TurnEnded{}}})
		conversation, turn, number := store.NewID(), store.NewID(), log.NextTurn()
		for _, event := range events {
			event.Conversation, event.TurnId, event.Turn = conversation, turn, number
		}
		rig.Must(b, log.Append(events...))
	}
	rig.Must(b, log.Close())
}

// BenchmarkIdle measures efrd at rest after a sandboxed turn: its memory, and how often its threads
// are woken in ten seconds.
func BenchmarkIdle(b *testing.B) {
	home, app := callingHome(b, 1)
	for b.Loop() {
		home.MustEfr(app, "send", "--quiet", "go")
		status := statusFile(b, home)
		time.Sleep(5 * time.Second)
		before := wakeUps(b, status)
		time.Sleep(10 * time.Second)
		b.ReportMetric(wakeUps(b, status)-before, "wake-ups/10s")
		b.ReportMetric(statusField(b, status, "VmRSS")/1024, "MiB")
	}
}

// BenchmarkManyCalls measures efrd's own memory after 1,000 calls and after 10,000 more.
func BenchmarkManyCalls(b *testing.B) {
	home, app := callingHome(b, 100)
	after := func(turns int) float64 {
		for range turns {
			home.MustEfr(app, "send", "--quiet", "go")
		}
		time.Sleep(3 * time.Second)
		return statusField(b, statusFile(b, home), "RssAnon") / 1024
	}
	for b.Loop() {
		b.ReportMetric(after(10), "MiB-before")
		b.ReportMetric(after(100), "MiB-after")
	}
}

func callingHome(b *testing.B, callsPerTurn int) (home *rig.Home, app string) {
	rig.NeedSandbox(b)
	home, server := rig.NewHome(b), modeltest.Start(b)
	home.Config(server.Config("openai-chat") + "[permissions]\nmode = 'auto'\n")
	server.Add(modeltest.Calls(callsPerTurn, "date +%N > stamp"))
	return home, home.Project("app", nil)
}

func wakeUps(b *testing.B, status string) (count float64) {
	threads, err := filepath.Glob(filepath.Dir(status) + "/task/*/status")
	rig.Must(b, err)
	for _, thread := range threads {
		count += statusField(b, thread, "voluntary_ctxt_switches")
	}
	return count
}
