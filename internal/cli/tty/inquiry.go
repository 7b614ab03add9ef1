package tty

import (
	"context"
	"strconv"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// inquire puts a question of the agent's own, which takes words, an option's number, or a yes or no.
func (t *Terminal) inquire(ctx context.Context, inquiry *efrv1.Inquiry) (Reply, error) {
	t.print(t.style.Inquiry(inquiry, screen.Width(t.file)))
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
