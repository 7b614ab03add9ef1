package screen

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var spellings = []struct{ in, text, line, exact string }{
	{"plain é 漢 🤖", "plain é 漢 🤖", "plain é 漢 🤖", "plain é 漢 🤖"},
	{"a\tb\nc", "a\tb\nc", `a\tb\nc`, "a\tb\nc"},
	{"\x1b]52;c;eA==\a", `\x1b]52;c;eA==\a`, `\x1b]52;c;eA==\a`, `\x1b]52;c;eA==\a`},
	{"rm x\rls", `rm x\rls`, `rm x\rls`, `rm x\rls`},
	{"\u009b2J\x9b2J\x7f", `\u009b2J\x9b2J\x7f`, `\u009b2J\x9b2J\x7f`, `\u009b2J\x9b2J\x7f`},
	{"a\u202eb\u2066", `a\u202eb\u2066`, `a\u202eb\u2066`, `a\u202eb\u2066`},
	{"a\u200bb\u00a0\u3164\U000e0041", "a\u200bb\u00a0\u3164\U000e0041", "a\u200bb\u00a0\u3164\U000e0041", `a\u200bb\u00a0\u3164\U000e0041`},
}

func TestSpelling(t *testing.T) {
	for _, c := range spellings {
		if text, line, exact := Text(c.in), Line(c.in), Exact(c.in); text != c.text || line != c.line || exact != c.exact {
			t.Errorf("%q: Text, Line, Exact = %q, %q, %q, want %q, %q, %q", c.in, text, line, exact, c.text, c.line, c.exact)
		}
	}
}

func FuzzNothingActs(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.in)
	}
	control := func(r rune) bool {
		return (r < ' ' && r != '\n' && r != '\t') || (r >= 0x7f && r < 0xa0) || r == '\u202e'
	}
	f.Fuzz(func(t *testing.T, in string) {
		var encoded bytes.Buffer
		if err := WriteJSON(&encoded, in); err != nil {
			t.Fatal(err)
		}
		for _, out := range []string{Text(in), Line(in), Exact(in), Style{}.Diff(in), encoded.String()} {
			if strings.ContainsFunc(out, control) || !utf8.ValidString(out) {
				t.Errorf("%q became %q", in, out)
			}
		}
		var decoded string
		if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || (utf8.ValidString(in) && decoded != in) {
			t.Errorf("%q came back from JSON as %q, %v", in, decoded, err)
		}
	})
}

func TestDiffTellsHeadersFromLines(t *testing.T) {
	style := Style{Color: true}
	got := style.Diff("--- a\n+++ b\n@@ -1 +1 @@\n--- sql comment\n+new\n same")
	want := []string{style.Bold("--- a"), style.Bold("+++ b"), style.Cyan("@@ -1 +1 @@"), style.Red("--- sql comment"), style.Green("+new"), " same"}
	if got != strings.Join(want, "\n") {
		t.Errorf("got %q", got)
	}
}

func TestPath(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for path, want := range map[string]string{"/home/ann": "~", "/home/ann/app": "~/app", "/home/anna": "/home/anna"} {
		if got := Path(path); got != want {
			t.Errorf("Path(%q) = %q, want %q", path, got, want)
		}
	}
}
