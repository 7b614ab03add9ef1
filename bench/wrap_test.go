package bench

import (
	"fmt"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

// BenchmarkWrap times efr wrap around a script that is called codex: with nothing to do, with ten commands under the stand-in for
// bubblewrap, with 2,000 files of plugins, and with 5,000 sessions of other projects.
func BenchmarkWrap(b *testing.B) {
	rig.NeedSandbox(b)
	wrap := func(name string, plugins, sessions, commands int) contender {
		home := rig.NewHome(b)
		for i := range plugins {
			home.Write(fmt.Sprintf(".codex/plugins/%d/%d.md", i/20, i), "a skill")
		}
		for i := range sessions {
			home.Write(fmt.Sprintf(".codex/sessions/%d/rollout-%d.jsonl", i/20, i), `{"cwd":"/elsewhere"}`)
		}
		home.Write("tools/codex", fmt.Sprintf("#!/bin/sh -e\nfor i in $(seq %d); do bwrap --ro-bind / / -- /bin/true; done\n", commands))
		return efrIn(name, home, home.Project("app", nil), "wrap", "--", home.Path("tools/codex"))
	}
	race(b, wrap("empty", 0, 0, 0), wrap("ten-commands", 0, 0, 10), wrap("plugins", 2000, 0, 0), wrap("others-sessions", 0, 5000, 0))
}
