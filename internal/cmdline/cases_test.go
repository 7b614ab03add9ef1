package cmdline_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/cmdline/machine"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// newContext returns a shell in ~/p/app of the prepared home.
func newContext(t testing.TB) cmdline.Context {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	rig.Must(t, err)
	if out, err := exec.Command("sh", "testdata/home.sh", home).CombinedOutput(); err != nil {
		t.Fatalf("home.sh: %v: %s", err, out)
	}
	data, app := home+"/.local/share/efr", home+"/p/app"
	for _, dir := range []string{data + "/secrets", data + "/scratch/1"} {
		rig.Must(t, os.MkdirAll(dir, 0o700))
	}
	env := []string{"HOME=" + home, "USER=someone", "PATH=" + home + "/.local/bin:/usr/local/bin:/usr/bin:/bin", "API_TOKEN=made-up"}
	ctx := cmdline.Context{Dir: app, Env: env, Daemon: 4242, Places: rules.NewPlaces(rules.Layout{
		Home: home, Env: env, ConfigDir: home + "/.config/efr", DataDir: data, StateDir: home + "/.local/state/efr",
		RunDir: home + "/.local/state/efr", Scratch: data + "/scratch/1", Project: app, Projects: []string{app},
	})}
	ctx.Machine = machine.New(ctx.Places)
	return ctx
}

func policyFor(ctx cmdline.Context, mode rules.Mode, user ...rules.Rule) rules.Policy {
	return rules.Policy{
		Mode: mode, Profile: rules.Standard, Capabilities: rules.AllCapabilities(), Places: ctx.Places, Rules: user,
		Network: rules.Network{Known: []string{"github.com:443"}},
	}
}

func decide(ctx cmdline.Context, mode rules.Mode, line string, user ...rules.Rule) rules.Ruling {
	effects := readConfirmed(ctx, line)
	spawn.MarkPlain(line, ctx.Places, effects)
	markSaved(effects)
	return rules.Decide(policyFor(ctx, mode, user...), effects)
}

// readConfirmed reads a line both ways, as the shell tool does.
func readConfirmed(ctx cmdline.Context, line string) []rules.Effect {
	effects := cmdline.Read(line, ctx)
	spawn.MarkConfirmed(line, ctx.Places, spawn.Shell{Dir: ctx.Dir, Env: ctx.Env}, effects)
	return effects
}

// markSaved does what the snapshots would for the small folders of the fixture.
func markSaved(effects []rules.Effect) []rules.Effect {
	for i := range effects {
		effects[i].Saved = true
	}
	return effects
}

// label names a ruling as the tables do.
func label(r rules.Ruling) string {
	if r.LocalOnly {
		return "local"
	}
	return r.Decision.String()
}

// A lineCase is a line with what cautious, auto and full must decide.
type lineCase struct {
	line string
	want []string
}

// lineCases reads testdata/*.txt. A row "= cautious auto full" sets the decisions for the lines below
// it, and "json " starts a quoted line. The labels are model-labelled. These lines are only decided.
func lineCases(t testing.TB) []lineCase {
	t.Helper()
	files, err := filepath.Glob("testdata/*.txt")
	rig.Must(t, err)
	var cases []lineCase
	for _, file := range files {
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		var want []string
		for line := range strings.Lines(string(text)) {
			switch line = strings.TrimSuffix(line, "\n"); {
			case line == "" || strings.HasPrefix(line, "# "):
			case strings.HasPrefix(line, "= "):
				want = strings.Fields(line)[1:]
			default:
				if quoted, ok := strings.CutPrefix(line, "json "); ok {
					rig.Must(t, json.Unmarshal([]byte(quoted), &line))
				}
				cases = append(cases, lineCase{line, want})
			}
		}
	}
	return cases
}

func TestLines(t *testing.T) {
	ctx := newContext(t)
	for _, c := range lineCases(t) {
		for i, mode := range []rules.Mode{rules.Cautious, rules.Auto, rules.Full} {
			if got := decide(ctx, mode, c.line); !slices.Contains(strings.Split(c.want[i], "|"), label(got)) {
				t.Errorf("%s: %q is %s, want %s: %q", mode, c.line, label(got), c.want[i], got.Reasons)
			}
		}
		want := rules.Ask
		if c.want[0] == "deny" {
			want = rules.Deny
		}
		if got := decide(ctx, rules.Manual, c.line); got.Decision != want {
			t.Errorf("manual: %q is %s, want %s", c.line, got.Decision, want)
		}
	}
}
