package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/connect"
)

// The exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitNoDaemon    = 3
	exitPaused      = 4
	exitInterrupted = 130
)

// exitError is an error that brings its exit code. With no cause, nothing is printed.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return "exit code " + strconv.Itoa(e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// exitCode ends efr with a code and no message.
func exitCode(code int) error { return &exitError{code: code} }

// withCode ends efr with a code and the error's message.
func withCode(code int, err error) error { return &exitError{code: code, cause: err} }

// usagef is an error in the command line.
func usagef(format string, args ...any) error {
	return withCode(exitUsage, fmt.Errorf(format, args...))
}

const failureCodeKey = "failure-code"

// failsWith gives a command one exit code for all of efr's own failures: usage, no daemon and the
// rest. It is for a command whose other codes are not efr's.
func failsWith(cmd *cobra.Command, code int) {
	cmd.Annotations = map[string]string{failureCodeKey: strconv.Itoa(code)}
}

// report prints a command's error and returns the exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	code, chosen := exitFailure, false
	exit, isExit := errors.AsType[*exitError](err)
	switch {
	case isExit && exit.cause == nil:
		return exit.code
	case isExit:
		code, chosen = exit.code, exit.code != exitUsage
	case errors.Is(err, tty.ErrInterrupted):
		return exitInterrupted
	case errors.Is(err, connect.ErrUnreachable), status.Code(err) == codes.Unavailable:
		code = exitNoDaemon
	case status.Code(err) == codes.InvalidArgument:
		code = exitUsage
	}
	a.warnf("%s", message(err))
	if own, err := strconv.Atoi(cmd.Annotations[failureCodeKey]); err == nil && !chosen {
		return own
	}
	return code
}

// message is an error's text without gRPC's wrapping.
func message(err error) string {
	type statusError interface {
		error
		GRPCStatus() *status.Status
	}
	remote, ok := errors.AsType[statusError](err)
	if !ok {
		return err.Error()
	}
	text := remote.GRPCStatus().Message()
	switch remote.GRPCStatus().Code() {
	case codes.Unavailable:
		text = "the connection to efrd was lost (" + text + "); efr daemon logs may say why"
	case codes.Unimplemented:
		text = "the running efrd is too old for this; run efr daemon restart"
	}
	return strings.Replace(err.Error(), remote.Error(), text, 1)
}

// interruptGrace is how long a command gets to end after Ctrl+C, in case it waits for something that
// its context does not stop.
const interruptGrace = time.Second

// watchInterrupt returns a context that Ctrl+C ends.
func (a *app) watchInterrupt(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	a.interrupts = make(chan os.Signal, 1)
	signal.Notify(a.interrupts, os.Interrupt)
	go func() {
		<-a.interrupts
		cancel()
		time.Sleep(interruptGrace)
		os.Exit(exitInterrupted)
	}()
	return ctx, cancel
}

// ownSignals stops Ctrl+C from ending the command's context. A command calls it after its own
// [signal.Notify].
func (a *app) ownSignals() { signal.Stop(a.interrupts) }
