package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/screen"
)

func newDiffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "diff", Short: "Show what the last turn here changed", Args: cobra.NoArgs}
	req := &efrv1.DiffRequest{}
	turnFlag(cmd, &req.Turn)
	raw := cmd.Flags().Bool("raw", false, "write control characters as they are, to a file or a pipe")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(a, efrv1.NewUndoServiceClient)
		if err != nil {
			return err
		}
		req.Caller = a.caller()
		stream, err := client.Diff(cmd.Context(), req)
		if err != nil {
			return err
		}
		render := safePatch
		switch {
		case term.IsTerminal(int(os.Stdout.Fd())):
			render = a.style().Diff
		case *raw:
			render = func(diff string) string { return diff }
		}
		for part, err := range received(stream) {
			if err != nil {
				return err
			}
			if _, err := fmt.Print(render(string(part.GetDiff()))); err != nil {
				return err
			}
			if turn := part.GetTurn(); turn.GetGit() {
				a.warnf("turn %d changed git's state, which a diff does not show; efr undo --dry-run --turn %[1]d does", turn.GetTurn())
			}
		}
		return nil
	}
	return cmd
}

// safePatch spells out control characters, since a pipe may end in a terminal. It keeps CRLF, so that
// git can apply the patch.
func safePatch(diff string) string {
	lines := strings.Split(diff, "\r\n")
	for i, line := range lines {
		lines[i] = screen.Text(line)
	}
	return strings.Join(lines, "\r\n")
}
