package screen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Question words a question with every reason, for a screen of some width.
func (s Style) Question(question *efrv1.Question, width int) string {
	if inquiry := question.GetInquiry(); inquiry != nil {
		return s.Inquiry(inquiry, width)
	}
	return s.subject(question, width) + s.facts(question, MergeReasons(question.GetRuling().GetReasons()), width)
}

// BriefQuestion is [Style.Question] without the reasons that only repeat what the call would do.
func (s Style) BriefQuestion(question *efrv1.Question, width int) string {
	if inquiry := question.GetInquiry(); inquiry != nil {
		return s.Inquiry(inquiry, width)
	}
	ruling := question.GetRuling()
	reasons := slices.DeleteFunc(slices.Clone(ruling.GetReasons()), func(reason string) bool {
		return slices.ContainsFunc(ruling.GetVerdicts(), func(v *efrv1.Verdict) bool { return v.GetRoutine() && v.GetReason() == reason })
	})
	return s.subject(question, width) + s.facts(question, MergeReasons(reasons), width)
}

// subject shows the whole line or diff, and then what it would do.
func (s Style) subject(question *efrv1.Question, width int) string {
	text := s.Yellow("? ") + s.Bold(Line(question.GetCall().GetTool())) + " needs your approval"
	if dir := question.GetDir(); dir != "" {
		text += s.Dim(" in " + Line(Path(dir)))
	}
	text += "\n" + s.Quote(Exact(question.GetSummary()))
	if diff := question.GetDiff(); diff != "" {
		text += s.Quote(s.Diff(diff))
	}
	ruling := question.GetRuling()
	if parts := askingParts(ruling.GetAsksFor(), question.GetSummary()); len(parts) > 0 {
		text += "  asks for: " + Line(Exact(strings.Join(parts, ", "))) + "\n"
	}
	paint := s.Bold
	if ruling.GetDangerous() {
		paint = s.Red
	}
	clauses := slices.DeleteFunc([]string{ruling.GetDescription(), question.GetUndo()}, func(clause string) bool { return clause == "" })
	return text + Labelled("  ", strings.Join(clauses, "; "), paint, width)
}

// askingParts names the commands of a line that ask. Where that is all of them, a short line needs no list, and
// that of a long line has only the first words of each.
func askingParts(parts []string, line string) []string {
	const shortLine, firstWords = 76, 2
	rest := line
	for _, part := range parts {
		rest = strings.Replace(rest, part, "", 1)
	}
	switch {
	case strings.Trim(rest, " &|;") != "":
		return parts
	case len(line) <= shortLine, len(parts) == 1:
		return nil
	}
	parts = slices.Clone(parts)
	for i, part := range parts {
		if words := strings.Fields(part); len(words) > firstWords {
			parts[i] = strings.Join(words[:firstWords], " ") + " …"
		}
	}
	return parts
}

func (s Style) facts(question *efrv1.Question, reasons []string, width int) string {
	text := Labelled("  connects to: ", question.GetHost(), nil, width)
	for _, reason := range reasons {
		text += Labelled("  why: ", reason, nil, width)
	}
	text += Labelled("  a yes grants: ", strings.Join(question.GetRuling().GetGrants(), ", "), nil, width)
	if deadline := question.GetDeadline(); deadline != nil {
		text += Labelled("  waits until ", deadline.AsTime().Local().Format(time.TimeOnly), nil, width)
	}
	return text
}

// MergeReasons makes one of the reasons that differ only in what they are about, as a glob's do.
func MergeReasons(reasons []string) (merged []string) {
	var order []string
	subjects := map[string][]string{}
	for _, reason := range reasons {
		at := max(0, strings.LastIndex(reason, ": "))
		if subjects[reason[at:]] == nil {
			order = append(order, reason[at:])
		}
		subjects[reason[at:]] = append(subjects[reason[at:]], reason[:at])
	}
	for _, why := range order {
		about := subjects[why]
		if len(about) > 3 {
			about = append(about[:2], "and more")
		}
		merged = append(merged, strings.Join(about, ", ")+why)
	}
	return merged
}

// Details lists each effect of a question's call with the rule that decided it, and the rules that a
// lasting yes would add.
func (s Style) Details(question *efrv1.Question, width int) string {
	var text string
	told := map[string]bool{}
	for _, v := range question.GetRuling().GetVerdicts() {
		effect := PathsIn(v.GetEffect())
		text += Labelled(fmt.Sprintf("  %-8s", efrv1.Name(v.GetDecision())), effect+" ("+v.GetRule()+")", nil, width)
		if why := strings.TrimPrefix(v.GetReason(), effect+": "); !told[why] {
			text += Labelled("          ", why, s.Dim, width)
			told[why] = true
		}
	}
	if rules := question.GetAlwaysRules(); rules != "" {
		text += "  c and a add:\n" + s.Quote(Exact(rules))
	}
	// The list may have pushed the question off the screen.
	return text + "  the call:\n" + s.Quote(Exact(question.GetSummary()))
}

// Labelled sets untrusted text after a label of efr's, and wraps it. Further rows are indented by more than a
// label is, so that none can pass for a line of efr's. It returns "" for no text. Paint may be nil.
func Labelled(label, text string, paint func(string) string, width int) string {
	if text == "" {
		return ""
	}
	text = Line(Exact(text))
	if paint != nil {
		text = EachWord(text, paint)
	}
	indent := label[:len(label)-len(strings.TrimLeft(label, " "))] + "    "
	if label == "" {
		indent = ""
	}
	return strings.Join(Hang(label, text, indent, width), "\n") + "\n"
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
	title := "The agent asks"
	if inquiry.GetYesOrNo() { // only efr's own questions take no words
		title = "efr asks"
	}
	return s.Yellow("? ") + s.Bold(title) + "\n" + s.Quote(strings.Join(rows, "\n"))
}
