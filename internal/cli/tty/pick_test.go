package tty

import (
	"slices"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/screen"
)

func TestAListFollowsTheKeys(t *testing.T) {
	for keys, want := range map[string][]string{
		"":                             {"❯ Fix the lexer", "  fix the parser", "  … 1 more"},
		"\x1b[A\x1b[B":                 {"  Fix the lexer", "❯ fix the parser", "  … 1 more"},
		"\x1bOB\x0e\x1b[B":             {"  fix the parser", `❯ odd\x1b[2J`},
		"\x1b[Blex FIX":                {"❯ Fix the lexer"},
		"nowhere\x1b[B":                {"  nothing matches"},
		"nowhere\x1b[B\x15parserr\x7f": {"❯ fix the parser"},
	} {
		list := pickList{items: []string{"Fix the lexer", "fix the parser", "odd\x1b[2J"}}
		for _, key := range new(decoder).feed([]byte(keys), time.Now()) {
			list.press(key)
		}
		if got := list.rows(screen.Style{}, 2); !slices.Equal(got, want) {
			t.Errorf("after %q: got %q, want %q", keys, got, want)
		}
	}
}
