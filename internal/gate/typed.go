package gate

import (
	"context"
	"encoding/json"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/tools"
)

// PrintsSecret reports whether a command that the user ran in their own shell may have printed what no
// call may read, such as a key file or a token. It only reads the line.
func (t *Turn) PrintsSecret(ctx context.Context, command *efrv1.TypedCommand) bool {
	dir := shellquote.Word(command.GetDir())
	input, _ := json.Marshal(tools.ShellInput{Command: "cd " + dir + " || exit\n" + command.GetLine()}) // plain fields
	reader := *t.Main
	reader.Mode, reader.Profile = rules.Cautious, rules.Standard
	// The call names no tool, so that a policy which withholds the shell does not keep the line from being read.
	call := t.decide(ctx, Request{Call: &efrv1.Call{Input: string(input)}, Tool: tools.Shell{}, Actor: &reader})
	if call.unreadable != nil || call.ruling.ReadsSecret() {
		return true
	}
	// A command that failed has printed why, and that is what the user asks about.
	return command.GetStatus() == 0 && call.ruling.FetchesSecret()
}
