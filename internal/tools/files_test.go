package tools

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
)

// desk is a home with a project in it, and the scope of a cautious turn there.
type desk struct {
	*Scope
	t *testing.T
}

type deskFiles = map[string]string

func newDesk(t *testing.T, files deskFiles) desk {
	home, err := filepath.EvalSymlinks(t.TempDir())
	d := desk{t: t}
	d.must(err)
	paths, err := config.FindPaths(func(name string) string { return map[string]string{"HOME": home}[name] })
	d.must(err)
	places := rules.NewPlaces(rules.Layout{Home: home, ConfigDir: paths.Config, Project: home + "/app", Scratch: home + "/scratch"})
	d.Scope = &Scope{
		Config: config.Default(), Paths: paths, Dir: places.Project, Seen: &Seen{},
		Policy: rules.Policy{Mode: rules.Cautious, Profile: rules.Standard, Capabilities: rules.AllCapabilities(), Places: places},
	}
	d.must(os.Mkdir(d.Dir, 0o755))
	for name, text := range files {
		d.put(name, text)
	}
	return d
}

func (d desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) at(name string) string { return filepath.Join(d.Dir, name) }

func (d desk) put(name, text string) {
	d.must(os.MkdirAll(filepath.Dir(d.at(name)), 0o755))
	d.must(os.WriteFile(d.at(name), []byte(text), 0o644))
}

func (d desk) prepare(tool Tool, fields ...any) (*Prepared, error) {
	object := map[string]any{}
	for i := 0; i < len(fields); i += 2 {
		object[fields[i].(string)] = fields[i+1]
	}
	data, err := json.Marshal(object)
	d.must(err)
	return tool.Prepare(d.t.Context(), d.Scope, data)
}

func (d desk) call(tool Tool, fields ...any) *Prepared {
	d.t.Helper()
	call, err := d.prepare(tool, fields...)
	d.must(err)
	return call
}

func (d desk) run(call *Prepared) Result {
	d.t.Helper()
	result, err := call.Run(d.t.Context(), Permit{})
	d.must(err)
	return result
}

func (d desk) succeeds(call *Prepared) string {
	d.t.Helper()
	result := d.run(call)
	if result.Failed {
		d.t.Errorf("%s failed: %s", call.Summary, result.Text)
	}
	return result.Text
}

func (d desk) fails(call *Prepared, why string) {
	d.t.Helper()
	if result := d.run(call); !result.Failed || !strings.Contains(result.Text, why) {
		d.t.Errorf("%s: got %+v, want a failure with %q", call.Summary, result, why)
	}
}

