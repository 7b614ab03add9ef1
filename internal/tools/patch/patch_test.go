package patch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

func update(body string) string {
	return "*** Begin Patch\n*** Update File: f\n" + body + "*** End Patch\n"
}

const names = "--- a/f\n+++ b/f\n"

var applyCases = []struct{ name, before, patch, after string }{
	{"unified", "a\nb\nc\n", names + "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"},
	{"wrong numbers", "x\na\nb\n", names + "@@ -40,9 +41,1 @@\n a\n-b\n+B\n", "x\na\nB\n"},
	{"no numbers", "a\nb\n", names + "@@\n-b\n+B\n", "a\nB\n"},
	{"numbers choose", "a\nb\na\nb\n", names + "@@ -3 +3 @@\n-a\n+A\n", "a\nb\nA\nb\n"},
	{"insertion by number", "a\nb\n", names + "@@ -1,0 +2 @@\n+x\n", "a\nx\nb\n"},
	{"fenced", "a\n", "Here:\n```diff\n" + names + "@@ -1 +1 @@\n-a\n+b\n```\n", "b\n"},
	{"mail", "a\n", "Subject: x\n---\n f | 2 +-\n\ndiff --git a/f b/f\nindex 1..2 100644\n" + names + "@@ -1 +1 @@\n-a\n+b\n-- \n2.40.0\n", "b\n"},
	{"lines like names", "-- a\nz\n", names + "@@ -1,2 +1,2 @@\n--- a\n+++ b\n z\n", "++ b\nz\n"},
	{"the marker as text", "a\n", names + "@@ -1 +1,2 @@\n a\n+*** Begin Patch\n", "a\n*** Begin Patch\n"},
	{"gains a last newline", "a", names + "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", "a\n"},
	{"loses it", "a\n", names + "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n", "a"},
	{"keeps its lack", "a\nb", update("@@\n b\n+c\n"), "a\nb\nc"},
	{"anchor", "func a() {\n\tx\n}\nfunc b() {\n\tx\n}\n", update("@@ func b()\n-\tx\n+\ty\n"), "func a() {\n\tx\n}\nfunc b() {\n\ty\n}\n"},
	{"in order", "x\nm\nx\n", update("@@\n-x\n+1\n@@\n-x\n+2\n"), "1\nm\n2\n"},
	{"out of order", "a\nb\n", update("@@\n-b\n+B\n@@\n-a\n+A\n"), "A\nB\n"},
	{"shared context", "a\nm\nb\n", update("@@\n-a\n+A\n m\n@@\n m\n-b\n+B\n"), "A\nm\nB\n"},
	{"end of file", "x\nm\nx\n", update("@@\n-x\n+y\n*** End of File\n"), "x\nm\ny\n"},
	{"append", "a\n", update("@@\n+b\n"), "a\nb\n"},
	{"empty context line", "a\n\nb\n", update(" a\n\n-b\n+B\n\n"), "a\n\nB\n"},
	{"context keeps its spaces", "\ta  \nb\n", update("   a\n-b\n+B\n"), "\ta  \nB\n"},
	{"BOM and CRLF", "\uFEFFa\r\nb\r\n", update("-a\n+A\n+x\n"), "\uFEFFA\r\nx\r\nb\r\n"},
	{"mixed endings", "a\r\nb\nc\nd\n", update(" a\n-b\n+B\n"), "a\r\nB\nc\nd\n"},
	{"patch with CRLF", "a\n", strings.ReplaceAll(update("-a\n+b\n"), "\n", "\r\n"), "b\n"},
	{"added", "", "*** Begin Patch\n*** Add File: f\n+a\n\n+b\n*** End Patch", "a\n\nb\n"},
}

func apply(before, text string) (string, error) {
	files, err := Parse(text)
	if err != nil {
		return "", err
	}
	return files[0].Apply(before)
}

func TestApply(t *testing.T) {
	for _, c := range applyCases {
		if got, err := apply(c.before, c.patch); got != c.after || err != nil {
			t.Errorf("%s: got %q, %v, want %q", c.name, got, err, c.after)
		}
	}
}

