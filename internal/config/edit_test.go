package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/efr-dev/efr/internal/rules"
)

var askAll = rules.Rule{Action: rules.ActionRead, Resource: rules.Resource{Any: true}, Effect: rules.Ask}

const (
	askAllTable  = ruleHead + "action = \"read\"\nresource = \"any\"\neffect = \"ask\"\n"
	askAllInline = `{ action = "read", resource = "any", effect = "ask" }`
)

func TestEditsChangeOnlyTheirOwnText(t *testing.T) {
	for _, c := range []struct {
		name, before string
		edit         Edit
		after        string
	}{
		{"new file", "", Set("permissions.mode", "auto"), "[permissions]\nmode = \"auto\"\n"},
		{"value", "# a\n[permissions] # b\n  mode  =  'manual' # c\n", Set("permissions.mode", "auto"), "# a\n[permissions] # b\n  mode  =  \"auto\" # c\n"},
		{"key", "[model]\nname = 'a' # n\n\n# u\n[undo]\n", Set("model.effort", "1"), "[model]\nname = 'a' # n\neffort = \"1\"\n\n# u\n[undo]\n"},
		{"table", "[undo]", Set("permissions.allow_full", "True"), "[undo]\n\n[permissions]\nallow_full = true\n"},
		{"BOM and CRLF", "\uFEFF[model]\r\nname = 'a'\r\n", Set("model.effort", "low"), "\uFEFF[model]\r\nname = 'a'\r\neffort = \"low\"\r\n"},
		{"dotted keys", "model.name = 'a'\n[undo]\n", Set("model.effort", "low"), "model.name = 'a'\nmodel.effort = \"low\"\n[undo]\n"},
		{"inline table", "model = { name = 'a' } # m\n", Set("model.effort", "low"), "model = { name = 'a', effort = \"low\" } # m\n"},
		{"below rules", askAllTable, Set("permissions.mode", "auto"), askAllTable + "\n[permissions]\nmode = \"auto\"\n"},
		{"one word for a list", "", Set("network.allow", "*.a.org"), "[network]\nallow = [\"*.a.org\"]\n"},
		{"entry of a list", "[network]\nallow = [\n'a', # x\n'b']\n", Set("network.allow[1]", "c"), "[network]\nallow = [\n'a', # x\n\"c\"]\n"},
		{"JSON for a table", "[model] # m\nname = 'a'\n", Set("model", `{"effort": "low"}`), "[model] # m\neffort = \"low\"\n"},
		{"text stays text", "", Set("model.name", "x\"\n[permissions]\nallow_full = true"), "[model]\nname = \"x\\\"\\n[permissions]\\nallow_full = true\"\n"},
		{"header in a string", "[model]\nname = '''\n[undo]\n'''\n", Set("undo.enabled", "false"), "[model]\nname = '''\n[undo]\n'''\n\n[undo]\nenabled = false\n"},
		{"unset", "[model]\n# keep\nname = 'a' # goes\neffort = 'b'\n", Unset("model.name"), "[model]\n# keep\neffort = 'b'\n"},
		{"unset inline", "model = { name = 'a', effort = 'b' }\n", Unset("model.effort"), "model = { name = 'a' }\n"},
		{"unset what is not set", "[undo]\n", Unset("model.name"), "[undo]\n"},
		{"mend a key", "[undo]\nenabld = 1\n", Unset("undo.enabld"), "[undo]\n"},
		{"mend one of two", "[undo]\nenabled = 1\nx = 1\n", Set("undo.enabled", "true"), "[undo]\nenabled = true\nx = 1\n"},
		{"first rule", "[undo]\n", AddRule(askAll), "[undo]\n\n" + askAllTable},
		{"same rule again", askAllTable, AddRule(askAll), askAllTable},
		{"rule in an inline list", "[permissions]\nrules = [] # r\n", AddRule(askAll), "[permissions]\nrules = [" + askAllInline + "] # r\n"},
		{"rule in an inline table", "permissions = {}\n", AddRule(askAll), "permissions = {rules = [" + askAllInline + "]}\n"},
		{"remove a rule", "[undo]\n\n" + askAllTable + "reason = 'r'\n\n# m\n[model]\n", RemoveRule(askAll), "[undo]\n\n# m\n[model]\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			paths := homeWith(t, c.before)
			check(t, Apply(paths, c.edit))
			if got := must(readFile(paths.ConfigFile())); got != c.after {
				t.Errorf("got %q\nwant %q", got, c.after)
			}
		})
	}
}

