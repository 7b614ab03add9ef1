package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error = %v, want one with %q", err, part)
	}
}

func fullText() string { return string(must(os.ReadFile("testdata/full.toml"))) }

// homeWith makes a home whose config.toml holds text, or does not exist if that is empty.
func homeWith(t testing.TB, text string) Paths {
	home := must(filepath.EvalSymlinks(t.TempDir()))
	paths := Paths{Home: home, Config: filepath.Join(home, "config")}
	if text != "" {
		check(t, os.Mkdir(paths.Config, 0o700))
		check(t, os.WriteFile(paths.ConfigFile(), []byte(text), 0o600))
	}
	return paths
}

func TestLoadReadsEveryKindOfValue(t *testing.T) {
	c := must(Load(homeWith(t, fullText())))
	zero := 0
	for _, pair := range [][2]any{
		{c.Permissions.Mode, rules.Auto},
		{[]bool{c.Permissions.ModeSet, c.Permissions.ProfileSet}, []bool{true, false}},
		{c.Permissions.Capabilities, rules.Capabilities{FileRead: true, FileWrite: true, Shell: true, Web: true}},
		{c.Providers["local"].API, OpenAIChat},
		{c.Permissions.Rules, []rules.Rule{{
			Name: "permissions.rules[0]", Action: rules.ActionExecute, Effect: rules.Allow,
			Resource: rules.Resource{Command: &rules.CommandPattern{Program: "cargo", Args: []string{"test|check"}, MaxOperands: &zero, Under: "project"}},
			Needs:    rules.Grant{Hosts: []string{"docs.example.org"}},
		}, {
			Name: "permissions.rules[1]", Action: rules.ActionAny, Effect: rules.Deny, Resource: rules.Resource{Under: "~/Privé"}, Reason: "mine",
		}}},
		{c.Snapshot.MaxIgnoredFile, Size(1536 << 10)},
		{c.Snapshot.MaxAge.Duration, 7 * 24 * time.Hour},
		{c.Snapshot.Enabled, true},
		{c.Tools["shell"], Tool{MaxCalls: &zero, Timeout: Duration{90 * time.Second}, MaxBytes: 65536}},
		{string(c.Tools["send_email"].Parameters["copies"].RawMessage), `{"type":"integer","minimum":1}`},
		{c.Guardrails[0].OnFail, Block},
		{c.Guardrails[0].Regexp.FindString("to a.b@c.d!"), "a.b@c.d"},
		{c.Withheld("mcp__docs__delete_page"), "mcp__docs__delete_page is in permissions.deny_tools"},
		{c.Withheld("mcp__docs__search"), ""},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %+v, want %+v", pair[0], pair[1])
		}
	}
}

