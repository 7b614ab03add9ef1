package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/screen"
)

// lineFileVariable names a file that does not exist yet. The shell's plugin sets it for a comma command,
// and looks for the file before its next prompt.
const lineFileVariable = "EFR_LINE_FILE"

// leaveInEditor has a text stand in the shell's line editor once this command has ended. It reports false
// if there is no line editor, and the caller then prints the text.
func (*app) leaveInEditor(text string) bool {
	path := os.Getenv(lineFileVariable)
	if path == "" || !term.IsTerminal(int(os.Stdout.Fd())) || tty.Background(os.Stdout) || os.Getenv("TERM") == "dumb" {
		return false
	}
	// The file may lie in /tmp, so it is made anew and through no link.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false
	}
	_, err = file.WriteString(screen.Text(strings.TrimSpace(text)))
	return errors.Join(err, file.Close()) == nil
}

// newPluginCommands are those that only the shells' plugins run.
func newPluginCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newTakeLineCommand(a), newCaptureCommand(a), newRelayCommand(a), newReclaimCommand()}
}

func newTakeLineCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "take-line FILE", Short: "Drop the keys that were typed ahead, then print the line that waits for the line editor",
		Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			line, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			if err := errors.Join(os.Remove(args[0]), tty.DropTypeahead()); err != nil {
				return err
			}
			a.printf("%s", line)
			return nil
		},
	}
}
