package config

import "testing"

func TestLoosens(t *testing.T) {
	rule := func(effect, resource string) string {
		return ruleHead + "action = 'any'\neffect = '" + effect + "'\nresource = " + resource + "\n"
	}
	denyA, allowAll := rule("deny", "{under = '/a'}"), rule("allow", "'any'")
	// In each pair, going from the first to the second loosens, and the way back does not.
	for _, pair := range [][2]string{
		{"", "permissions.mode = 'auto'"},
		{"", "permissions.allow_full = true"},
		{"permissions.profile = 'plan'", ""},
		{"permissions.secret_paths = ['/a']", ""},
		{"permissions.allow_tools = ['edit']", ""},
		{"permissions.allow_tools = ['edit']", "permissions.allow_tools = ['shell', 'edit']"},
		{"permissions.deny_tools = ['edit']", ""},
		{"permissions.capabilities.web = false", ""},
		{"", "permissions.hide_keys = false"},
		{denyA, ""},
		{denyA, denyA + allowAll},
		{rule("ask", "'project'"), ""},
		{"", "sandbox.read_roots = ['/a']"},
		{"turn.max_cost = 0.5", ""},
		{"turn.max_cost = 0.5", "turn.max_cost = 2"},
		{"", "sandbox.write_roots = ['/a']"},
		{"", "sandbox.min_landlock_abi = 1"},
		{"sandbox.mask = ['/a']", ""},
		{"", "network.allow = ['a.org']"},
		{"network.deny = ['a.org']", ""},
		{"", "network.max_upload = '1GiB'"},
		{"reviewer.enabled = false", ""},
		{"", "snapshot.enabled = false"},
		{"", "remote.listen = '127.0.0.1:1'"},
		{"tools.edit.enabled = false", ""},
		{"tools.edit.approval = 'always'", ""},
		{"", "tools.edit.approval = 'never'"},
		{"tools.edit.max_calls = 1", "tools.edit.max_calls = 2"},
		{"[[guardrails]]\nstage = 'tool'\npattern = 'a'", ""},
	} {
		tight, loose := must(Parse("f", pair[0])), must(Parse("f", pair[1]))
		if !Loosens(tight, loose) || Loosens(loose, tight) {
			t.Errorf("%q to %q: Loosens is %v, and %v back", pair[0], pair[1], Loosens(tight, loose), Loosens(loose, tight))
		}
	}
	for _, c := range []struct {
		old, next string
		want      bool
	}{
		{fullText(), fullText() + "# comment\n[questions]\naway_after = '1m'", false},
		{"", "model.name = 'other'", false},
		{allowAll + denyA, denyA + allowAll, true},
		{denyA, denyA + rule("ask", "'any'"), true},
		{"", rule("ask", "{class = 'secrets'}"), true},
		{"", "providers.openai.base_url = 'http://127.0.0.1:1'", true},
		{"", "providers.openai.api_key_command = ['x']", true},
		{"", "providers.openai.headers.X-Key = '${SECRET}'", true},
		{"", "prices.x.input = 0", true},
		{"", "reviewer.model = 'other'", true},
		{"", "shell.program = 'bash'", true},
		{"", "tools.x.command = ['x']", true},
		{"", "mcp.x.command = ['x']", true},
		{"", "[[hooks]]\nevent = 'before_call'\ncommand = ['x']", true},
		{"[[hooks]]\nevent = 'before_call'\ncommand = ['x']", "", true},
		{"", "[[guardrails]]\nstage = 'tool'\ncommand = ['x']", true},
	} {
		if got := Loosens(must(Parse("f", c.old)), must(Parse("f", c.next))); got != c.want {
			t.Errorf("Loosens(%q, %q) = %v", c.old, c.next, got)
		}
	}
}
