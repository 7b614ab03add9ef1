package bench

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
)

// contender is a command that is timed as a whole process.
type contender struct {
	name string
	argv []string
}

// race runs the contenders in turn, so that the machine's load falls on all alike. It reports each
// one's median, and the first one's as a share of each other's.
func race(b *testing.B, home *rig.Home, dir string, contenders ...contender) {
	b.Helper()
	run := func(c contender) time.Duration {
		cmd := home.Command(dir, c.argv[0], c.argv[1:]...)
		start := time.Now()
		if got := home.Run(cmd); got.Code != 0 {
			b.Fatalf("%s: exit code %d\n%s%s", c.name, got.Code, got.Stdout, got.Stderr)
		}
		return time.Since(start)
	}
	for _, c := range contenders {
		run(c) // starts the daemon and fills the caches
	}
	times := make([][]time.Duration, len(contenders))
	for b.Loop() {
		for i, c := range contenders {
			for range runsInTurn {
				times[i] = append(times[i], run(c))
			}
		}
	}
	middle := func(i int) float64 {
		slices.Sort(times[i])
		return times[i][len(times[i])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		if b.ReportMetric(middle(i), c.name+"-ms"); i > 0 {
			b.ReportMetric(middle(0)/middle(i), contenders[0].name+"/"+c.name)
		}
	}
}

// runsInTurn gives a median its samples even when the slowest contender uses up the benchmark's time.
const runsInTurn = 15

// BenchmarkRunBesidePeers times `true` through each gate. srt also needs socat and ripgrep.
func BenchmarkRunBesidePeers(b *testing.B) {
	rig.NeedSandbox(b)
	for _, program := range []string{"npm", "socat", "rg"} {
		rig.NeedProgram(b, program)
	}
	home := rig.NewHome(b)
	app := home.Project("app", nil)
	home.Sh("", "npm install --silent --no-audit --prefix peers @openai/codex @anthropic-ai/sandbox-runtime")
	native, err := filepath.Glob(home.Path("peers/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"))
	if err != nil || len(native) == 0 {
		b.Fatal(errors.Join(err, errors.New("the codex package has no native binary")))
	}
	home.Write(".srt-settings.json", `{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`)
	race(b, home, app,
		contender{"efr", []string{"efr", "run", "--mode", "auto", "--", "true"}},
		contender{"bwrap", []string{"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "zsh", "-fc", "true"}},
		contender{"codex", []string{native[0], "sandbox", "-P", ":workspace", "--", "true"}},
		contender{"srt", []string{home.Path("peers/node_modules/.bin/srt"), "true"}},
	)
}

// BenchmarkWarmGoBuild builds a server after a change to its source, from the user's warm cache.
func BenchmarkWarmGoBuild(b *testing.B) {
	rig.NeedSandbox(b)
	goTool, err := exec.LookPath("go")
	rig.Need(b, err)
	home := rig.NewHome(b)
	app := home.Project("app", map[string]string{
		"go.mod":     "module app\n\ngo 1.21\n",
		".gitignore": "/app\n",
		"main.go":    "package main\n\nimport \"net/http\"\n\nfunc main() { panic(http.ListenAndServe(address, nil)) }\n",
		"build.sh":   `printf 'package main\nconst address = "%s"\n' "$(date +%N)" > address.go && ` + goTool + " build -buildvcs=false",
	})
	home.Sh(app, "sh build.sh")
	race(b, home, app,
		contender{"auto", []string{"efr", "run", "--mode", "auto", "--", "sh build.sh"}},
		contender{"outside", []string{"zsh", "-fc", "sh build.sh"}},
	)
}
