// Package cli is the efr command: a thin client of efrd's API.
//
// A command returns errors; [Main] alone prints them and picks the exit code. Every command is
// built at each start, so a constructor does no I/O.
package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/internal/buildinfo"
)

const introduction = `efr is an AI agent in your shell, behind a permission gate.

  efr setup                 choose a model, and add the plugin to your shell
  ,, list large files       get a command to run yourself
  , fix the failing test    send a prompt
  efr undo                  take the turn back`

// Main runs efr with the arguments after the program's name, and returns its exit code.
func Main(args []string) int {
	a := &app{}
	ctx, stop := a.watchInterrupt(context.Background())
	defer stop()

	// Cobra's own answer has other words, and a template for it would keep the linker from dropping unused methods.
	if len(args) == 1 && (args[0] == "--version" || args[0] == "-v") {
		args = []string{"version"}
	}
	root := newRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.running {
		err = usagef("%v\n%s --help shows the usage", err, cmd.CommandPath())
	}
	if err != nil && ctx.Err() != nil {
		err = exitCode(exitInterrupted)
	}
	return a.report(cmd, err)
}

// Root returns the tree of commands, for tools that document it.
func Root() *cobra.Command { return newRoot(&app{}) }

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "efr",
		Short:         "An AI agent in your shell, behind a permission gate",
		Long:          introduction,
		Version:       buildinfo.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Turns:",
		newPromptCommand(a, false, "send [flags] PROMPT", "Send a prompt in this terminal's conversation"),
		newPromptCommand(a, true, "new [flags] [PROMPT]", "Start a new conversation in this terminal"),
		newSuggestCommand(a), newSteerCommand(a), newCompactCommand(a), newResumeCommand(a), newApprovalsCommand(a),
		newUndoCommand(a), newRewindCommand(a), newDiffCommand(a),
		newJobsCommand(a), newCommandsCommand(a), newCostCommand(a), newHistoryCommand(a), newLogCommand(a), newShowCommand(a))
	group("This terminal:", append(newSettingCommands(a), newTagCommand(a), newAwayCommand(a), newStatusCommand(a), newKeysCommand(a))...)
	group("The gate:", newExplainCommand(a), newRunCommand(a), newWrapCommand(a), newSandboxCommand(a), newMCPCommand(a), newACPCommand(), newHookCommand(a))
	group("Setting up:", newSetupCommand(a), newInitCommand(a), newLoginCommand(a), newModelsCommand(a), newProjectCommand(a), newConfigCommand(a), newPhoneCommand(a))
	root.SetCompletionCommandGroupID("Setting up:")
	root.AddCommand(newDaemonCommand(a), newCollectCommand(a), newPathsCommand(a), newVersionCommand(a))
	root.AddCommand(newPluginCommands(a)...)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.prepare(cmd)
	}
	return root
}

// prepare lets Main tell an error in the command line from one in the command, and makes an unknown
// subcommand an error, where cobra would print help and succeed.
func (a *app) prepare(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
}
