package cli

import (
	"context"
	"os"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/capture"
	"github.com/efr-dev/efr/internal/cli/recent"
)

// typedBefore reads what the shell's plugin noted of the last commands. It is nil without a plugin.
func typedBefore(ctx context.Context, commandsFile, prompt string) (*efrv1.Terminal, error) {
	if commandsFile == "" {
		return nil, nil
	}
	records, err := os.ReadFile(commandsFile)
	if err != nil {
		return nil, err
	}
	commands := recent.Parse(strings.ToValidUTF8(string(records), "\uFFFD"))
	outputs := outputsOf(ctx, commands, prompt)
	terminal := &efrv1.Terminal{}
	for i, command := range commands {
		if command.Line == "" {
			continue
		}
		typed := &efrv1.TypedCommand{Line: command.Line, Dir: command.Dir, Status: int32(command.Status)}
		if output, known := outputs[i]; known {
			terminal.Outputs = append(terminal.Outputs, &efrv1.CommandOutput{Command: typed, Text: output})
		}
		if command.Told {
			continue
		}
		terminal.Commands = append(terminal.Commands, typed)
		if i == len(commands)-1 && command.Status != 0 {
			terminal.Output = outputs[i]
		}
	}
	return terminal, nil
}

// outputsOf returns what the commands printed, by their index: all that the capture has, or else the last
// one's from the terminal's screen.
func outputsOf(ctx context.Context, commands []recent.Command, prompt string) map[int]string {
	outputs, last := map[int]string{}, len(commands)-1
	if captured, err := capture.Outputs(); err == nil {
		for i, command := range commands {
			if output, kept := captured[command.Mark]; kept {
				outputs[i] = output
			}
		}
		return outputs
	}
	// After a private command or a turn, the screen holds what those printed too.
	if last < 0 || commands[last].Line == "" || commands[last].Told {
		return nil
	}
	if output := recent.Output(recent.Screen(ctx), commands[last].Line, prompt); output != "" {
		outputs[last] = strings.ToValidUTF8(output, "\uFFFD")
	}
	return outputs
}
