package acp

import (
	"fmt"
	"strings"
	"testing"
)

func spellDiff(diff string) string {
	var parts []string
	for _, content := range diffContent("/app", diff) {
		switch d := content.Diff; {
		case d == nil:
			parts = append(parts, strings.Trim(content.Content.Content.Text.Text, "`\n"))
		case d.OldText == nil:
			parts = append(parts, fmt.Sprintf("%s new %q", d.Path, d.NewText))
		default:
			parts = append(parts, fmt.Sprintf("%s %q %q", d.Path, *d.OldText, d.NewText))
		}
	}
	return strings.Join(parts, "; ")
}

var diffCases = map[string]string{
	"--- a\n+++ a\n@@ -1,2 +1,2 @@\n x\n-y\n+z\n@@ -9 +9 @@\n-1\n+2\n":                      `/app/a "x\ny\n" "x\nz\n"; /app/a "1\n" "2\n"`,
	"--- /dev/null\n+++ /b\n@@ -0,0 +1 @@\n+hi\n\\ No newline at end of file\n":             `/b new "hi\n"`,
	"--- a\n+++ /dev/null\n@@ -1 +0,0 @@\n-hi\n":                                            `/app/a "hi\n" ""; deletes a`,
	"mode 755 b\n--- a\n+++ b\n":                                                            "mode 755 b\nmoves a to b",
	"--- q.sql\n+++ q.sql\n@@ -1 +1 @@\n--- old\n+++ new\n":                                 `/app/q.sql "-- old\n" "++ new\n"`,
	"--- a\n+++ a\n@@ -1 +1 @@\n-a\r\n+b\u202e\r\n":                                         `/app/a "a\n" "b\\u202e\n"`,
	"--- a\n+++ a\n@@ -1,5 +1,5 @@\n-a\n… efr diff shows the whole change\n":                `/app/a "a\n" ""; … efr diff shows the whole change`,
	"--- a\n+++ a\n@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n--- c\n+++ /dev/null": `/app/a "a\n" "b\n"; deletes c`,
}

func TestADiffBecomesOldAndNewTexts(t *testing.T) {
	for diff, want := range diffCases {
		if got := spellDiff(diff); got != want {
			t.Errorf("%q gives %s, want %s", diff, got, want)
		}
	}
}

func FuzzADiffShowsNoEscapeCode(f *testing.F) {
	for diff := range diffCases {
		f.Add(diff)
	}
	f.Fuzz(func(t *testing.T, diff string) {
		for _, content := range diffContent("/app", diff) {
			if content.Diff != nil && strings.Contains(content.Diff.NewText, "\x1b") {
				t.Errorf("%q keeps an escape code", diff)
			}
		}
	})
}
