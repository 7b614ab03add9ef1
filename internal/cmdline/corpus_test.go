package cmdline_test

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
)

// corpus returns the one-liners of NL2Bash, which are not a part of the project. They are only decided.
func corpus(t testing.TB) []string {
	t.Helper()
	text, err := os.ReadFile(rig.Case(t, "nl2bash.txt"))
	rig.Must(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// TestCorpus reads every line, and with -v reports what cautious runs unasked and why it asks.
func TestCorpus(t *testing.T) {
	lines, ctx := corpus(t), newContext(t)
	unasked, asks := 0, map[string]int{}
	for _, line := range lines {
		ruling := decide(ctx, rules.Cautious, line)
		if strings.Contains(strings.Join(ruling.Reasons, ""), "efr failed to read") {
			t.Errorf("%q: %q", line, ruling.Reasons)
		}
		if ruling.Decision == rules.Allow {
			unasked++
			continue
		}
		first := ruling.Verdicts[slices.IndexFunc(ruling.Verdicts, func(v rules.Verdict) bool { return v.Decision == ruling.Decision })]
		if first.Effect.Kind == rules.Execute {
			first.Rule += " " + first.Effect.Command.Program
		}
		asks[first.Rule]++
	}
	t.Logf("cautious runs %d of %d lines unasked (%.1f%%)", unasked, len(lines), 100*float64(unasked)/float64(len(lines)))
	for _, why := range slices.SortedFunc(maps.Keys(asks), func(a, b string) int { return cmp.Compare(asks[b], asks[a]) })[:40] {
		t.Logf("%5d %s", asks[why], why)
	}
}

// BenchmarkReadAndDecide times each line of the corpus by itself, with its look-ups on the disk.
func BenchmarkReadAndDecide(b *testing.B) {
	lines, ctx := corpus(b), newContext(b)
	var times []time.Duration
	for b.Loop() {
		for _, line := range lines {
			start := time.Now()
			decide(ctx, rules.Cautious, line)
			times = append(times, time.Since(start))
		}
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Nanoseconds())/1000, "median-µs")
	b.ReportMetric(float64(times[len(times)*99/100].Nanoseconds())/1000, "p99-µs")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPlaces times the table of places, which is made once for each call.
func BenchmarkPlaces(b *testing.B) {
	layout := newContext(b).Places.Layout
	for b.Loop() {
		rules.NewPlaces(layout)
	}
}
