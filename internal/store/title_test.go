package store

import (
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func TestTitles(t *testing.T) {
	after := &efrv1.Terminal{Commands: []*efrv1.TypedCommand{{Line: "ls"}, {Line: "make  test"}}}
	for prompt, want := range map[string]string{
		"why did that fail?": "why did that fail? (make test)",
		"add a README":       "add a README",
		"Hey, can you please add a README\nand more": "add a README",
		"please": "please",
		"Move the parser to a package of its own. Keep the tests.": "Move the parser to a package of its own.",
		strings.Repeat("word ", 30):                                strings.Repeat("word ", 15) + "word…",
	} {
		if got := titleOf(&efrv1.TurnStarted{Prompt: prompt, Terminal: after}); got != want {
			t.Errorf("%q: got %q, want %q", prompt, got, want)
		}
	}
}
