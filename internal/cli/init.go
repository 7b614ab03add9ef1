package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/shell/bash"
	"github.com/efr-dev/efr/shell/fish"
	"github.com/efr-dev/efr/shell/zsh"
)

// plugin is what efr knows of one of the user's shells.
type plugin struct {
	// init returns the code that loads the plugin.
	init func(program string) string
	// load is the line for the start-up file, with places for efr and for the flags of efr init.
	load string
}

var (
	shellNames = []string{"zsh", "bash", "fish"}
	plugins    = map[string]plugin{
		"zsh":  {zsh.Init, `eval "$(%s init zsh%s)"`},
		"bash": {bash.Init, `eval "$(%s init bash%s)"`},
		"fish": {fish.Init, "%s init fish%s | source"},
	}
)

func newInitCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init zsh|bash|fish",
		Short: "Print the plugin for a shell",
		Long: `Print the plugin for a shell. To load it, run efr setup or add one of these lines:

  eval "$(efr init zsh)"     to ~/.zshrc
  eval "$(efr init bash)"    to ~/.bashrc
  efr init fish | source     to ~/.config/fish/config.fish`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), ValidArgs: shellNames,
	}
	captures := cmd.Flags().Bool("capture", false, "keep the last commands' output in memory, so that a prompt can ask about it in any terminal")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		program, _ := os.Executable() // without it the plugin looks only on PATH
		code := plugins[args[0]].init(program)
		if *captures {
			code += "_efr_capture\n"
		}
		_, err := os.Stdout.WriteString(code)
		return err
	}
	return cmd
}

const keysHelp = `At the prompt
  , PROMPT          ask; your last commands go along
  ,, WISH           get a command in your line editor, to run yourself
  CMD | , PROMPT    ask about a command's output
  @PATH             in a prompt, attach a file or an image
  , /NAME           send a prompt command; efr commands lists them
  ,new [PROMPT]     start a new conversation
  ,                 sticky mode, also Ctrl+Space in zsh: each line is a prompt,
                    and !CMD runs a command
  ,mode ,model ,effort ,profile [NAME|default]
                    show or choose, for this terminal
  ,undo             take the last turn back
  ,rewind           go back to before a turn, and edit its prompt
  ,resume           follow the running turn, or pick a conversation
  ,! TEXT           tell the running turn something
  ,compact          sum the conversation up, to free the model's context
  ,away             let questions wait only a while

During a turn
  type, then Enter  steer
  Esc or Ctrl+C     stop
  Ctrl+B            let the running command go on as a job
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
