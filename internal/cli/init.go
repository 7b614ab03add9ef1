package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/shell/bash"
	"github.com/efr-dev/efr/shell/fish"
	"github.com/efr-dev/efr/shell/zsh"
)

func newInitCommand(*app) *cobra.Command {
	plugins := map[string]func(program string) string{"zsh": zsh.Init, "bash": bash.Init, "fish": fish.Init}
	return &cobra.Command{
		Use:   "init zsh|bash|fish",
		Short: "Print the plugin for a shell",
		Long: `Print the plugin for a shell. To load it, add one of these lines:

  eval "$(efr init zsh)"     to ~/.zshrc
  eval "$(efr init bash)"    to ~/.bashrc
  efr init fish | source     to ~/.config/fish/config.fish`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"zsh", "bash", "fish"},
		RunE: func(_ *cobra.Command, args []string) error {
			program, _ := os.Executable() // without it the plugin looks only on PATH
			_, err := os.Stdout.WriteString(plugins[args[0]](program))
			return err
		},
	}
}

const keysHelp = `At the prompt
  , PROMPT          ask; your last commands go along
  CMD | , PROMPT    ask about a command's output
  @PATH             in a prompt, attach a file or an image
  ,new [PROMPT]     start a new conversation
  ,                 sticky mode, also Ctrl+Space in zsh: each line is a prompt,
                    and !CMD runs a command
  ,mode ,model ,effort ,profile [NAME|default]
                    show or choose, for this terminal
  ,undo             take the last turn back
  ,resume           follow the running turn, or show the last one
  ,! TEXT           tell the running turn something
  ,compact          sum the conversation up, to free the model's context
  ,away             let questions wait only a while

During a turn
  type, then Enter  steer
  Esc or Ctrl+C     stop
  Ctrl+Z            leave it running

Afterwards
  efr diff          what the turn changed
  efr show [CALL]   a call's whole output
  efr --help        every command
`

func newKeysCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "keys", Short: "List the comma commands and the keys of a turn", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { a.printf("%s", keysHelp) },
	}
}
