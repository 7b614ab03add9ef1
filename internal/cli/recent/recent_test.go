package recent

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	got := Parse("0\x00/a\x00ls\n-l\x001\x00\x00\x002\x00/cut")
	if want := []Command{{Status: 0, Dir: "/a", Line: "ls\n-l"}, {Status: 1, Dir: "", Line: ""}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

var screens = []struct{ name, screen, command, want string }{
	{"plain", "$ ls\nold\n$ make\nmake: *** no rule\n$ , why?\n\n", "make", "make: *** no rule"},
	{"twice", "$ make\nfirst\n$ make\nsecond\n$ , why?", "make", "second"},
	{"the output ends in the command", "me:~% foo\nzsh: command not found: foo\nme:~% , why?", "foo", "zsh: command not found: foo"},
	{"a prompt on the right", "> make      12:00\nerror\n> , why?     12:01", "make", "error"},
	{"a prompt that changed", "➜  app git:(main) make\nerror\n➜  app git:(main) ✗ , why?", "make", "error"},
	{"sticky", "> auto 🤖 make\nerror\n> auto 🤖 why?", "make", "error"},
	{"quoted", "$ make\nerror\n$ , 'why?'", "make", "error"},
	{"several lines", "$ for a in b\n> do c; done\nerror\n$ , why?", "for a in b\ndo c; done", "error"},
	{"cleared", "private\n$ , why?", "make", ""},
	{"no prompt", "$ make\nerror", "make", ""},
}

func TestOutput(t *testing.T) {
	for _, c := range screens {
		if got := Output(c.screen, c.command, "why?"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzOutputIsPartOfTheScreen(f *testing.F) {
	for _, c := range screens {
		f.Add(c.screen, c.command, "why?")
	}
	f.Fuzz(func(t *testing.T, screen, command, prompt string) {
		Parse(screen)
		for line := range strings.SplitSeq(Output(screen, command, prompt), "\n") {
			if !strings.Contains(screen, line) {
				t.Errorf("%q is not on the screen", line)
			}
		}
	})
}
