package cli

import (
	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func newCompactCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "compact [WHAT TO KEEP]", Short: "Have the model sum this conversation up, to make room in its context"}
	options, focus := followFlags(cmd), promptFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request := &efrv1.CompactRequest{Caller: a.caller()}
		if request.Focus, err = focus(args); err != nil {
			return err
		}
		session, err := a.newSession(options)
		if err != nil {
			return err
		}
		stream, err := session.Turns.Compact(cmd.Context(), request)
		if err != nil {
			return err
		}
		return a.follow(cmd.Context(), session, stream)
	}
	return cmd
}
