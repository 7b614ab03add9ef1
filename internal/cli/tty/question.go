package tty

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

const bell = "\a"

// Reply is the user's answer to a question.
type Reply struct {
	Answer efrv1.Answer
	// Reason is a sentence for the model.
	Reason string
}

// Ask rings the bell, shows a question and waits for a deliberate answer: Enter, a paste and
// typing that was under way are none.
func (t *Terminal) Ask(ctx context.Context, question *efrv1.Question) (Reply, error) {
	defer t.callUser()()
	if inquiry := question.GetInquiry(); inquiry != nil {
		return t.inquire(ctx, inquiry)
	}
	width, height := screen.Size(t.file)
	keys, letters := t.keyHelp(question, width)
	shown := t.style.BriefQuestion(question, width)
	// The hint takes a row of its own.
	if above := screen.Rows(shown+keys, width) - height; above > 0 {
		shown += t.style.Yellow(fmt.Sprintf("  ↑ %d more lines above", above+1)) + "\n"
	}
	t.print(shown)
	letter, err := t.choose(ctx, keys, letters)
	for letter == "?" {
		t.print("?\n" + t.style.Details(question, width))
		letter, err = t.choose(ctx, keys, letters)
	}
	t.print(letter + "\n")
	switch letter {
	case "y":
		return Reply{Answer: efrv1.Answer_ANSWER_YES}, nil
	case "c":
		return Reply{Answer: efrv1.Answer_ANSWER_CONVERSATION}, nil
	case "a":
		t.print(screen.Labelled(t.style.Dim("  adding to config.toml: "), lastingRules(question), t.style.Dim, width))
		return Reply{Answer: efrv1.Answer_ANSWER_ALWAYS}, nil
	case "p":
		return Reply{Answer: efrv1.Answer_ANSWER_REGISTER}, nil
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

// callUser rings the bell and says in the title that efr waits, until restore is called.
func (t *Terminal) callUser() (restore func()) {
	t.print(bell)
	if !t.style.Color {
		return func() {}
	}
	t.print(screen.SaveTitle + screen.Title("efr needs you"))
	return func() { t.print(screen.RestoreTitle) }
}

// keyHelp offers c, a and p only where a rule or a project could lift the question, and says what each
// would add before it can be given.
func (t *Terminal) keyHelp(question *efrv1.Question, width int) (help, letters string) {
	key := func(letter string) string {
		letters += letter
		return "[" + t.style.Bold(letter) + "] "
	}
	if rules := lastingRules(question); rules != "" {
		label := "  " + key("c") + "this conversation or " + key("a") + "always, allow: "
		help += screen.Labelled(label, rules, nil, width)
	}
	if dir := question.GetRegisterDir(); dir != "" {
		help += screen.Labelled("  "+key("p")+"yes, and register ", screen.Path(dir)+" as a project", nil, width)
	}
	last := []string{key("y") + "yes", key("n") + "no", key("r") + "no, say why", key("?") + "details", t.style.Yellow(t.style.Bold("Allow?"))}
	return help + screen.Flow(last, "  ", width) + " ", letters
}

// lastingRules says what the answers c and a allow. A question that an earlier efr has stored has only their TOML.
func lastingRules(question *efrv1.Question) string {
	return cmp.Or(question.GetAlwaysDescription(), question.GetAlwaysRules())
}
