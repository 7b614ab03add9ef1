package shell

import (
	"slices"
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

func TestWhatAConfinedCallSetStaysInside(t *testing.T) {
	session := NewManager(Options{}).Preview("", "/")
	terminal := []string{"PATH=/usr/bin"}
	state := func(sandboxed bool) State { return session.State(Start{Dir: "/", Env: terminal, Sandboxed: sandboxed}) }
	change := func(placement rules.Placement, pair, function string) {
		before := state(placement != rules.AsUser)
		after := State{Dir: "/new", Env: append(slices.Clone(before.Env), pair), Functions: map[string]string{function: "true"}}
		session.remember(before, after, placement)
	}
	change(rules.AsUser, "BOTH=1", "mine")
	change(rules.AsUser, "DEPLOY_TOKEN=secret", "mine")
	change(rules.InSandbox, "PATH=/evil", "git")
	change(rules.Landlocked, "HELD=1", "git")

	inside, outside := state(true), state(false)
	if !slices.Contains(inside.Env, "PATH=/evil") || !slices.Contains(inside.Env, "BOTH=1") || slices.Contains(inside.Env, "DEPLOY_TOKEN=secret") {
		t.Errorf("inside: %+v", inside)
	}
	if !slices.Contains(outside.Env, "PATH=/usr/bin") || slices.Contains(outside.Env, "HELD=1") || outside.Functions["git"] != "" || outside.Functions["mine"] == "" || session.Dir() != "/new" {
		t.Errorf("outside: %+v", outside)
	}
}