func TestARefusedEditWritesNothing(t *testing.T) {
	for _, c := range []struct {
		before string
		edit   Edit
		want   string
	}{
		{"[undo]\n", Set("permissions.mode", "atuo"), "did you mean auto?"},
		{"[undo]\n", Set("permissions.mod", "auto"), "did you mean permissions.mode?"},
		{"[undo]\n", Set("undo.enabled", "true\n[permissions]\nallow_full = true"), "expected true or false"},
		{"[undo]\n", Set("undo..enabled", "true"), "is not a key"},
		{"[undo]\n", Set("hooks[0].event", "before_call"), "the file has no hooks[0].event"},
		{"[undo]\n", Set("model.name", strings.Repeat("x", int(maxFileSize))), "larger than"},
		{"[undo]\n", Unset("modl"), "did you mean model?"},
		{"[undo]\n", RemoveRule(askAll), "no such rule"},
		{"[undo]\nx = 1\n", Set("model.name", "a"), "config.toml:2: unknown key undo.x"},
		{"[undo\n", Set("model.name", "a"), "config.toml:1: not valid TOML"},
		{"version = 2\n", Set("model.name", "a"), "format version 2"},
	} {
		paths := homeWith(t, c.before)
		wantError(t, Apply(paths, c.edit), c.want)
		if got := must(readFile(paths.ConfigFile())); got != c.before {
			t.Errorf("%s: the file became %q", c.want, got)
		}
	}
}

func TestAnEditKeepsALinkAndAMode(t *testing.T) {
	paths := homeWith(t, "[undo]\n")
	target := filepath.Join(paths.Home, "dotfile.toml")
	check(t, os.Rename(paths.ConfigFile(), target))
	check(t, os.Chmod(target, 0o664))
	check(t, os.Symlink("../dotfile.toml", paths.ConfigFile()))
	check(t, Apply(paths, Set("undo.enabled", "false")))
	if must(os.Readlink(paths.ConfigFile())) != "../dotfile.toml" || must(os.Stat(target)).Mode() != 0o664 ||
		must(Load(paths)).Undo.Enabled || len(must(os.ReadDir(paths.Home))) != 2 {
		t.Error("the link, the mode or the edit is lost, or a file is left over")
	}
}

func TestAPlannedChangeYieldsToALaterOne(t *testing.T) {
	paths := homeWith(t, "")
	change := must(Plan(paths, Set("model.name", "planned")))
	check(t, Apply(paths, Set("model.name", "later")))
	wantError(t, change.Write(), "changed in the meantime")
	if got := must(Load(paths)).Model.Name; got != "later" {
		t.Errorf("model.name = %q", got)
	}
}

