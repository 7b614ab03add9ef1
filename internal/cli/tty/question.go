package tty

import (
	"context"
	"math"
	"strings"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/screen"
)

const bell = "\a"

// Reply is the user's answer to a question.
type Reply struct {
	Answer efrv1.Answer
	// Reason is a sentence for the model.
	Reason string
}

// Ask rings the bell, shows a question whole and waits for a deliberate answer: Enter, a paste and
// typing that was under way are none.
func (t *Terminal) Ask(ctx context.Context, question *efrv1.Question) (Reply, error) {
	t.print(bell + describe(t.style, question, screen.Width(t.file)))
	keys, letters := t.keyHelp(question.GetAlwaysRules() != "")
	letter, err := t.choose(ctx, keys, letters)
	t.print(letter + "\n")
	switch letter {
	case "y":
		return Reply{Answer: efrv1.Answer_ANSWER_YES}, nil
	case "c":
		return Reply{Answer: efrv1.Answer_ANSWER_CONVERSATION}, nil
	case "a":
		t.print(t.style.Dim("  adding to config.toml:") + "\n" + quote(t.style, screen.Exact(question.GetAlwaysRules())))
		return Reply{Answer: efrv1.Answer_ANSWER_ALWAYS}, nil
	case "r":
		reason, err := t.ReadLine(ctx, "  tell the model why: ", true)
		return Reply{Answer: efrv1.Answer_ANSWER_NO, Reason: strings.ToValidUTF8(reason, "?")}, err
	}
	return Reply{Answer: efrv1.Answer_ANSWER_NO}, err
}

// Password shows the prompt of a running command and reads the line that it waits for.
func (t *Terminal) Password(ctx context.Context, prompt *efrv1.PasswordPrompt) ([]byte, error) {
	if err := t.discardTypeahead(); err != nil {
		return nil, err
	}
	line, err := t.ReadLine(ctx, bell+t.style.Yellow("? ")+strings.TrimSpace(screen.Text(prompt.GetPrompt()))+" ", prompt.GetEcho())
	return []byte(line), err
}

// keyHelp offers c and a only where a rule could lift the question.
func (t *Terminal) keyHelp(lasting bool) (help, letters string) {
	key := func(letter, meaning string) string { return "[" + t.style.Bold(letter) + "] " + meaning }
	keys, letters := []string{key("y", "yes"), key("n", "no")}, "ynr"
	if lasting {
		keys, letters = append(keys, key("c", "this conversation"), key("a", "always")), "yncar"
	}
	keys = append(keys, key("r", "no, say why"))
	return screen.Flow(keys, "  ", screen.Width(t.file)) + "\n" + t.style.Yellow("? ") + t.style.Bold("Allow?") + " ", letters
}

// Describe renders a question: the whole line or diff, and below it what in it asks and why, so that a
// long line cannot push that off the screen.
func Describe(style screen.Style, question *efrv1.Question) string {
	return describe(style, question, math.MaxInt)
}

func describe(style screen.Style, question *efrv1.Question, width int) string {
	var out strings.Builder
	out.WriteString(style.Yellow("? ") + style.Bold(screen.Line(question.GetCall().GetTool())) + " needs your approval")
	if dir := question.GetDir(); dir != "" {
		out.WriteString(style.Dim(" in " + screen.Line(screen.Path(dir))))
	}
	out.WriteString("\n" + quote(style, screen.Exact(question.GetSummary())))
	if diff := question.GetDiff(); diff != "" {
		out.WriteString(quote(style, style.Diff(diff)))
	}

	ruling := question.GetRuling()
	detail := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			out.WriteString("  " + label + screen.Line(screen.Exact(text)) + "\n")
		}
	}
	detail("connects to: ", question.GetHost())
	detail("asks for: ", ruling.GetAsksFor()...)
	for _, reason := range ruling.GetReasons() {
		out.WriteString(strings.Join(screen.Hang("  why: ", screen.Line(screen.Exact(reason)), "       ", width), "\n") + "\n")
	}
	detail("a yes grants: ", ruling.GetGrants()...)
	if deadline := question.GetDeadline(); deadline != nil {
		detail("waits until ", deadline.AsTime().Local().Format(time.TimeOnly))
	}
	return out.String()
}

// quote puts a bar before each line, so that none can pass for a line of efr's.
func quote(style screen.Style, text string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		out.WriteString(style.Yellow("  │ ") + line + "\n")
	}
	return out.String()
}
