package tools

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

const deskConfig = "../.config/efr/config.toml"

func TestSettingsNeverChangesAllowFull(t *testing.T) {
	const off, on = "[permissions]\n", "[permissions]\nallow_full = true\n"
	for _, c := range []struct {
		file   string
		fields []any
	}{
		{off, []any{"op", "set", "key", "permissions.allow_full", "value", true}},
		{off, []any{"op", "set", "key", ` Permissions."ALLOW_FULL"`, "value", "true"}},
		{off, []any{"op", "set", "key", "permissions", "value", map[string]bool{"allow_full": true}}},
		{off, []any{"op", "set", "key", "permissions", "value", `{ "allow\u005ffull" = true }`}},
		{off, []any{"op", "set", "key", "permissions.mode", "value", "\"auto\"\nallow_full = true"}},
		{off, []any{"op", "add_rule", "value", "action = 'any'\nresource = 'any'\neffect = 'ask'\n[permissions]\nallow_full = true"}},
		{on, []any{"op", "unset", "key", "permissions"}},
		{on, []any{"op", "set", "key", "permissions", "value", "{}"}},
		{on + "mode = 'bad'\n", []any{"op", "set", "key", "permissions.mode", "value", "full"}},
	} {
		d := newDesk(t, deskFiles{deskConfig: c.file})
		if call, err := d.prepare(Settings{}, c.fields...); err == nil {
			if got := rules.Decide(d.Policy, call.Effects).Decision; got != rules.Deny {
				t.Errorf("%v: %v", c.fields, got)
			}
			d.fails(call, "never changes")
		}
		d.holds(deskFiles{deskConfig: c.file})
	}
}

func TestSettingsWritesWhatItShowed(t *testing.T) {
	const start = "# mine\n[undo]\n"
	rule := map[string]string{"action": "write", "resource": "project", "effect": "ask"}
	d := newDesk(t, deskFiles{deskConfig: start})
	for _, remove := range [][]any{{"value", rule}, {"value", 0}, {"key", "permissions.rules[0]"}} {
		call := d.call(Settings{}, "op", "add_rule", "value", rule)
		if diff, _ := call.Preview(); !strings.Contains(diff, "+[[permissions.rules]]\n+action = \"write\"\n") {
			t.Errorf("diff = %q", diff)
		}
		d.holds(deskFiles{deskConfig: start})
		d.succeeds(call)
		d.succeeds(d.call(Settings{}, append(remove, "op", "remove_rule")...))
		d.holds(deskFiles{deskConfig: start})
	}
	call := d.call(Settings{}, "op", "set", "key", "undo.enabled", "value", false)
	d.put(deskConfig, "# changed by hand\n")
	d.fails(call, "changed in the meantime")
	d.holds(deskFiles{deskConfig: "# changed by hand\n"})
}
