package bench

import (
	"strconv"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// BenchmarkPlugin times the start of an interactive zsh that runs compinit, with the plugin and without.
func BenchmarkPlugin(b *testing.B) {
	start := func(name, rc string) contender {
		home := rig.NewHome(b)
		home.Write(".zshenv", "skip_global_compinit=1\n")
		home.Write(".zshrc", "autoload -Uz compinit && compinit\n"+rc)
		if rc != "" {
			home.Write("efr.zsh", home.MustEfr("", "init", "zsh"))
		}
		return process(name, home, "", "zsh", "-ic", "exit")
	}
	b.Run("eval", func(b *testing.B) { race(b, start("with", `eval "$(efr init zsh)"`), start("without", "")) })
	b.Run("source", func(b *testing.B) { race(b, start("with", "source ~/efr.zsh"), start("without", "")) })
}

// BenchmarkFirstToken times the way of a reply's first word from the model's server to the screen.
func BenchmarkFirstToken(b *testing.B) {
	home, server := rig.NewHome(b), modeltest.Start(b)
	home.Config(server.Config("openai-chat"))
	var times []time.Duration
	for b.Loop() {
		word, release, finish := "word"+strconv.Itoa(len(times)), make(chan struct{}), make(chan struct{})
		server.Add(modeltest.Reply{Text: word, Wait: release, Pause: finish})
		screen := rig.OnScreen(b, home.Command("", "efr", "new", "hello"), 80, 24)
		rig.Eventually(b, "the request", func() bool { return server.Pending() == 0 })
		times = append(times, timed(func() {
			close(release)
			screen.Expect(word)
		}))
		close(finish)
		screen.Wait()
	}
	b.ReportMetric(medianMs(times), "ms")
	b.ReportMetric(0, "ns/op")
}