// holds checks every file and empty directory of the home, by its path from the project.
func (d desk) holds(want deskFiles) {
	d.t.Helper()
	got := deskFiles{}
	d.must(filepath.WalkDir(d.Paths.Home, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(d.Dir, path)
		if inside, _ := os.ReadDir(path); entry.Type().IsRegular() || (entry.IsDir() && len(inside) == 0 && path != d.Dir) {
			text, _ := os.ReadFile(path)
			got[name] = string(text)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		d.t.Errorf("the files are %q, want %q", got, want)
	}
}

func (d desk) hasMode(name string, want fs.FileMode) {
	d.t.Helper()
	if info, err := os.Lstat(d.at(name)); err != nil || info.Mode() != want {
		d.t.Errorf("%s: %v, %v, want mode %v", name, info.Mode(), err, want)
	}
}

func envelope(body string) string { return "*** Begin Patch\n" + body + "*** End Patch\n" }

func TestReadFileGivesExcerpts(t *testing.T) {
	d := newDesk(t, deskFiles{"f": "\uFEFFa\r\nb\r\nc", "empty": "", "latin": "caf\xe9", "wide": strings.Repeat("x", 1<<20), "bin": "a\x00b"})
	for _, c := range []struct {
		fields []any
		want   string
	}{
		{[]any{"path", "~/app/f"}, "a\nb\nc"},
		{[]any{"path", "f", "offset", 2, "limit", 1}, "b\n[lines 2 to 2; the file goes on at offset 3]"},
		{[]any{"path", "f", "offset", 3}, "c"},
		{[]any{"path", "empty"}, "[the file is empty]"},
		{[]any{"path", "latin"}, "caf\uFFFD\n[the file is not UTF-8: \uFFFD stands for bytes that you cannot see, and the file tools will not change it]"},
		{[]any{"path", "wide"}, strings.Repeat("x", defaultReadBytes) + "\n[line 1 is cut at 65536 bytes; for the next, use offset 2]"},
	} {
		if got := d.succeeds(d.call(ReadFile{}, c.fields...)); got != c.want {
			t.Errorf("%v: got %.100q", c.fields, got)
		}
	}
	d.fails(d.call(ReadFile{}, "path", "f", "offset", 4), "past its last line, 3")
	d.fails(d.call(ReadFile{}, "path", "bin"), "binary")
	d.fails(d.call(ReadFile{}, "path", "gone"), "does not exist")
}

func TestFileToolsRefuseWhatIsNoTextFile(t *testing.T) {
	d := newDesk(t, deskFiles{"huge": strings.Repeat("line\n", 2000)})
	d.must(syscall.Mkfifo(d.at("fifo"), 0o600))
	d.must(os.Symlink("loop", d.at("loop")))
	for name, why := range map[string]string{"fifo": "not a regular file", "/dev/zero": "not a regular file", ".": "directory", "loop": "link"} {
		d.fails(d.call(ReadFile{}, "path", name), why)
		d.fails(d.call(WriteFile{}, "path", name, "content", "x"), why)
		d.fails(d.call(Edit{}, "path", name, "old", "a", "new", "b"), why)
	}
	d.must(os.Truncate(d.at("huge"), 1<<40))
	if got := d.succeeds(d.call(ReadFile{}, "path", "huge", "limit", 1)); !strings.HasPrefix(got, "line\n[lines 1 to 1") {
		t.Errorf("got %q", got)
	}
	d.fails(d.call(Edit{}, "path", "huge", "old", "a", "new", "b"), "larger than 16 MiB")
}

func TestBadInputsSayWhy(t *testing.T) {
	d := newDesk(t, nil)
	for input, want := range map[string]string{
		`{"path": "f"}`:                             `"content" is missing`,
		`{"path": "f", "content": null}`:            `"content" is missing`,
		`{"path": "f", "content": 1}`:               `"content" takes string`,
		`{"path": "f", "content": "", "Path": "g"}`: `unknown field "Path"`,
		`{"path": "f", "content": "", "path": "g"}`: "given twice",
		`{"path": "f", "content": "cut`:             "not a whole JSON object",
		`{"path": "f\u0000g", "content": ""}`:       "NUL",
		`{"path": "", "content": ""}`:               "empty",
	} {
		if _, err := (WriteFile{}).Prepare(t.Context(), d.Scope, []byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want one with %q", input, err, want)
		}
	}
}

func TestAChangeKeepsHowTheFileIsSaved(t *testing.T) {
	for tool, fields := range map[Tool][]any{
		WriteFile{}:  {"path", "link", "content", "a\nx\ny\n"},
		Edit{}:       {"path", "link", "old", "a\nb", "new", "a\nx\ny"},
		ApplyPatch{}: {"patch", envelope("*** Update File: link\n a\n-b\n+x\n+y\n")},
	} {
		const before = "\uFEFFa\r\nb\r\n"
		d := newDesk(t, deskFiles{"f": before})
		d.must(os.Chmod(d.at("f"), 0o751))
		d.must(os.Symlink("f", d.at("link")))
		d.must(os.Link(d.at("f"), d.at("../twin")))
		if got, want := d.run(d.call(tool, fields...)).Diff, "--- f\n+++ f\n@@ -1,2 +1,3 @@\n a\n-b\n+x\n+y\n"; got != want {
			t.Errorf("%T: diff = %q", tool, got)
		}
		d.holds(deskFiles{"f": "\uFEFFa\r\nx\r\ny\r\n", "../twin": before})
		d.hasMode("f", 0o751)
		d.hasMode("link", fs.ModeSymlink|0o777)
	}
}

func TestALinkSwappedInAfterTheDecisionIsNotFollowed(t *testing.T) {
	for _, swap := range [][2]string{{"src", "../vault"}, {"src/f", "../../vault/f"}} {
		d := newDesk(t, deskFiles{"src/f": "a\n", "../vault/f": "a\n"})
		calls := []*Prepared{
			d.call(ReadFile{}, "path", "src/f"),
			d.call(WriteFile{}, "path", "src/f", "content", "x"),
			d.call(Edit{}, "path", "src/f", "old", "a", "new", "x"),
			d.call(ApplyPatch{}, "patch", envelope("*** Delete File: src/f\n")),
		}
		if swap[0] == "src" {
			calls = append(calls, d.call(WriteFile{}, "path", "src/new/g", "content", "x"))
		}
		d.must(os.RemoveAll(d.at(swap[0])))
		d.must(os.Symlink(swap[1], d.at(swap[0])))
		for _, call := range calls {
			d.fails(call, "a link that efr has not judged")
		}
		d.holds(deskFiles{"../vault/f": "a\n"})
	}
}

func TestTheUsersChangeIsNotOverwritten(t *testing.T) {
	d := newDesk(t, deskFiles{"f": "a\n"})
	read := func() { d.succeeds(d.call(ReadFile{}, "path", "f")) }
	write := func(text string) *Prepared { return d.call(WriteFile{}, "path", "f", "content", text) }
	during := func(command rules.Command, text string) {
		defer d.Seen.Watch([]rules.Effect{{Kind: rules.Execute, Command: &command}})()
		d.put("f", text)
	}
	read()
	d.put("f", "a\n") // saved again as it was
	d.succeeds(write("b\n"))
	during(rules.Command{Program: "gofmt"}, "formatted\n")
	d.succeeds(write("c\n"))

	d.put("f", "c\nmine\n")
	d.fails(write("x"), "changed since you read it")
	d.fails(d.call(Edit{}, "path", "f", "old", "c", "new", "x"), "changed since you read it")
	d.fails(d.call(ApplyPatch{}, "patch", envelope("*** Delete File: f\n")), "changed since you read it")
	during(rules.Command{Program: "gofmt"}, "c\nmine, formatted\n")
	d.fails(write("x"), "changed since you read it")
	read()
	during(rules.Command{Program: "sleep", ReadOnly: true}, "mine again\n")
	d.fails(write("x"), "changed since you read it")
	d.holds(deskFiles{"f": "mine again\n"})
	read()
	d.succeeds(write("d\n"))
}

func TestOnlyTheDiffThatWasShownIsWritten(t *testing.T) {
	d := newDesk(t, nil)
	call := d.call(WriteFile{}, "path", "f", "content", "x\n")
	if diff, err := call.Preview(); diff != "--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+x\n" {
		t.Errorf("Preview() = %q, %v", diff, err)
	}
	d.put("f", "mine")
	d.fails(call, "while the question waited")
	d.fails(d.call(WriteFile{}, "path", "f", "content", "KEY="+redact.HiddenMark+"API key]"), "stands for a secret")
	d.holds(deskFiles{"f": "mine"})
}

func TestAPatchChangesAllFilesOrNone(t *testing.T) {
	before := deskFiles{"a": "1\n", "b": "2\n", "c": "3\n", "../kept": "4\n"}
	const good = "*** Add File: new/dir/n\n+n\n*** Update File: a\n-1\n+one\n*** Update File: a\n one\n+more\n" +
		"*** Update File: b\n*** Move to: moved\n*** Delete File: c\n*** Delete File: link\n"
	d := newDesk(t, before)
	d.must(os.Chmod(d.at("b"), 0o700))
	d.must(os.Symlink("../kept", d.at("link")))
	for bad, why := range map[string]string{
		"*** Update File: moved\n-nine\n": `no line "nine"`,
		"*** Delete File: gone\n":         "does not exist",
		"*** Add File: a\n+x\n":           "exists already",
		"*** Add File: new\n+x\n":         "directory", // found only once the others are staged
	} {
		d.fails(d.call(ApplyPatch{}, "patch", envelope(good+bad)), why)
		d.holds(before)
	}
	if diff := d.run(d.call(ApplyPatch{}, "patch", envelope(good))).Diff; !strings.Contains(diff, "\n--- b\n+++ moved\n--- c\n+++ /dev/null\n") {
		t.Errorf("diff = %q", diff)
	}
	d.holds(deskFiles{"a": "one\nmore\n", "moved": "2\n", "new/dir/n": "n\n", "../kept": "4\n"})
	d.hasMode("moved", 0o700)
}

func TestEveryPathOfACallIsJudged(t *testing.T) {
	d := newDesk(t, deskFiles{"../.netrc": "x\n", "f": "x\n"})
	d.must(os.Symlink("../.netrc", d.at("link")))
	for body, want := range map[string]rules.Decision{
		"*** Update File: link\n*** Move to: copy\n":      rules.Deny,
		"*** Update File: f\n*** Move to: ../.ssh/rc\n":   rules.Deny,
		"*** Update File: ../notes\n*** Move to: notes\n": rules.Ask,
		"*** Delete File: link\n":                         rules.Allow,
		"*** Add File: $SCRATCH/n\n+x\n":                  rules.Allow,
	} {
		if got := rules.Decide(d.Policy, d.call(ApplyPatch{}, "patch", envelope(body)).Effects).Decision; got != want {
			t.Errorf("%q: %v, want %v", body, got, want)
		}
	}
	reader := Custom{Traits: rules.Traits{ReadOnly: true, ClosedWorld: true}}
	for text, want := range map[string]rules.Decision{
		"link": rules.Deny, ".netrc": rules.Deny, "file://" + d.Paths.Home + "/.ssh/id": rules.Deny, "f": rules.Allow, "what is ~/.netrc?": rules.Allow,
	} {
		if got := rules.Decide(d.Policy, d.call(reader, "paths", []string{text}).Effects).Decision; got != want {
			t.Errorf("a tool given %q: %v, want %v", text, got, want)
		}
	}
}
