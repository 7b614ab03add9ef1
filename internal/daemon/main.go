// Package daemon is efrd: it wires the gate to its parts and serves the API on a Unix socket.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/efr-dev/efr/internal/acp"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/mcpserve"
)

const usage = `usage: efrd [--version]

efrd runs efr's daemon in the foreground. efr starts it when none runs.
`

// Main runs efrd and returns its exit code.
func Main(args []string) int {
	switch {
	case len(args) == 0:
	case args[0] == "mcp": // efr mcp serve runs here, since efr links no SDK
		return mcpserve.Main(args[1:])
	case args[0] == "acp":
		return acp.Main(args[1:])
	case args[0] == "--version":
		fmt.Println("efrd", buildinfo.Version)
		return 0
	case args[0] == "--help" || args[0] == "-h":
		fmt.Print(usage)
		return 0
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "efrd:", err)
		return 1
	}
	return 0
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	paths, err := config.FindPaths(os.Getenv)
	if err != nil {
		return err
	}
	if err := paths.Create(); err != nil {
		return err
	}
	lock, err := takeLock(paths)
	if other, ok := errors.AsType[*runningError](err); ok {
		slog.Info(other.Error())
		return other.lead(paths)
	} else if err != nil {
		return err
	}
	defer lock.Close()

	paceCollector()
	d, err := open(ctx, paths)
	if err != nil {
		return err
	}
	slog.Info("started", "version", buildinfo.Version, "pid", os.Getpid())
	err = errors.Join(d.serve(), d.close())
	slog.Info("stopped", "pid", os.Getpid())
	return err
}
