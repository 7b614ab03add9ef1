package tty

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/screen"
)

// inquire puts a question of the agent's own, which takes words, an option's number, or a yes or no.
func (t *Terminal) inquire(ctx context.Context, inquiry *efrv1.Inquiry) (Reply, error) {
	t.print(describeInquiry(t.style, inquiry, screen.Width(t.file)))
	no := Reply{Answer: efrv1.Answer_ANSWER_NO}
	if inquiry.GetYesOrNo() {
		if yes, err := t.Confirm(ctx, "Go on?"); !yes {
			return no, err
		}
		return Reply{Answer: efrv1.Answer_ANSWER_YES}, nil
	}
	if err := t.discardTypeahead(); err != nil {
		return no, err
	}
	options, prompt := inquiry.GetOptions(), "Your answer:"
	if len(options) > 0 {
		prompt = "A number, or your own words:"
	}
	for {
		line, err := t.ReadLine(ctx, t.style.Yellow("? ")+t.style.Bold(prompt)+" ", true)
		if err != nil {
			return no, err
		}
		line = strings.TrimSpace(strings.ToValidUTF8(line, "?"))
		if n, err := strconv.Atoi(line); err == nil && n >= 1 && n <= len(options) {
			line = options[n-1]
		}
		if line != "" { // Enter alone is no answer
			return Reply{Answer: efrv1.Answer_ANSWER_YES, Reason: line}, nil
		}
	}
}

// describeInquiry keeps the model's words behind a bar, so that they cannot pass for a question of efr's.
func describeInquiry(style screen.Style, inquiry *efrv1.Inquiry, width int) string {
	const bar = 4
	var rows []string
	for line := range strings.SplitSeq(screen.Text(strings.TrimSpace(inquiry.GetText())), "\n") {
		rows = append(rows, screen.Hang("", line, "", width-bar)...)
	}
	for i, option := range inquiry.GetOptions() {
		rows = append(rows, screen.Hang(fmt.Sprintf("%d. ", i+1), screen.Line(option), "   ", width-bar)...)
	}
	return style.Yellow("? ") + style.Bold("The agent asks") + "\n" + quote(style, strings.Join(rows, "\n"))
}
