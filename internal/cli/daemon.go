package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/connect"
)

func newDaemonCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "daemon", Short: "Start or stop efrd, or read its log"}
	cmd.AddCommand(&cobra.Command{
		Use: "start", Short: "Start efrd, as any command does that needs it", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.startDaemon(cmd.Context()) },
	}, &cobra.Command{
		Use: "stop", Short: "Interrupt running turns and stop efrd", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.stopDaemon(cmd.Context()) },
	}, &cobra.Command{
		Use: "restart", Short: "Stop efrd and start it again", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.stopDaemon(cmd.Context()); err != nil {
				return err
			}
			return a.startDaemon(cmd.Context())
		},
	}, newDaemonLogs(a))
	return cmd
}

func (a *app) startDaemon(ctx context.Context) error {
	daemon, err := dial(a, efrv1.NewDaemonServiceClient)
	if err != nil {
		return err
	}
	status, err := daemon.Status(ctx, &efrv1.StatusRequest{Caller: a.caller()})
	if err != nil {
		return err
	}
	a.printf("efrd %s runs with pid %d.\n", status.GetVersion(), status.GetPid())
	return nil
}

func (a *app) stopDaemon(ctx context.Context) error {
	paths, err := a.paths()
	if err != nil {
		return err
	}
	ran, err := connect.Stop(ctx, paths)
	switch {
	case err != nil:
		return err
	case ran:
		a.printf("efrd has stopped.\n")
	default:
		a.printf("efrd is not running.\n")
	}
	return nil
}

func newDaemonLogs(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "logs", Short: "Print efrd's log", Args: cobra.NoArgs}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing as the log grows")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		paths, err := a.paths()
		if err != nil {
			return err
		}
		file, err := os.Open(paths.Log())
		if errors.Is(err, os.ErrNotExist) {
			a.warnf("efrd has written nothing to %s", paths.Log())
			return nil
		} else if err != nil {
			return err
		}
		defer file.Close()
		for lines := bufio.NewReader(file); cmd.Context().Err() == nil; {
			line, err := lines.ReadString('\n')
			a.printf("%s", line)
			switch {
			case errors.Is(err, io.EOF) && *follow:
				time.Sleep(200 * time.Millisecond)
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return fmt.Errorf("read %s: %w", paths.Log(), err)
			}
		}
		return cmd.Context().Err()
	}
	return cmd
}
