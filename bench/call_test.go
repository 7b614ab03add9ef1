package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// BenchmarkCall times the calls of a running auto turn, from one result to the next, against a bare
// bubblewrap that runs zsh. The line is ":", since calls of `true` would run at the same time.
func BenchmarkCall(b *testing.B) {
	const calls = 100
	rig.NeedSandbox(b)
	home, server := rig.NewHome(b), modeltest.Start(b)
	home.Config(server.Config("openai-chat"))
	server.Add(modeltest.Calls(calls, ":"))
	app := home.Project("app", nil)

	var ours, bare []time.Duration
	for b.Loop() {
		for range rounds {
			// The events are read afterwards, so that the client's work is not the daemon's time.
			home.MustEfr(app, "new", "--mode", "auto", "--quiet", "go")
			ours = append(ours, betweenResults(b, home.MustEfr(app, "resume", "--json"))...)
			for range calls {
				bwrap := home.Command(app, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "zsh", "-fc", "true")
				bare = append(bare, timed(func() { rig.Must(b, bwrap.Run()) }))
			}
		}
	}
	b.ReportMetric(medianMs(ours), "ms")
	b.ReportMetric(medianMs(bare), "bwrap-ms")
	b.ReportMetric(medianMs(ours)/medianMs(bare), "x-bwrap")
}

// BenchmarkEnvFile times efr run in projects whose .env has so many entries, of which half are secrets.
func BenchmarkEnvFile(b *testing.B) {
	rig.NeedSandbox(b)
	withEntries := func(entries int) contender {
		home := rig.NewHome(b)
		app := home.Project("app", nil)
		var text strings.Builder
		for i := range entries / 2 {
			fmt.Fprintf(&text, "S%d_TOKEN=made-up-token-%d\nOPTION_%d=value-%d\n", i, i, i, i)
		}
		home.Write("app/.env", text.String())
		return efrIn(fmt.Sprint(entries), home, app, "run", "--mode", "auto", "--", "true")
	}
	race(b, withEntries(0), withEntries(40), withEntries(400), withEntries(4000))
}

// betweenResults returns the times from each result of a turn to the next.
func betweenResults(b *testing.B, events string) (times []time.Duration) {
	var last time.Time
	for line := range strings.Lines(events) {
		var event struct {
			Type, Outcome string
			Time          time.Time
		}
		rig.Must(b, json.Unmarshal([]byte(line), &event))
		if event.Type == "call_finished" && event.Outcome != "ok" {
			b.Fatal(line)
		} else if event.Type == "call_finished" {
			if !last.IsZero() {
				times = append(times, event.Time.Sub(last))
			}
			last = event.Time
		}
	}
	return times
}

// BenchmarkHugeOutput measures efrd's peak memory before and after calls that print 1 GB each.
func BenchmarkHugeOutput(b *testing.B) {
	rig.NeedSandbox(b)
	home, server := rig.NewHome(b), modeltest.Start(b)
	home.Config(server.Config("openai-chat"))
	app := home.Project("app", nil)
	peakAfter := func(lines ...string) float64 {
		for _, line := range lines {
			server.Add(modeltest.Shell(line))
		}
		server.Add(modeltest.Say("ok"))
		home.MustEfr(app, "send", "--mode", "auto", "go")
		return statusField(b, statusFile(b, home), "VmHWM") / 1024
	}
	for b.Loop() {
		b.ReportMetric(peakAfter("seq 100000"), "MiB-before")
		b.ReportMetric(peakAfter("yes $(seq -s, 30) | head -c 1000000000", "head -c 1000000000 /dev/zero"), "MiB-after")
	}
}
