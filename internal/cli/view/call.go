package view

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

const (
	// keptOutput holds more than the rows that are shown, and keeps memory flat under any flood.
	keptOutput  = 8 << 10
	outputRows  = 5
	successRows = 3
	maxDiffRows = 40
)

// The tools whose calls are shown in a way of their own.
const (
	shellTool        = "shell"
	suggestTool      = "suggest"
	goOnTool         = "go_on"
	recentOutputTool = "recent_output"
)

// openCall is a tool call that has not finished.
type openCall struct {
	id, tool, summary string
	delegated         bool
	ruling            *efrv1.Ruling
	answer            *efrv1.Answered
	placement         efrv1.Placement
	started           time.Time
	output            []byte
	// lineCount counts the lines of all the output, of which only the end is kept.
	lineCount int
	// announced says that a plain view has named the call while it ran, and asked that its diff was shown.
	announced, asked bool
}

func (c *openCall) addOutput(data []byte) {
	c.lineCount += bytes.Count(data, []byte("\n"))
	c.output = append(c.output, data[max(0, len(data)-keptOutput):]...)
	if extra := len(c.output) - keptOutput; extra > 0 {
		c.output = slices.Delete(c.output, 0, extra)
	}
}

// runsLine reports whether the call is a command line: the model's, or that of a hook which checks its work.
func (c *openCall) runsLine() bool {
	return c.tool == shellTool || c.tool == "after_call" || c.tool == "turn_end"
}

func (c *openCall) runsLong(now time.Time) bool {
	return !c.started.IsZero() && now.Sub(c.started) >= longCall
}

// title is the tool and what it acts on, as one line.
func (c *openCall) title(style screen.Style) string {
	name := screen.Line(c.tool)
	switch {
	case c.summary == "":
	case c.tool == shellTool:
		name = "$"
	case c.runsLine():
		name += " $"
	case c.tool == goOnTool:
		name = "go on?"
	}
	first, _, more := strings.Cut(strings.TrimSpace(c.summary), "\n")
	if more {
		first += " …"
	}
	return style.Bold(name) + " " + screen.Line(expandTabs(first))
}

func (c *openCall) indent() string {
	if c.delegated {
		return "  "
	}
	return ""
}

// how says where the call runs and who let it.
func (c *openCall) how() []string {
	var facts []string
	switch {
	case !c.runsLine():
	case c.placement == efrv1.Placement_PLACEMENT_SANDBOX:
		facts = append(facts, "sandbox")
	case c.placement == efrv1.Placement_PLACEMENT_HELD && len(c.ruling.GetGrants()) > 0: // it writes by a redirection
		facts = append(facts, "confined")
	case c.placement == efrv1.Placement_PLACEMENT_HELD:
		facts = append(facts, "read-only")
	case c.placement == efrv1.Placement_PLACEMENT_USER && c.ruling.GetMode() == efrv1.Mode_MODE_AUTO:
		facts = append(facts, "outside the sandbox")
	case c.placement == efrv1.Placement_PLACEMENT_USER:
		facts = append(facts, "as you")
	}
	if c.answer != nil {
		facts = append(facts, answerWords(c.answer))
	}
	return facts
}

func answerWords(answer *efrv1.Answered) string {
	var who string
	switch answer.GetBy() {
	case efrv1.Answerer_ANSWERER_TIMEOUT:
		return "no answer in time"
	case efrv1.Answerer_ANSWERER_NOBODY:
		return "nobody answered"
	case efrv1.Answerer_ANSWERER_USER:
		who = "you"
	default:
		who = "the " + efrv1.Name(answer.GetBy())
	}
	switch answer.GetAnswer() {
	case efrv1.Answer_ANSWER_NO:
		return "refused by " + who
	case efrv1.Answer_ANSWER_EDIT:
		return "edited by " + who
	default:
		return "approved by " + who
	}
}

// row sets a call's title and facts on one row. The title gives way, down to a useful length.
func (v *Text) row(c *openCall, sign string, facts []string) []string {
	const leastTitle = 24
	title, tail := c.indent()+sign+" "+c.title(v.style), ""
	if len(facts) > 0 {
		tail = " · " + strings.Join(facts, " · ")
	}
	room := v.width - ansi.StringWidth(tail)
	if room >= min(leastTitle, ansi.StringWidth(title)) {
		return []string{ansi.Truncate(title, room, "…") + v.style.Dim(tail)}
	}
	below := screen.Hang(c.indent()+"  ", screen.EachWord(strings.Join(facts, " · "), v.style.Dim), c.indent()+"  ", v.width)
	return append([]string{ansi.Truncate(title, v.width, "…")}, below...)
}

