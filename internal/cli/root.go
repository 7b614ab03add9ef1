// Package cli is the efr command: a thin client of efrd's API.
//
// A file adds a command with
//
//	func init() { register(newJobsCommand) }
//
// and the command returns errors; [Main] alone prints them and picks the exit code. Every command is
// built at each start, so a constructor does no I/O.
package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/internal/buildinfo"
)

const introduction = `efr is an AI agent in your zsh, behind a permission gate.

  eval "$(efr init zsh)"    load the plugin; this line belongs in ~/.zshrc
  efr project add           let the agent write in this git work tree
  , fix the failing test    send a prompt
  efr undo                  take the turn back`

// helpGroups order the help. A command that is in none comes last.
var helpGroups = []struct {
	title    string
	commands []string
}{
	{"Turns:", []string{"send", "new", "steer", "resume", "approvals", "undo", "diff", "jobs", "history", "log"}},
	{"This terminal:", []string{"mode", "model", "effort", "profile", "away", "status"}},
	{"The gate:", []string{"explain", "run", "sandbox", "mcp", "hook"}},
	{"Setting up:", []string{"init", "login", "models", "project", "config", "phone", "completion"}},
}

var constructors []func(*app) *cobra.Command

// register adds a top-level command.
func register(constructor func(*app) *cobra.Command) {
	constructors = append(constructors, constructor)
}

// Main runs efr with the arguments after the program's name, and returns its exit code.
func Main(args []string) int {
	a := &app{}
	ctx, stop := a.watchInterrupt(context.Background())
	defer stop()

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
		Short:         "An AI agent in your zsh, behind a permission gate",
		Long:          introduction,
		Version:       buildinfo.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("efr {{.Version}}\n")
	for _, constructor := range constructors {
		root.AddCommand(constructor(a))
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.prepare(cmd)
		for _, group := range helpGroups {
			if slices.Contains(group.commands, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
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
