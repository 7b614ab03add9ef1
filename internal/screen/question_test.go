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
