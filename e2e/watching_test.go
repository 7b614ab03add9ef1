package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestShowPrintsACallsWholeOutput(t *testing.T) {
	d := newDesk(t, "", modeltest.Shell("cat long.txt missing"), modeltest.Say("done"))
	d.Write("app/long.txt", strings.Repeat("before\n", 50)+"error: in the middle\n"+strings.Repeat("after\n", 50))
	screen := d.efr("send", "look")
	d.wantExit(screen, 0)
	d.wantIn(screen.Text(), "in the middle", false)
	screen.Expect("efr show")
	d.wantIn(d.MustEfr(d.app, "show"), "error: in the middle", true)
}

func TestTheViewShowsReasoningAndTheContext(t *testing.T) {
	rest := make(chan struct{})
	d := newDesk(t, "", modeltest.Shell("ls"), modeltest.Reply{Reasoning: "weighing the two ways", Pause: rest})
	screen := d.efr("send", "think")
	screen.Expect("weighing the two ways")
	screen.Match(`context \d+%`)
	close(rest)
	screen.Wait()
}

func TestTheAgentsChecklistAndQuestion(t *testing.T) {
	d := newDesk(t, "",
		modeltest.Call("checklist", `{"items": [{"text": "read the code", "state": "done"}, {"text": "choose a name", "state": "doing"}]}`),
		modeltest.Call("ask_user", `{"question": "Which name?", "options": ["north", "south"]}`),
		modeltest.Call("checklist", `{"items": [{"text": "choose a name", "state": "done"}]}`),
		modeltest.Say("done"))
	screen := d.efr("send", "name it")
	screen.Match(`read the code\n.*choose a name(?s:.*)Which name\?(?s:.*)south`)
	screen.Expect("your own words:")
	screen.Type("2\r")
	d.wantExit(screen, 0)
	d.wantIn(d.model.Requests()[2].Last(), "south", true)
}

func TestEscapeInterrupts(t *testing.T) {
	d := newDesk(t, "", modeltest.Hang("so far"))
	screen := d.efr("send", "go")
	screen.Expect("so far")
	screen.Type("\x1b")
	d.wantExit(screen, 130)
}

func TestACommaCommandDuringATurnIsNoSteer(t *testing.T) {
	rest := make(chan struct{})
	d := newDesk(t, "", modeltest.Reply{Text: "so far", Pause: rest})
	screen := d.efr("send", "go")
	screen.Expect("so far")
	screen.Type(",mode manual\r")
	screen.Expect("mode = manual")
	close(rest)
	d.wantExit(screen, 0)
	d.wantIn(d.lastRequest(), ",mode", false)
	d.wantIn(d.MustEfr(d.app, "mode"), "mode = manual", true)
}

func TestALongQuestionSaysWhatLiesAboveAndRings(t *testing.T) {
	var line strings.Builder
	for i := range 60 {
		fmt.Fprintf(&line, "touch f%d\n", i)
	}
	d := newDesk(t, "", modeltest.Shell(line.String()), modeltest.Say("done"))
	screen := d.efr("send", "go")
	screen.Match(`\d+ (more )?lines.* above`)
	rig.Eventually(t, "the bell and the title", func() bool {
		return strings.Contains(screen.Raw(), "\a") && strings.Contains(screen.Raw(), "\x1b]2;")
	})
	screen.Expect("Allow?")
	screen.Type("n")
	d.wantExit(screen, 0)
}
