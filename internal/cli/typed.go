package cli

import (
	"context"
	"os"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/recent"
)

// typedBefore reads what the shell's plugin noted since the last prompt. It is nil without a plugin.
func typedBefore(ctx context.Context, commandsFile, prompt string) (*efrv1.Terminal, error) {
	if commandsFile == "" {
		return nil, nil
	}
	records, err := os.ReadFile(commandsFile)
	if err != nil {
		return nil, err
	}
	terminal := &efrv1.Terminal{}
	var last recent.Command
	for _, last = range recent.Parse(strings.ToValidUTF8(string(records), "\uFFFD")) {
		if last.Line != "" {
			terminal.Commands = append(terminal.Commands, &efrv1.TypedCommand{Line: last.Line, Dir: last.Dir, Status: int32(last.Status)})
		}
	}
	// After a private command the screen holds its output too, so nothing of it is read.
	if last.Line != "" && last.Status != 0 {
		terminal.Output = strings.ToValidUTF8(recent.Output(recent.Screen(ctx), last.Line, prompt), "\uFFFD")
	}
	return terminal, nil
}
