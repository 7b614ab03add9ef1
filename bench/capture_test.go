package bench

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/efr-dev/efr/e2e/rig"
)

// rawTerminal is a terminal that only reads, so that it costs the contenders nothing.
type rawTerminal struct {
	b      *testing.B
	name   string
	pty    *os.File
	buffer []byte
}

// startTerminal starts a zsh that has a start-up file, behind a command if there is one.
func startTerminal(b *testing.B, name, rc string, argv ...string) rawTerminal {
	home := rig.NewHome(b)
	home.Write(".zshenv", "skip_global_compinit=1\n")
	home.Write(".zshrc", "PROMPT='ready>'\n"+rc)
	home.Write(".tmux.conf", "set -g status off\nset -g exit-unattached on\n")
	var log strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&log, "\x1b[32mok\x1b[0m   example.org/project/package%06d    0.012s  coverage: 81.5%% of statements\n", i)
	}
	home.Write("log", log.String())
	cmd := home.Command("", argv[0], argv[1:]...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	rig.Must(b, err)
	b.Cleanup(func() {
		_ = file.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t := rawTerminal{b, name, file, make([]byte, 64<<10)}
	t.roundTrip("", "ready>")
	return t
}

// roundTrip types keys, and times how long it takes until a text is shown.
func (t rawTerminal) roundTrip(keys, shown string) time.Duration {
	return timed(func() {
		_, err := t.pty.WriteString(keys)
		rig.Must(t.b, err)
		for kept := 0; ; {
			n, err := t.pty.Read(t.buffer[kept:])
			rig.Must(t.b, err)
			read := t.buffer[:kept+n]
			if bytes.Contains(read, []byte(shown)) {
				return
			}
			kept = copy(t.buffer, read[max(0, len(read)-len(shown)):])
		}
	})
}

// BenchmarkRelay times the capture's relay beside tmux, beside script as the plainest relay in C, and beside
// a shell with none.
func BenchmarkRelay(b *testing.B) {
	rig.NeedProgram(b, "tmux")
	compare := func(b *testing.B, prepare func(rawTerminal), runs int, unit time.Duration, work func(t rawTerminal, run int) time.Duration) {
		terminals := []rawTerminal{
			startTerminal(b, "relay", `eval "$(efr init zsh --capture)"`, "zsh"),
			startTerminal(b, "tmux", "", "tmux", "-S", "tmux.sock", "new", "zsh"),
			startTerminal(b, "script", "", "script", "-qc", "zsh", "/dev/null"),
			startTerminal(b, "bare", "", "zsh"),
		}
		times := map[string][]time.Duration{}
		for _, t := range terminals {
			prepare(t)
		}
		for b.Loop() {
			for _, t := range terminals {
				for range runs {
					times[t.name] = append(times[t.name], work(t, len(times[t.name])))
				}
			}
		}
		b.ReportMetric(0, "ns/op")
		for name, all := range times {
			b.ReportMetric(float64(median(all))/float64(unit), name+"-"+unit.String()[1:])
		}
		b.ReportMetric(medianMs(times["relay"])/medianMs(times["tmux"]), "relay/tmux")
	}
	// The kernel echoes the key, so no program's time counts.
	b.Run("key", func(b *testing.B) {
		wait := func(t rawTerminal) { t.roundTrip("stty -icanon; echo $((6*7))waits; cat >/dev/null\r", "42waits") }
		compare(b, wait, 200, time.Microsecond, func(t rawTerminal, _ int) time.Duration { return t.roundTrip("z", "z") })
	})
	b.Run("output", func(b *testing.B) {
		compare(b, func(rawTerminal) {}, 3, time.Millisecond, func(t rawTerminal, run int) time.Duration {
			return t.roundTrip(fmt.Sprintf("cat log; echo $((6*7))done%d\r", run), fmt.Sprintf("42done%d", run))
		})
	})
}
