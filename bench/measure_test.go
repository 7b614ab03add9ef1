package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
)

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func medianMs(times []time.Duration) float64 { return median(times).Seconds() * 1000 }

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func medianTime(runs int, work func()) time.Duration {
	took, _ := medianTimes(runs, work, func() {})
	return took
}

// medianTimes runs two things in turn, so that a busy moment slows both alike.
func medianTimes(runs int, first, second func()) (time.Duration, time.Duration) {
	var firsts, seconds []time.Duration
	for range runs {
		firsts, seconds = append(firsts, timed(first)), append(seconds, timed(second))
	}
	return median(firsts), median(seconds)
}

// contender is a command that is timed as a whole process.
type contender struct {
	name string
	home *rig.Home
	dir  string
	argv []string
}

func process(name string, home *rig.Home, dir string, argv ...string) contender {
	return contender{name, home, dir, argv}
}

func efrIn(name string, home *rig.Home, dir string, args ...string) contender {
	return process(name, home, dir, append([]string{"efr"}, args...)...)
}

func (c contender) run(b *testing.B) time.Duration {
	cmd := c.home.Command(c.dir, c.argv[0], c.argv[1:]...)
	return timed(func() {
		if got := c.home.Run(cmd); got.Code != 0 {
			b.Fatalf("%s: exit code %d\n%s%s", c.name, got.Code, got.Stdout, got.Stderr)
		}
	})
}

// A median gets its samples even when the slowest contender uses up the benchmark's time. A contender
// runs several times in a row, so that few of its runs share the machine with another's clean-up.
const rounds, runsInARow = 12, 5

// race runs the contenders in turn, so that the machine's load falls on all alike. It reports each
// one's median, and the first one's as a share of each other's.
func race(b *testing.B, contenders ...contender) {
	b.Helper()
	for _, c := range contenders {
		c.run(b) // starts the daemon and fills the caches
	}
	times := make([][]time.Duration, len(contenders))
	for b.Loop() {
		for range rounds {
			for i, c := range contenders {
				for range runsInARow {
					times[i] = append(times[i], c.run(b))
				}
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		b.ReportMetric(medianMs(times[i]), c.name+"-ms")
		if i > 0 {
			b.ReportMetric(medianMs(times[0])/medianMs(times[i]), contenders[0].name+"/"+c.name)
		}
	}
}

// statusFile is the daemon's /proc/PID/status.
func statusFile(b *testing.B, home *rig.Home) string {
	var status struct{ PID int }
	rig.Must(b, json.Unmarshal([]byte(home.MustEfr("", "status", "--json")), &status))
	return fmt.Sprintf("/proc/%d/status", status.PID)
}

func statusField(b *testing.B, file, name string) float64 {
	text, err := os.ReadFile(file)
	rig.Must(b, err)
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	value, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	rig.Must(b, err)
	return value
}
