package hooks

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
)

// echoRunner stands for programs whose arguments are their output and their status. Real ones are run by
// the tests of package program, and end to end.
type echoRunner struct{ inputs []string }

func (r *echoRunner) Run(_ context.Context, command []string, input []byte, _ program.Limits) (out program.Output, err error) {
	r.inputs = append(r.inputs, string(input))
	if command[0] == "hang" {
		err = program.ErrTimeout
	}
	out.Stdout = []byte(command[1])
	out.Code, _ = strconv.Atoi(command[len(command)-1])
	return out, err
}

func guardOf(t testing.TB, text string) (Guard, *echoRunner) {
	cfg, err := config.Parse("config.toml", text)
	if err != nil {
		t.Fatal(err)
	}
	runner := &echoRunner{}
	return Guard{cfg, runner}, runner
}

func hookTables(event string, commands ...string) (text string) {
	for _, command := range commands {
		text += "[[hooks]]\nevent = '" + event + "'\ncommand = [" + command + "]\n"
	}
	return text
}

const (
	allows = `'h', '{"decision": "allow"}'`
	denies = `'h', '{"decision": "deny", "reason": "not today"}'`
)

func TestOnlyAClearAllowAllows(t *testing.T) {
	for _, c := range []struct {
		commands []string
		want     rules.Decision
		reason   string
	}{
		{nil, rules.Allow, ""},
		{[]string{allows}, rules.Allow, "says allow"},
		{[]string{allows, denies, allows}, rules.Deny, "the before_call hook h says: not today"},
		{[]string{allows + `, '3'`}, rules.Ask, "exit status 3"},
		{[]string{`'hang', '{"decision": "allow"}'`, allows}, rules.Ask, "timed out"},
		{[]string{`'h', ''`}, rules.Ask, "did not print"},
		{[]string{`'h', '{}'`}, rules.Ask, "did not print"},
		{[]string{`'h', '{"decision": null}'`}, rules.Ask, "did not print"},
		{[]string{`'h', '{"decision": 4}'`}, rules.Ask, "did not print"},
		{[]string{`'h', '{"decision": "sandbox"}'`}, rules.Ask, "did not print"},
		{[]string{`'h', '{"decision": "allow"} {"decision": "deny"}'`}, rules.Ask, "did not print"},
	} {
		g, _ := guardOf(t, hookTables("before_call", c.commands...))
		if got := g.BeforeCall(t.Context(), Input{Tool: "shell"}); got.Decision != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%v: got %+v", c.commands, got)
		}
	}
}

func TestAPermissionHookSeesOnlyWhatItMayLift(t *testing.T) {
	for _, c := range []struct {
		ruling rules.Ruling
		want   rules.Decision
	}{
		{rules.Ruling{Liftable: true}, rules.Allow},
		{rules.Ruling{}, rules.Ask},
		{rules.Ruling{Liftable: true, LocalOnly: true}, rules.Ask},
	} {
		g, runner := guardOf(t, hookTables("permission_request", allows))
		got, asked := g.PermissionRequest(t.Context(), Input{Ruling: c.ruling})
		if got.Decision != c.want || asked != (c.want == rules.Allow) || asked != (len(runner.inputs) == 1) {
			t.Errorf("%+v: got %+v, asked %v", c.ruling, got, asked)
		}
	}
}

func TestGuardrails(t *testing.T) {
	call := Subject{Stage: config.StageTool, Tool: "shell", Input: []byte(`{"n": 1e999, "a": {"b": ["me\u0040example.org"]}}`)}
	for rail, want := range map[string]Outcome{
		`pattern = '^me@'`:                       Block,
		`pattern = '"n"'`:                        Block,
		"pattern = 'me@'\non_fail = 'flag'":      Flag,
		`pattern = 'you@'`:                       Pass,
		"pattern = 'me@'\ntools = ['edit']":      "",
		`command = ['g', '']`:                    Pass,
		`command = [` + allows + `]`:             Pass,
		`command = [` + denies + `]`:             Block,
		`command = ['g', 'me@example.org', '1']`: Block,
		`command = ['g', 'me@example.org']`:      Block,
		`command = ['hang', '']`:                 Block,
	} {
		g, _ := guardOf(t, "[[guardrails]]\nstage = 'input'\npattern = '.'\n[[guardrails]]\nstage = 'tool'\n"+rail)
		var got Verdict
		for _, got = range g.Check(t.Context(), call) {
			if got.Stage != config.StageTool || strings.Contains(got.String(), "me@") {
				t.Errorf("%s: %v", rail, got)
			}
		}
		if got.Outcome != want {
			t.Errorf("%s: outcome %q, want %q", rail, got.Outcome, want)
		}
	}
}

func TestHidingKeysCanBeSwitchedOff(t *testing.T) {
	key := "sk-" + strings.Repeat("q7Zx", 16)
	on, _ := guardOf(t, "")
	if got, verdicts := on.HideKeys(key); got == key || len(verdicts) != 1 || verdicts[0].Outcome != Hide {
		t.Errorf("switched on, it gives %q, %v", got, verdicts)
	}
	off, _ := guardOf(t, "permissions.hide_keys = false")
	if got, _ := off.HideKeys(key); got != key {
		t.Errorf("switched off, it gives %q", got)
	}
}