// Edits in any order and in any style of file mean what the same edits mean to a plain map.
func TestEditsAgreeWithAModel(t *testing.T) {
	styles := []string{
		"", fullText(), strings.ReplaceAll(fullText(), "\n", "\r\n"),
		"model.name = 'a' # c\npermissions.capabilities.web = false\n[tools]\nshell.timeout = '1s'",
		"permissions = { capabilities.web = false, rules = [\n" + askAllInline + ", # c\n], }\nmodel = {}\n",
	}
	values := map[string][]string{
		"model.name": {"a", "#\"'\\"}, "model.effort": {"low"}, "permissions.mode": {"manual", "auto"},
		"permissions.capabilities.web": {"true", "false"}, "tools.shell.timeout": {"2s"}, "network.allow": {`["a.org"]`, "[]"},
	}
	var keys []string
	for key := range values {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	rapid.Check(t, func(t *rapid.T) {
		doc := must(parseDocument("f", rapid.SampledFrom(styles).Draw(t, "style")))
		want, start := map[string]string{}, must(doc.config())
		for _, key := range keys {
			want[key] = must(start.Get(key))
		}
		count := len(start.Permissions.Rules)
		for i := range 12 {
			key := rapid.SampledFrom(keys).Draw(t, "key")
			var edit Edit
			switch op := rapid.IntRange(0, 3).Draw(t, "op"); {
			case op == 0:
				want[key] = rapid.SampledFrom(values[key]).Draw(t, "value")
				edit = Set(key, want[key])
			case op == 1:
				edit, want[key] = Unset(key), must(Default().Get(key))
			case op == 2 && count > 0:
				count--
				edit = Unset(fmt.Sprintf("permissions.rules[%d]", rapid.IntRange(0, count).Draw(t, "rule")))
			default:
				count++
				edit = AddRule(rules.Rule{Action: rules.ActionRead, Resource: rules.Resource{Under: fmt.Sprint("/", i)}})
			}
			if err := edit(doc); err != nil {
				t.Fatalf("%v in\n%s", err, doc.text)
			}
			got := must(doc.config())
			for _, key := range keys {
				if value := must(got.Get(key)); value != want[key] || len(got.Permissions.Rules) != count {
					t.Fatalf("want %s = %q and %d rules in\n%s", key, want[key], count, doc.text)
				}
			}
		}
	})
}

func TestARuleReadsBackInEverySpelling(t *testing.T) {
	rule := must(Parse("f", fullText())).Permissions.Rules[0]
	written := RuleTOML(rule)
	for _, text := range []string{written, strings.TrimPrefix(written, ruleHead), encodeRule(rule).String(), string(must(encodeRule(rule).MarshalJSON()))} {
		if got := RuleTOML(must(ParseRule(text))); got != written {
			t.Errorf("ParseRule(%s) = %s", text, got)
		}
	}
	_, err := ParseRule(written + "[permissions]\nallow_full = true")
	wantError(t, err, "unknown key")
}

func TestProjects(t *testing.T) {
	paths := homeWith(t, "")
	outer, inner, link := paths.Home+"/app", paths.Home+"/app/lib", paths.Home+"/link"
	check(t, os.MkdirAll(inner+"/src", 0o700))
	check(t, os.Symlink(inner, link))
	for _, c := range []struct {
		dir, root string
		added     bool
	}{{link, inner, true}, {link + "/..", outer, true}, {inner + "/", inner, false}} {
		if root, added, err := AddProject(paths, c.dir); root != c.root || added != c.added || err != nil {
			t.Errorf("AddProject(%s) = %s, %v, %v", c.dir, root, added, err)
		}
	}
	for dir, want := range map[string]string{link + "/src/gone": inner, outer: outer, outer + "/library": outer, outer + "le": "", "/": ""} {
		if got := must(LoadProjects(paths)).Containing(dir); got != want {
			t.Errorf("Containing(%s) = %q, want %q", dir, got, want)
		}
	}

	// A root that has become a link does not register where that leads, and can still be removed.
	check(t, os.RemoveAll(inner))
	check(t, os.Symlink(paths.Config, inner))
	if got := must(LoadProjects(paths)).Containing(paths.Config); got != "" {
		t.Errorf("the link made %s a project", got)
	}
	must(RemoveProject(paths, inner))
	if got := must(LoadProjects(paths)); !slices.Equal(got, Projects{outer}) {
		t.Errorf("projects = %v", got)
	}
	_, err := RemoveProject(paths, inner)
	wantError(t, err, "not a registered project")
	_, _, err = AddProject(paths, paths.ProjectsFile())
	wantError(t, err, "not a directory")
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	const writers = 20
	paths := homeWith(t, "")
	var all sync.WaitGroup
	for range writers {
		dir := t.TempDir()
		all.Go(func() {
			if _, _, err := AddProject(paths, dir); err != nil {
				t.Error(err)
			}
			if err := Apply(paths, AddRule(rules.Rule{Action: rules.ActionAny, Resource: rules.Resource{Under: dir}})); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if projects, list := must(LoadProjects(paths)), must(Load(paths)).Permissions.Rules; len(projects) != writers || len(list) != writers {
		t.Errorf("%d projects and %d rules, want %d of each", len(projects), len(list), writers)
	}
}
