package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/term"
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// detachKey is Ctrl+], as in telnet.
const detachKey = 0x1d

type attachStream = grpc.BidiStreamingClient[efrv1.AttachJobRequest, efrv1.AttachJobResponse]

// attachJob lets the user type into a job. It then prints the job's last screen, which is all that a pipe gets.
func (a *app) attachJob(ctx context.Context, id int64) error {
	client, err := dial(a, efrv1.NewAgentServiceClient)
	if err != nil {
		return err
	}
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	stream, err := client.AttachJob(ctx)
	if err != nil {
		return err
	}
	interactive := term.IsTerminal(0) && term.IsTerminal(1)
	go typeInto(ctx, stream, id, detach)
	last, err := stream.Recv()
	if err != nil {
		return err
	}
	restore := func() {}
	if interactive {
		if restore, err = takeScreen(); err != nil {
			return err
		}
	}
	for frame := last; err == nil; frame, err = stream.Recv() {
		last = frame
		if interactive {
			drawFrame(frame, id)
		}
	}
	restore()
	a.printf("%s\n", strings.TrimRight(escapeCode.ReplaceAllString(last.Screen, ""), " \n"))
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}

func takeScreen() (restore func(), _ error) {
	cooked, err := term.MakeRaw(0)
	if err != nil {
		return nil, err
	}
	fmt.Print("\x1b[?1049h")
	return func() {
		fmt.Print("\x1b[m\x1b[?1049l")
		_ = term.Restore(0, cooked) // the terminal may be gone
	}, nil
}

// jobSize leaves the terminal's last row to efr.
func jobSize() *efrv1.WindowSize {
	columns, rows, _ := term.GetSize(1) // a pipe has 0 of each, which leaves the job's size as it is
	return &efrv1.WindowSize{Rows: uint32(max(rows-1, 0)), Columns: uint32(columns)}
}

// typeInto sends the job's id, and then the keys and each new size. A failure shows where the stream is read.
func typeInto(ctx context.Context, stream attachStream, id int64, detach func()) {
	resized, typed := make(chan os.Signal, 1), make(chan []byte)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	go func() {
		defer close(typed)
		for {
			keys := make([]byte, 4<<10)
			n, err := os.Stdin.Read(keys)
			if err != nil {
				return
			}
			typed <- keys[:n]
		}
	}()
	for request := (&efrv1.AttachJobRequest{Id: id, Size: jobSize()}); stream.Send(request) == nil; {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			request = &efrv1.AttachJobRequest{Size: jobSize()}
		case keys, more := <-typed:
			if !more {
				_ = stream.CloseSend()
				return
			}
			if bytes.IndexByte(keys, detachKey) >= 0 {
				detach()
				return
			}
			request = &efrv1.AttachJobRequest{Keys: keys}
		}
	}
}

// escapeCode matches the codes in a frame: for style, and for links.
var escapeCode = regexp.MustCompile(`\x1b\[[\d;:]*m|\x1b\]8;[^\a\x1b]*(\a|\x1b\\)`)

// drawFrame passes on a frame's text and its styles, and no other code.
func drawFrame(frame *efrv1.AttachJobResponse, id int64) {
	var out strings.Builder
	size := jobSize()
	for row, line := range strings.Split(frame.Screen, "\n") {
		fmt.Fprintf(&out, "\x1b[%dH\x1b[m\x1b[K", row+1)
		codes := escapeCode.FindAllString(line, -1)
		for i, text := range escapeCode.Split(line, -1) {
			out.WriteString(screen.Line(text))
			if i < len(codes) && codes[i][1] == '[' {
				out.WriteString(codes[i])
			}
		}
	}
	fmt.Fprintf(&out, "\x1b[m\x1b[%dH\x1b[K\x1b[7m job %d; Ctrl+] leaves it running \x1b[m\x1b[%d;%dH", size.Rows+1, id, frame.Row+1, frame.Column+1)
	fmt.Print(out.String())
}
