package screen

import (
	"math"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func TestAQuestionShowsAllAndObeysNothing(t *testing.T) {
	long := strings.Repeat("x", 5000)
	got := Style{}.Question(&efrv1.Question{
		Call:    &efrv1.Call{Tool: "shell"},
		Summary: "rm a\r\x1b[2Kls " + long + "\n  asks for: ls\u202e",
		Ruling:  &efrv1.Ruling{AsksFor: []string{"hostnamectl", "systemctl --failed"}, Reasons: []string{"one\ntwo"}},
	}, math.MaxInt)
	want := "? shell needs your approval\n" +
		`  │ rm a\r\x1b[2Kls ` + long + "\n" +
		`  │   asks for: ls\u202e` + "\n" +
		"  asks for: hostnamectl, systemctl --failed\n" +
		`  why: one\ntwo` + "\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAQuestionNamesTheCommandsThatAsk(t *testing.T) {
	commit := "git commit -m '" + strings.Repeat("word ", 12) + "'"
	for _, c := range []struct{ line, parts, want string }{
		{"ls && touch a b c", "touch a b c", "touch a b c"},
		{"make && touch a", "make,touch a", ""},
		{"make all && " + commit, "make all," + commit, "make all,git commit …"},
	} {
		if got := strings.Join(askingParts(strings.Split(c.parts, ","), c.line), ","); got != c.want {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
	}
}