func TestParseNamesFiles(t *testing.T) {
	const hunk = "@@ -1 +1 @@\n-a\n+b\n"
	for text, want := range map[string]string{
		"--- f.orig\t2020-01-01\n+++ f\t2020-01-02\n" + hunk:                      "update f",
		"--- a/x\n+++ a/x\n" + hunk:                                               "update a/x",
		"--- /dev/null\n+++ b/n w\n@@ -0,0 +1 @@\n+a\n" + names + hunk:            "add n w; update f",
		"--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n":                             "delete f",
		`--- "a/\303\251"` + "\n" + `+++ "b/\303\251"` + "\n" + hunk:              "update é",
		"diff --git a/o b/n\nsimilarity index 100%\nrename from o\nrename to n\n": "update o to n",
		"diff --git a/e f b/e f\nnew file mode 100755\nindex 0..e\n":              "add e f 755",
		"diff --git a/f b/f\nold mode 100644\nnew mode 100755\n" + names + hunk:   "update f 755",
		update("*** Move to: g\n*** Delete File: h\n"):                            "update f to g; delete h",
	} {
		files, err := Parse(text)
		var got []string
		for _, f := range files {
			line := []string{"update", "add", "delete"}[f.Op] + " " + f.Path
			if f.MoveTo != "" {
				line += " to " + f.MoveTo
			}
			if mode := f.Mode(0o644); mode != 0 {
				line += fmt.Sprintf(" %o", mode)
			}
			got = append(got, line)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("Parse(%q) = %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestBadPatchesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"hello":                                      "changes no file",
		"@@ -1 +1 @@\n-a\n+b\n":                      "name its file",
		"*** Begin Patch\n*** Add File: f\n+a\n":     "cut short",
		"*** Begin Patch\n*** Add File: f\na\n":      "starts with +",
		update("-a\nb\n+c\n"):                        `line 4 of the patch: "b"`,
		names + "@@\n-a\nb\n+c\n":                    `line 5 of the patch: "b"`,
		update(""):                                   "has no hunk",
		update("-z\n"):                               `has no line "z"`,
		update(" b\n-a\n"):                           "do not follow each other",
		update("@@ nowhere\n+x\n"):                   `has no line "nowhere"`,
		update("-a\n-b\n@@\n-b\n"):                   "the same lines",
		"diff --git a/l b/l\nnew file mode 120000\n": "only make regular files",
	} {
		if _, err := apply("a\nb\n", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want one with %q", text, err, want)
		}
	}
}

func TestADiffOfTwoTextsTurnsOneIntoTheOther(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", " a", "", "-- c", "++ d", "@@"}), 0, 30).Draw(t, "lines"), "\n")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if before == after {
			t.Skip("no diff")
		}
		diff := udiff.Unified("a/f", "b/f", before, after)
		if got, err := apply(before, diff); got != after {
			t.Fatalf("got %q, %v from\n%s", got, err, diff)
		}
	})
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		content, old, replacement string
		all                       bool
		want, wantErr             string
	}{
		{"\uFEFFa\r\nb\r\nc\r\n", "a\nb", "x\ny", false, "\uFEFFx\r\ny\r\nc\r\n", ""},
		{"a\r\nb\nc\nb\r\n", "b\n", "", true, "a\r\nc\n", ""},
		{"caf\xe9 a", "a", "b", true, "cbf\xe9 b", ""},
		{"a a", "a", "b", false, "", "occurs 2 times"},
		{"aaa", "aa", "b", false, "", "occurs 2 times"},
		{"\tif x {", "  if x {", "", false, "", "other white space"},
		{"a\nb\n", "a\nz", "", false, "", `no line "z"`},
		{"a", "", "b", false, "", "old is empty"},
		{"aaaa", "a", strings.Repeat("b", 30), true, "", "too large"},
	} {
		got, _, err := Replace(c.content, c.old, c.replacement, c.all, 100)
		if got != c.want || (err == nil) != (c.wantErr == "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
			t.Errorf("Replace(%q, %q) = %q, %v", c.content, c.old, got, err)
		}
	}
}

// FuzzApply holds that no patch crashes, and that a line of the result is the file's or the patch's.
func FuzzApply(f *testing.F) {
	for _, c := range applyCases {
		f.Add(c.before, c.patch)
	}
	f.Fuzz(func(t *testing.T, before, text string) {
		files, _ := Parse(text)
		for _, file := range files {
			after, _ := file.Apply(before)
			for line := range strings.Lines(after) {
				line = strings.Trim(line, "\r\n"+byteOrderMark)
				if !slices.ContainsFunc([]string{before, text}, func(s string) bool { return strings.Contains(s, line) }) {
					t.Errorf("the line %q comes from nowhere", line)
				}
			}
		}
	})
}
