package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/shell/zsh"
)

func newInitCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "init zsh",
		Short: "Print the zsh plugin",
		Long:  "Print the zsh plugin. To load it, add this line to ~/.zshrc:\n\n  eval \"$(efr init zsh)\"",
		Args:  cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"zsh"},
		RunE: func(*cobra.Command, []string) error {
			program, _ := os.Executable() // without it the plugin looks only on PATH
			_, err := os.Stdout.WriteString(zsh.Init(program))
			return err
		},
	}
}
