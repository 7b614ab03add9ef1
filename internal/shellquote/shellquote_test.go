package shellquote

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEachShellReadsTheWordsBack(t *testing.T) {
	words := []string{
		"", "plain", "a b", "it's", "''", `it's "$HOME" \ !! ` + "`id`", "$(id)", "*", "=ls", "~", "a;b", "#", "{a,b}", "if", "--x=y",
		"two\nlines", "'\n'", "\t", "\x1b[0m", "é", "no\u00a0break", "\xff",
	}
	for _, shell := range [][]string{{"sh", "-c"}, {"bash", "-c"}, {"zsh", "-fc"}, {"zsh", "-o", "rcquotes", "-fc"}} {
		for _, locale := range []string{"C", "C.UTF-8"} {
			cmd := exec.Command(shell[0], append(shell[1:], `printf '%s\0' `+Join(words))...)
			cmd.Env = []string{"LC_ALL=" + locale}
			out, err := cmd.Output()
			if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
				t.Errorf("%v in %s: got %q, %v; want %q", shell, locale, out, err, want)
			}
		}
	}
}
