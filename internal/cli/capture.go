package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/internal/cli/capture"
)

const relayCommand = "capture-relay"

func newCaptureCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "capture SHELL_PID",
		Short: `Run a shell again behind the relay and print its exit status, or print "on" if it is behind one`,
		Args:  cobra.ExactArgs(1), Hidden: true,
		RunE: func(_ *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return withCode(exitUsage, err)
			}
			if capture.Active() {
				a.printf("on\n")
				return nil
			}
			a.ownSignals()
			status, err := capture.Start(pid, relayCommand)
			if err != nil {
				a.warnf("this shell runs without a capture: %v", err)
				return exitCode(exitFailure)
			}
			a.printf("%d\n", status)
			return nil
		},
	}
}

func newRelayCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: relayCommand + " SHELL_PID", Short: "Copy between the terminal and a shell, for efr capture",
		Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(_ *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return withCode(exitUsage, err)
			}
			a.ownSignals()
			return capture.Relay(pid)
		},
	}
}

func newReclaimCommand() *cobra.Command {
	return &cobra.Command{
		Use: "capture-reclaim", Short: "Give the terminal back to the shell after efr capture was killed",
		Args: cobra.NoArgs, Hidden: true,
		RunE: func(*cobra.Command, []string) error { return capture.Reclaim() },
	}
}