func TestNoFileGivesTheDefaults(t *testing.T) {
	if c := must(Load(homeWith(t, ""))); !reflect.DeepEqual(c, Default()) {
		t.Errorf("got %+v", c)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	want := must(Parse("f", fullText())).TOML()
	for name, text := range map[string]string{
		"BOM":             "\uFEFF" + fullText(),
		"CRLF":            strings.ReplaceAll(fullText(), "\n", "\r\n"),
		"no last newline": strings.TrimSpace(fullText()),
		"capital words":   strings.NewReplacer(`"auto"`, `"Auto"`, `"deny"`, `"DENY"`, "MiB", "mib").Replace(fullText()),
		"shown":           want,
	} {
		if c, err := Parse("f", text); err != nil || c.TOML() != want {
			t.Errorf("%s: another config, or %v", name, err)
		}
	}
}

const ruleHead = "[[permissions.rules]]\n"

var badConfigs = [][2]string{
	{"[permissions]\n\nmdoe = 'auto'", "f:3: unknown key permissions.mdoe; did you mean permissions.mode?"},
	{"\r\n[Permissions]\r\nmode = 'auto'", "f:2: unknown key Permissions; did you mean permissions?"},
	{"mode = 'auto'", "f:1: unknown key mode; did you mean model?"},
	{"[model]\nallow_full = true", "did you mean permissions.allow_full?"},
	{"[undo]\nzzzzzz = 1", "choices: enabled"},
	{"[permissions]\nmode = 'cautios'", `f:2: permissions.mode: unknown value "cautios"; did you mean cautious?`},
	{"[permissions]\nmode = auto", "f:2: not valid TOML"},
	{"[permissions]\nmode = “auto”", "straight quotes"},
	{"[undo]\nenabled = true\nenabled = false", "f:3: not valid TOML"},
	{"[permissions]\nallow_full = 'true'", `f:2: permissions.allow_full: expected true or false, found the text "true"`},
	{"[questions]\naway_after = 10", "expected a time span"},
	{"[questions]\naway_after = '-1s'", "above zero"},
	{"[snapshot]\nmax_age = '999999d'", "not a time span"},
	{"[snapshot]\nmax_size = 'NaN'", "not a size"},
	{"[tools.shell]\nmax_calls = -1", "below zero"},
	{"[network]\nallow = 'a.org'", "expected a list"},
	{"[network]\nallow = [\n'a.org',\n'https://b.org/x',\n]", "f:4: network.allow[1]"},
	{"[permissions]\nsecret_paths = ['[a']", "permissions.secret_paths[0]"},
	{"[sandbox]\nwrite_roots = ['out']", "must start with / or ~/"},
	{"[sandbox]\nmin_landlock_abi = 0", "needs Landlock"},
	{"[permissions.rules]\naction = 'any'", "each under [[permissions.rules]]"},
	{"\n" + ruleHead + "action = 'read'\nresource = 'any'", "f:2: permissions.rules[0]: effect is missing"},
	{ruleHead + "action = 'read'\nresource = 'any'\neffect = 'sandbox'", "f:4: permissions.rules[0].effect"},
	{ruleHead + "action = 'read'\nresource = 'projet'\neffect = 'ask'", "did you mean project?"},
	{ruleHead + "action = 'read'\nresource = {class = 'secret'}\neffect = 'ask'", "did you mean secrets?"},
	{ruleHead + "action = 'read'\nresource = {under = '/a', host = 'b'}\neffect = 'ask'", "exactly one of"},
	{ruleHead + "action = 'read'\nresource = {host = 'a.org'}\neffect = 'ask'", `a host goes with action = "network"`},
	{ruleHead + "action = 'execute'\nresource = {command = {progam = 'ls'}}\neffect = 'ask'", "resource.command.program?"},
	{"[model]\nprovider = 'antropic'", "f:2: model.provider: \"antropic\" is not built in and has no [providers.antropic] table; did you mean anthropic?"},
	{"[providers.x]\nbase_url = 'localhost:8080'", "starts with http://"},
	{"[providers.x]\napi_key_env = 'sk-made-up'", "not its value"},
	{"[tools.shell]\ncommand = ['sh']", "f:1: tools.shell: shell is a built-in tool"},
	{"[tools.Read_File]\ncommand = ['sh']", "is a built-in tool"},
	{"[tools.write_file]\nside_effects = 'read'", "is a built-in tool"},
	{"[tools.mcp__a__b]\ncommand = ['sh']", "belong to MCP servers"},
	{"[tools.shel]\nenabled = false", "did you mean shell?"},
	{"[tools.shell]\napproval = 'never'", "f:2: tools.shell.approval"},
	{"[tools.x]\ncommand = ['./x']", "must be a name on PATH"},
	{"[tools.x]\ncommand = []", "command is missing"},
	{"[tools.x]\ncommand = ['x']\nreadOnlyHint = true", "tools.x.read_only_hint?"},
	{"[tools.x]\ncommand = ['x']\nside_effects = 'read'\nopen_world_hint = true", "either side_effects or"},
	{"[tools.x]\ncommand = ['x']\nparameters.city.type = 'string'\nrequired = ['cty']", "did you mean city?"},
	{"[permissions]\ndeny_tools = ['webfetch']", "did you mean web_fetch?"},
	{"[mcp.a]", "either a command or a url"},
	{"[mcp.a__b]\nurl = 'http://x'", "single _"},
	{"[[hooks]]\ncommand = ['x']", "event is missing"},
	{"[[guardrails]]\nstage = 'input'\npattern = '(?=a)'", "f:3: guardrails[0].pattern"},
	{"[[guardrails]]\nstage = 'input'", "either a pattern or a command"},
	{"version = 2\nnew_key = 1", "f:1: the file has format version 2"},
	{"\xff\xfe[\x00", "not UTF-8"},
	{"a = " + strings.Repeat("[", 20_000), "f:1: not valid TOML"},
	{strings.Repeat("[[a]]\n", 20_000), "more than 30000 keys"},
}

func TestEachFaultIsOneProblemWithItsLine(t *testing.T) {
	for _, c := range badConfigs {
		_, err := Parse("f", c[0])
		wantError(t, err, c[1])
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("Parse(%q) gives several problems:\n%v", c[0], err)
		}
	}
}

func TestLoadRefusesWhatIsNoConfig(t *testing.T) {
	for want, plant := range map[string]func(string) error{
		"larger than 1MiB":     func(p string) error { return os.WriteFile(p, make([]byte, maxFileSize+1), 0o600) },
		"not a regular file":   func(p string) error { return syscall.Mkfifo(p, 0o600) },
		"which does not exist": func(p string) error { return os.Symlink("gone", p) },
	} {
		paths := Paths{Config: t.TempDir()}
		check(t, plant(paths.ConfigFile()))
		_, err := Load(paths)
		wantError(t, err, want)
	}
}

func TestGet(t *testing.T) {
	c := must(Parse("f", fullText()))
	for key, want := range map[string]string{
		"permissions.mode":            "auto",
		"permissions.allow_full":      "false",
		"questions.away_after":        "10m",
		"network.allow":               `["docs.example.org", "127.0.0.1:8099"]`,
		"permissions.rules[1].effect": "deny",
		"tools.shell.max_calls":       "0",
		"reviewer.model":              "",
		"undo":                        "[undo]\nenabled = true",
	} {
		if got, err := c.Get(key); err != nil || got != want {
			t.Errorf("Get(%s) = %q, %v, want %q", key, got, err, want)
		}
	}
	_, err := c.Get("permission.mode")
	wantError(t, err, "did you mean permissions?")
}

// FuzzParse holds that any text gives an error or a config, and that a shown config loads to itself.
func FuzzParse(f *testing.F) {
	f.Add(fullText())
	for _, c := range badConfigs[:len(badConfigs)-2] {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("f", text)
		if err != nil {
			return
		}
		if again, err := Parse("shown", c.TOML()); err != nil || again.TOML() != c.TOML() || Loosens(c, again) {
			t.Errorf("shown as\n%s\nit loads to another config, or %v", c.TOML(), err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	paths := homeWith(b, fullText())
	for b.Loop() {
		must(Load(paths))
	}
}
