package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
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
		Short: "Answer Claude Code's PreToolUse hook",
		Long: "Read one tool call of Claude Code from standard input, and allow it, deny it or have Claude Code ask.\n" +
			"In auto and full a Bash command is rewritten to go through efr run. If efr fails, the call is blocked.",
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
			return claude.WriteSettings(os.Stdout, efr, settings)
		}
		call, err := claude.ReadCall(os.Stdin)
		if err != nil || call == nil {
			return err
		}
		// Claude Code lets a call through when its hook times out, so efr gives up first.
		ctx, cancel := context.WithTimeout(cmd.Context(), claude.TimeoutSeconds*time.Second/2)
		defer cancel()
		ruling, err := a.decideForClaude(ctx, call, settings)
		if err != nil {
			return fmt.Errorf("the call is blocked, as it could not be decided: %w", err)
		}
		return a.printJSON(call.Answer(ruling, efr, settings))
	}
	return cmd
}

// decideForClaude completes settings with what a turn would get, and decides the call under them.
func (a *app) decideForClaude(ctx context.Context, call *claude.Call, settings *efrv1.Settings) (*efrv1.Ruling, error) {
	conn, err := a.daemon()
	if err != nil {
		return nil, err
	}
	caller := a.caller()
	if call.Dir != "" {
		caller.Dir = []byte(call.Dir)
	}
	// Explain decides for a mode even where it cannot run, so that is checked here.
	state, err := efrv1.NewDaemonServiceClient(conn).Status(ctx, &efrv1.StatusRequest{Caller: caller})
	if err != nil {
		return nil, err
	}
	chosen := state.GetChoices().GetSettings()
	settings.Mode, settings.Profile = cmp.Or(settings.GetMode(), chosen.GetMode()), cmp.Or(settings.GetProfile(), chosen.GetProfile())
	switch {
	case settings.GetMode() == efrv1.Mode_MODE_FULL && state.GetFullMode() != "allowed":
		return nil, fmt.Errorf("full mode is %s", state.GetFullMode())
	case settings.GetMode() == efrv1.Mode_MODE_AUTO && state.GetSandboxError() != "":
		settings.Mode = efrv1.Mode_MODE_CAUTIOUS
	}
	explained, err := efrv1.NewTurnServiceClient(conn).Explain(ctx, &efrv1.ExplainRequest{
		Caller: caller, Tool: call.Tool, Input: call.Input,
		Settings: &efrv1.Settings{Mode: call.ModeFor(settings.GetMode()), Profile: settings.GetProfile()},
	})
	return explained.GetRuling(), err
}
