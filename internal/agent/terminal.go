package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// maxTyped bounds one recent command. maxFailedOutput bounds the output that goes along unasked, and
// maxAskedOutput one that the model asks for.
const maxTyped, maxFailedOutput, maxAskedOutput = 2 << 10, 8 << 10, 32 << 10

const withheldOutput = "[left out: the command reads or prints a secret, or may; the user can pipe it into a prompt]"

// takeTerminal returns what the log and the model get of all that a terminal has told: what the config
// allows, with secrets hidden. The outputs that the model may ask for stay with the agent, in memory.
func (a *Agent) takeTerminal(ctx context.Context, told *efrv1.Terminal) *efrv1.Terminal {
	keys := a.turn.Setup.Config.Shell
	if keys.RecentOutput {
		a.outputs = lastOf(told.GetOutputs(), keys.RecentCommands)
	}
	commands := lastOf(told.GetCommands(), keys.RecentCommands)
	if len(commands) == 0 && told.GetSuggestFor() == "" {
		return nil
	}
	// Hiding comes before each cut, which could leave half a secret that nothing recognises.
	a.turn.LearnSecrets(a.turn.Scope(ctx, a.turn.Main))
	allowed := &efrv1.Terminal{SuggestFor: told.SuggestFor}
	for _, command := range commands {
		allowed.Commands = append(allowed.Commands, &efrv1.TypedCommand{Line: a.typedLine(command), Dir: command.Dir, Status: command.Status})
	}
	if keys.RecentOutput && len(commands) > 0 && told.Output != "" {
		allowed.Output = a.printed(ctx, commands[len(commands)-1], told.Output, maxFailedOutput)
	}
	return allowed
}

func lastOf[T any](list []T, count int) []T { return list[max(0, len(list)-count):] }

func (a *Agent) withoutSecrets(text string) string {
	text, _ = redact.Keys(a.turn.Hide(text))
	return text
}

func (a *Agent) typedLine(command *efrv1.TypedCommand) string {
	return shorten(a.withoutSecrets(redact.CommandLine(command.GetLine())), maxTyped)
}

// printed is a command's output as the model may read it.
func (a *Agent) printed(ctx context.Context, command *efrv1.TypedCommand, output string, size int) string {
	if a.turn.PrintsSecret(ctx, command) {
		return withheldOutput
	}
	return shorten(a.withoutSecrets(output), size)
}

// typed words what the user did in their terminal, and that they want a command, or returns "".
func typed(terminal *efrv1.Terminal) string {
	var lines []string
	if len(terminal.GetCommands()) > 0 {
		lines = append(lines, "[efr] Since their last prompt, the user ran these commands in their own shell:")
	}
	for _, command := range terminal.GetCommands() {
		lines = append(lines, fmt.Sprintf("$ %s\n  (in %s, exit status %d)", command.Line, command.Dir, command.Status))
	}
	if terminal.GetOutput() != "" {
		lines = append(lines, "The last one printed:\n<output>\n"+terminal.Output+"\n</output>")
	}
	if shell := terminal.GetSuggestFor(); shell != "" {
		lines = append(lines, "[efr] The user wants a command for the next message, to run themselves in "+shell+". Do not do the work. "+
			"Look around only if you must, call suggest with one command, and then end with at most one short sentence.")
	}
	return strings.Join(lines, "\n")
}

// sentAlong tells the user what goes to the model from their terminal, or returns "".
func sentAlong(terminal *efrv1.Terminal) string {
	count := len(terminal.GetCommands())
	if count == 0 {
		return ""
	}
	told := fmt.Sprintf("sent along: %d recent commands", count)
	if count == 1 {
		told = "sent along: 1 recent command"
	}
	if terminal.Output != "" && terminal.Output != withheldOutput {
		told += ", and the output of the last"
	}
	return told
}

// recentOutput is the tool with which the model asks what a command of the user's printed.
type recentOutput struct{ agent *Agent }

func (recentOutput) Spec() model.Tool {
	return model.Tool{
		Name: "recent_output",
		Description: "Read what one of the user's last commands printed in their own terminal. Use it when they speak of an output " +
			"that you have not seen, rather than run the command again.",
		Schema: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string",` +
			`"description":"A part of the command line. The latest that holds it is taken; by default the last of all."}}}`),
	}
}

func (r recentOutput) Prepare(_ context.Context, _ *tools.Scope, input []byte) (*tools.Prepared, error) {
	var in struct {
		Command string `json:"command"`
	}
	if err := json.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	found, err := r.find(strings.TrimSpace(in.Command))
	if err != nil {
		return nil, err
	}
	line := r.agent.typedLine(found.Command)
	return &tools.Prepared{
		Summary: line, Effects: []rules.Effect{{Kind: rules.Converse, Source: rules.FromAgent}},
		Run: func(ctx context.Context, _ tools.Permit) (tools.Result, error) {
			output := r.agent.printed(ctx, found.Command, found.Text, maxAskedOutput)
			if output == withheldOutput {
				return tools.Result{Text: output, Failed: true}, nil
			}
			return tools.Result{Text: fmt.Sprintf("$ %s\n  (exit status %d)\n<output>\n%s\n</output>", line, found.Command.GetStatus(), output)}, nil
		},
	}, nil
}

// find matches the lines as the model sees them, so that it cannot probe for a secret in one.
func (r recentOutput) find(part string) (*efrv1.CommandOutput, error) {
	var lines []string
	for _, output := range slices.Backward(r.agent.outputs) {
		line := r.agent.typedLine(output.Command)
		if strings.Contains(line, part) {
			return output, nil
		}
		lines = append(lines, "$ "+line)
	}
	if len(lines) == 0 {
		return nil, errors.New("efr has no output from this terminal; the user can pipe a command into a prompt, or switch on capture with efr setup")
	}
	return nil, errors.New("efr has only the output of these commands, the latest first:\n" + strings.Join(lines, "\n"))
}
