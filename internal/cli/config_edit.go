package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/internal/config"
)

func newConfigEdit(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "edit",
		Short: "Edit config.toml in $VISUAL or $EDITOR; it is saved only once it is in order",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			paths, err := a.pathsToChange()
			if err != nil {
				return err
			}
			draft, err := config.NewDraft(paths)
			if err != nil {
				return err
			}
			// Ctrl+C belongs to the editor.
			signal.Notify(make(chan os.Signal, 1), os.Interrupt)
			a.ownSignals()
			if err := a.editUntilSaved(cmd.Context(), draft); err != nil {
				return draft.Abandon(err)
			}
			a.warnIfHeld(cmd.Context())
			return nil
		},
	}
}

func (a *app) editUntilSaved(ctx context.Context, draft *config.Draft) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	for {
		// The variable may hold arguments, as in "code --wait", so a shell reads it, as for git.
		run := exec.CommandContext(ctx, "/bin/sh", "-c", editor+` "$1"`, "sh", draft.Path)
		run.Stdin, run.Stdout, run.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := run.Run(); err != nil {
			return fmt.Errorf("the editor %s failed: %w; set EDITOR to choose another", editor, err)
		}
		err := draft.Check()
		if err == nil {
			return draft.Save()
		}
		if again, _ := a.confirm(ctx, err.Error()+"\nEdit it again?"); !again {
			return err
		}
	}
}
