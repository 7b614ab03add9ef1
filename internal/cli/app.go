package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"text/tabwriter"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/screen"
)

// app is what the commands share.
type app struct {
	conn       *connect.Conn
	interrupts chan os.Signal
	// running says that the command line was understood.
	running bool
}

func (*app) paths() (config.Paths, error) { return config.FindPaths(os.Getenv) }

// daemon returns the connection to efrd, which its first call starts if need be.
func (a *app) daemon() (*connect.Conn, error) {
	if a.conn == nil {
		paths, err := a.paths()
		if err != nil {
			return nil, err
		}
		a.conn = connect.New(paths)
	}
	return a.conn, nil
}

// dial returns a client of one of efrd's services: dial(a, efrv1.NewTurnServiceClient).
func dial[Client any](a *app, newClient func(grpc.ClientConnInterface) Client) (Client, error) {
	conn, err := a.daemon()
	return newClient(conn), err
}

// caller describes this terminal to efrd.
func (*app) caller() *efrv1.Caller { return connect.Caller() }

// received ranges over a stream's messages. A failure is the last pair; the stream's end is none.
func received[Message any](stream interface{ Recv() (*Message, error) }) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for {
			message, err := stream.Recv()
			if errors.Is(err, io.EOF) || !yield(message, err) || err != nil {
				return
			}
		}
	}
}

// style is the style of standard output.
func (*app) style() screen.Style { return screen.StyleFor(os.Stdout) }

// printf writes to standard output with all text made safe, so it cannot carry colours.
func (*app) printf(format string, args ...any) {
	fmt.Print(screen.Text(fmt.Sprintf(format, args...)))
}

// warnf writes a safe line that starts with "efr: " to standard error.
func (*app) warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "efr: "+screen.Text(fmt.Sprintf(format, args...)))
}

// printJSON writes a value as one line to standard output.
func (*app) printJSON(value any) error { return screen.WriteJSON(os.Stdout, value) }

// printTable writes rows to standard output in aligned columns, each cell made one safe line.
func (*app) printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = screen.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// confirm asks a question that takes y or n. With no terminal it fails with [tty.ErrNoTerminal].
func (*app) confirm(ctx context.Context, question string) (bool, error) {
	terminal, err := tty.Open()
	if err != nil {
		return false, err
	}
	defer terminal.Close()
	return terminal.Confirm(ctx, screen.Text(question))
}

// approvals says what happens to a question of a turn that this process starts.
func (*app) approvals() efrv1.Approvals {
	if tty.Present() {
		return efrv1.Approvals_APPROVALS_WAIT
	}
	return efrv1.Approvals_APPROVALS_UNSPECIFIED
}

// ask puts a question to the user and sends efrd the answer. The caller ends ctx when the question is
// answered elsewhere; that is no error. Nothing else may read the terminal meanwhile. On Ctrl+C it
// fails with [tty.ErrInterrupted] and leaves the question open.
func (a *app) ask(ctx context.Context, question *efrv1.Question) error {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return err
	}
	terminal, err := tty.Open()
	if err != nil {
		return err
	}
	reply, err := terminal.Ask(ctx, question)
	terminal.Close()
	if err == nil {
		_, err = turns.Answer(ctx, &efrv1.AnswerRequest{
			Caller: a.caller(), QuestionId: question.GetId(), Answer: reply.Answer, Reason: reply.Reason,
			Approvals: efrv1.Approvals_APPROVALS_WAIT,
		})
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// pathsToChange is [app.paths] for a command that changes the config or the projects, which no process of a
// tool call may do.
func (a *app) pathsToChange() (config.Paths, error) {
	if proctree.InCall() {
		return config.Paths{}, errors.New("denied: a process that a tool call started may not change efr's settings; run this in a terminal of your own")
	}
	return a.paths()
}
