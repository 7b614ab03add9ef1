package view

import (
	"fmt"
	"io"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// Reply shows only a turn's last reply, for a pipeline. Warnings and the calls that were refused go to
// Err, since the reply may not name them.
type Reply struct {
	Out, Err io.Writer

	text string
	// unfinished says that the next reply goes on from the text.
	unfinished bool
	// summaries holds what each unfinished call is about.
	summaries map[string]string
	err       error
}

// Show takes the next event.
func (v *Reply) Show(event *efrv1.Event) {
	if v.summaries == nil {
		v.summaries = map[string]string{}
	}
	switch {
	case event.GetCallDecided() != nil:
		decided := event.GetCallDecided()
		v.summaries[decided.GetCall().GetId()] = decided.GetCall().GetTool() + " " + decided.GetSummary()
	case event.GetCallFinished() != nil:
		end := event.GetCallFinished()
		if outcome := end.GetOutcome(); outcome == efrv1.Outcome_OUTCOME_DENIED || outcome == efrv1.Outcome_OUTCOME_REFUSED {
			why, _, _ := strings.Cut(end.GetResult(), "\n")
			fmt.Fprintln(v.Err, screen.Line(fmt.Sprintf("efr: refused: %.200s: %s", v.summaries[end.GetCallId()], why)))
		}
		delete(v.summaries, end.GetCallId())
	case event.GetHostReached() != nil && !event.GetHostReached().GetAllowed():
		fmt.Fprintln(v.Err, screen.Line("efr: refused: a connection to "+event.GetHostReached().GetHost()))
	case event.GetNotice().GetWarning():
		fmt.Fprintln(v.Err, screen.Text("efr: "+event.GetNotice().GetText()))
	case event.GetDelegate() != "":
	case event.GetModelReplied() != nil:
		if !v.unfinished {
			v.text = ""
		}
		v.text += event.GetModelReplied().GetText()
		v.unfinished = event.GetModelReplied().GetUnfinished()
	case event.GetTurnEnded().GetEnding() == efrv1.Ending_ENDING_DONE:
		_, v.err = io.WriteString(v.Out, screen.Text(strings.TrimSpace(v.text))+"\n")
	}
}

// Draw returns the error in writing.
func (v *Reply) Draw(Input) error { return v.err }
