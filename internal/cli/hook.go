package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/claudesettings"
	"github.com/efr-dev/efr/internal/cli/claude"
)

func newHookCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "hook", Short: "Answer another agent's hook from efr's rules"}
	cmd.AddCommand(newClaudeHookCommand(a))
	return cmd
}

func newClaudeHookCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claude",
		Short: "Answer Claude Code's hooks",
		Long: "Read one tool call of Claude Code from standard input, and allow it, deny it or have Claude Code ask.\n" +
			"In auto and full a Bash command is rewritten to go through efr run. If efr fails, the call is blocked.\n" +
			"Its other hooks tell efr where a prompt starts and ends, so that efr undo takes one back whole.",
		Args: cobra.NoArgs,
	}
	failsWith(cmd, claude.BlockingExit)
	settings := policyFlags(cmd)
	printSettings := cmd.Flags().Bool("print-settings", false, "print the lines to add to Claude Code's settings.json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		efr, err := os.Executable()
		if err != nil {
			return err
		}
		if *printSettings {
			return claude.WriteSettings(os.Stdout, efr, settings, claudesettings.Read(".", os.Getenv))
		}
		hook, err := claude.Read(os.Stdin)
		if err != nil || hook == nil || underWrap() { // there efr holds all of Claude Code, and efrd is out of reach
			return err
		}
		own := claudesettings.Read(hook.Dir, os.Getenv)
		own.AddFlagOf(os.Getppid())
		hook.HeedSandbox(own, settings.Mode == efrv1.Mode_MODE_AUTO)
		// Claude Code lets a call through when its hook times out, so efr gives up first.
		ctx, cancel := context.WithTimeout(cmd.Context(), claude.TimeoutSeconds*time.Second*3/4)
		defer cancel()
		decided, err := a.relay(ctx, hook, settings)
		switch {
		case hook.Request.Moment != efrv1.Moment_MOMENT_CALL && err != nil:
			return withCode(exitFailure, err) // nothing is to be blocked
		case hook.Request.Moment != efrv1.Moment_MOMENT_CALL:
			return nil
		case err != nil:
			return fmt.Errorf("the call is blocked, as it could not be decided: %w", err)
		}
		return a.printJSON(hook.Answer(decided, efr))
	}
	return cmd
}

func (a *app) relay(ctx context.Context, hook *claude.Hook, settings *efrv1.Settings) (*efrv1.RelayResponse, error) {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return nil, err
	}
	request := hook.Request
	request.Caller, request.Settings = a.caller(), settings
	if hook.Dir != "" {
		request.Caller.Dir = []byte(hook.Dir)
	}
	return turns.Relay(ctx, request)
}
