package bench

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

// BenchmarkRunBesidePeers times `true` through each gate.
// srt also needs socat and ripgrep.
func BenchmarkRunBesidePeers(b *testing.B) {
	b.Run("empty home", func(b *testing.B) { runBesidePeers(b, 0) })
	b.Run("million files", func(b *testing.B) { runBesidePeers(b, 1000) })
}

// runBesidePeers first fills the home with folders of a thousand files each, among them hidden ones and a cache.
func runBesidePeers(b *testing.B, folders int) {
	rig.NeedSandbox(b)
	for _, program := range []string{"npm", "socat", "rg"} {
		rig.NeedProgram(b, program)
	}
	home := rig.NewHome(b)
	app := home.Project("app", nil)
	parents := []string{"Documents", ".config", ".cache/pip", ".local/share", "src"}
	for i := range folders {
		dir := home.Path(parents[i%len(parents)], strconv.Itoa(i))
		rig.Must(b, os.MkdirAll(dir, 0o755))
		for file := range 1000 {
			rig.Must(b, os.WriteFile(filepath.Join(dir, strconv.Itoa(file)), nil, 0o644))
		}
	}
	home.Sh("", "npm install --silent --no-audit --prefix peers @openai/codex @anthropic-ai/sandbox-runtime")
	native, err := filepath.Glob(home.Path("peers/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"))
	if err != nil || len(native) == 0 {
		b.Fatal(errors.Join(err, errors.New("the codex package has no native binary")))
	}
	home.Write(".srt-settings.json", `{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`)
	race(b,
		process("efr", home, app, "efr", "run", "--mode", "auto", "--", "true"),
		process("bwrap", home, app, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "zsh", "-fc", "true"),
		process("codex", home, app, native[0], "sandbox", "-P", ":workspace", "--", "true"),
		process("srt", home, app, home.Path("peers/node_modules/.bin/srt"), "true"),
	)
}

// BenchmarkMode times the smallest command that asks the daemon, against a Go program that does nothing.
func BenchmarkMode(b *testing.B) {
	home := rig.NewHome(b)
	home.Write("empty.go", "package main\n\nfunc main() {}\n")
	home.Sh("", "go build empty.go")
	race(b, efrIn("efr", home, "", "mode"), process("empty", home, "", home.Path("empty")))
}

// BenchmarkWarmGoBuild builds a server after a change to its source, from the user's warm cache.
func BenchmarkWarmGoBuild(b *testing.B) { onEachKernel(b, warmGoBuild) }

// onEachKernel runs a benchmark as this kernel is, and as on Linux 6.1, where the supervisor makes each connection.
func onEachKernel(b *testing.B, run func(*testing.B, *rig.Home)) {
	b.Run("landlock", func(b *testing.B) { run(b, rig.NewHome(b)) })
	b.Run("supervisor", func(b *testing.B) {
		home := rig.NewHome(b)
		home.Env = append(home.Env, "EFR_LANDLOCK_ABI=2")
		run(b, home)
	})
}

func warmGoBuild(b *testing.B, home *rig.Home) {
	rig.NeedSandbox(b)
	goTool, err := exec.LookPath("go")
	rig.Need(b, err)
	app := home.Project("app", map[string]string{
		"go.mod":     "module app\n\ngo 1.21\n",
		".gitignore": "/app\n",
		"main.go":    "package main\n\nimport \"net/http\"\n\nfunc main() { panic(http.ListenAndServe(address, nil)) }\n",
		"build.sh":   `printf 'package main\nconst address = "%s"\n' "$(date +%N)" > address.go && ` + goTool + " build -buildvcs=false",
	})
	home.Sh(app, "sh build.sh")
	race(b,
		process("auto", home, app, "efr", "run", "--mode", "auto", "--", "sh build.sh"),
		process("outside", home, app, "zsh", "-fc", "sh build.sh"),
	)
}
