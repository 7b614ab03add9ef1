package screen

import (
	"fmt"
	"strings"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Question words a question for a screen of some width.
func (s Style) Question(question *efrv1.Question, width int) string {
	if inquiry := question.GetInquiry(); inquiry != nil {
		return s.Inquiry(inquiry, width)
	}
	var out strings.Builder
	out.WriteString(s.Yellow("? ") + s.Bold(Line(question.GetCall().GetTool())) + " needs your approval")
	if dir := question.GetDir(); dir != "" {
		out.WriteString(s.Dim(" in " + Line(Path(dir))))
	}
	out.WriteString("\n" + s.Quote(Exact(question.GetSummary())))
	if diff := question.GetDiff(); diff != "" {
		out.WriteString(s.Quote(s.Diff(diff)))
	}

	ruling := question.GetRuling()
	detail := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			out.WriteString("  " + label + Line(Exact(text)) + "\n")
		}
	}
	detail("connects to: ", question.GetHost())
	detail("asks for: ", ruling.GetAsksFor()...)
	for _, reason := range ruling.GetReasons() {
		out.WriteString(strings.Join(Hang("  why: ", Line(Exact(reason)), "       ", width), "\n") + "\n")
	}
	detail("a yes grants: ", ruling.GetGrants()...)
	if deadline := question.GetDeadline(); deadline != nil {
		detail("waits until ", deadline.AsTime().Local().Format(time.TimeOnly))
	}
	return out.String()
}

// Quote puts a bar before each line, so that none can pass for a line of efr's.
func (s Style) Quote(text string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		out.WriteString(s.Yellow("  │ ") + line + "\n")
	}
	return out.String()
}

// Inquiry words a question of the agent's own.
func (s Style) Inquiry(inquiry *efrv1.Inquiry, width int) string {
	const bar = 4
	var rows []string
	for line := range strings.SplitSeq(Text(strings.TrimSpace(inquiry.GetText())), "\n") {
		rows = append(rows, Hang("", line, "", width-bar)...)
	}
	for i, option := range inquiry.GetOptions() {
		rows = append(rows, Hang(fmt.Sprintf("%d. ", i+1), Line(option), "   ", width-bar)...)
	}
	return s.Yellow("? ") + s.Bold("The agent asks") + "\n" + s.Quote(strings.Join(rows, "\n"))
}
