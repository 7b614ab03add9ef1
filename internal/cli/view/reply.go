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
	// open holds the calls that have not finished, by their ids.
	open map[string]*efrv1.CallDecided
	err  error
}

// Show takes the next event.
func (v *Reply) Show(event *efrv1.Event) {
	if v.open == nil {
		v.open = map[string]*efrv1.CallDecided{}
	}
	switch {
	case event.GetCallDecided() != nil:
		v.open[event.GetCallDecided().GetCall().GetId()] = event.GetCallDecided()
	case event.GetCallFinished() != nil:
		end := event.GetCallFinished()
		if outcome := end.GetOutcome(); outcome == efrv1.Outcome_OUTCOME_DENIED || outcome == efrv1.Outcome_OUTCOME_REFUSED {
			fmt.Fprintln(v.Err, screen.Line(refusal(v.open[end.GetCallId()], end)))
		}
		delete(v.open, end.GetCallId())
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

// refusal says in one sentence why a call did not run. Its result lists a reason for each file of a glob.
func refusal(decided *efrv1.CallDecided, end *efrv1.CallFinished) string {
	why, _, _ := strings.Cut(end.GetResult(), "\n")
	reasons := decided.GetRuling().GetReasons()
	why = strings.Replace(why, strings.Join(reasons, "; "), strings.Join(screen.MergeReasons(reasons), "; "), 1)
	return fmt.Sprintf("efr: refused: %s %.200s: %s", decided.GetCall().GetTool(), decided.GetSummary(), why)
}

// Draw returns the error in writing.
func (v *Reply) Draw(Input) error { return v.err }