// finishCall writes a call's line, with the end of its output, its diff or why it did not run.
func (v *Text) finishCall(c *openCall, end *efrv1.CallFinished) {
	switch succeeded := end.GetOutcome() == efrv1.Outcome_OUTCOME_OK; {
	case len(end.GetChecklist()) > 0:
		v.checklist(c.indent(), end.GetChecklist())
		return
	case succeeded && c.tool == recentOutputTool:
		v.canvas.Line(v.style.Dim(ansi.Truncate(c.indent()+"sent along: the output of "+screen.Line(c.summary), v.width, "…")))
		return
	case succeeded && c.tool == suggestTool && !v.Prompts:
		return // it is offered when the turn has ended
	}
	sign, facts := v.style.Red("✗"), c.how()
	output, why := lastLines(string(c.output), outputRows), []string(nil)
	switch end.GetOutcome() {
	case efrv1.Outcome_OUTCOME_OK:
		sign, output = v.style.Green("✓"), lastLines(string(c.output), successRows)
	case efrv1.Outcome_OUTCOME_DENIED:
		facts, why = append(facts, "denied"), []string{end.GetResult()}
		if c.ruling.GetDecision() == efrv1.Decision_DECISION_DENY {
			why = c.ruling.GetReasons()
		}
	case efrv1.Outcome_OUTCOME_REFUSED:
		facts = append(facts, "not run")
		if c.answer.GetBy() != efrv1.Answerer_ANSWERER_USER {
			why = []string{c.answer.GetReason()}
		}
	case efrv1.Outcome_OUTCOME_INTERRUPTED:
		facts = append(facts, "interrupted")
	default:
		if code := end.GetExitCode(); code != 0 {
			facts = append(facts, fmt.Sprintf("exit %d", code))
		} else {
			facts = append(facts, "failed")
		}
		if len(c.output) == 0 && !c.announced {
			why = lastLines(end.GetResult(), outputRows)
		}
	}
	if took := time.Duration(end.GetDurationMs()) * time.Millisecond; took >= time.Second {
		facts = append(facts, duration(took))
	}

	v.lines(v.row(c, sign, facts))
	if earlier := c.lineCount - len(output); earlier > 0 && len(output) == outputRows && !c.announced {
		v.lines(v.outputRows(c, []string{fmt.Sprintf("… %d more lines; efr show %.6s", earlier, c.id)}))
	}
	v.lines(v.outputRows(c, output))
	for _, reason := range why {
		for line := range strings.Lines(screen.Text(reason)) {
			v.lines(screen.Hang(c.indent()+"  ", screen.EachWord(strings.TrimSpace(line), v.style.Dim), c.indent()+"  ", v.width))
		}
	}
	if !c.asked {
		v.diff(c, end.GetDiff())
	}
}

func (v *Text) outputRows(c *openCall, lines []string) []string {
	rows := make([]string, len(lines))
	for i, line := range lines {
		rows[i] = v.style.Dim(ansi.Truncate(c.indent()+"  │ "+line, v.width, "…"))
	}
	return rows
}

func (v *Text) diff(c *openCall, diff string) {
	if diff == "" {
		return
	}
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	header := 0
	// The call's line has named the file.
	if len(lines) > 2 && strings.HasPrefix(diff, "--- ") && !strings.Contains(diff, "\n--- ") {
		header = 2
	}
	shown := lines[:min(len(lines), header+maxDiffRows)]
	for _, line := range strings.Split(v.style.Diff(expandTabs(strings.Join(shown, "\n"))), "\n")[header:] {
		v.canvas.Line(c.indent() + "  " + ansi.Truncate(line, v.width-len(c.indent())-2, "…"))
	}
	if left := len(lines) - len(shown); left > 0 {
		v.canvas.Line(c.indent() + v.style.Dim(fmt.Sprintf("  … %d more lines; efr diff shows them", left)))
	}
}

// lastLines returns the end of a command's output as safe lines: without its colours, and of a
// progress bar only the last state.
func lastLines(output string, count int) []string {
	var lines []string
	for _, line := range slices.Backward(strings.Split(output[max(0, len(output)-keptOutput):], "\n")) {
		line = strings.TrimRight(line, "\r")
		line = strings.TrimRight(ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:]), " \t")
		if line != "" && len(lines) < count {
			lines = append(lines, screen.Line(expandTabs(line)))
		}
	}
	slices.Reverse(lines)
	return lines
}
