package daemon

import (
	"encoding/json"
	"io"
	"sync"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/tools"
)

type runService struct {
	efrv1.UnimplementedRunServiceServer
	*Daemon
}

type runStream = grpc.BidiStreamingServer[efrv1.RunRequest, efrv1.RunResponse]

func (s runService) Run(stream runStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if start == nil {
		return status.Error(codes.InvalidArgument, "the first request must be the start")
	}
	input, err := json.Marshal(tools.ShellInput{Command: start.Line, Needs: json.RawMessage(start.Needs)})
	if err != nil {
		return status.Error(codes.InvalidArgument, `--needs takes a JSON object, such as '{"read":["~/data"]}'`)
	}
	link := newRunLink(stream)
	defer link.close()
	go link.receive()
	ctx, streams := stream.Context(), link.streams(start)
	send := func(event *efrv1.Event) error {
		if event.GetCallOutput() != nil {
			return nil
		}
		return link.send(&efrv1.RunResponse{Kind: &efrv1.RunResponse_Event{Event: event}})
	}
	one := conversation.OneCall{
		Origin: efrv1.Origin_ORIGIN_RUN, Caller: start.Caller, Settings: start.Settings, Approvals: start.Approvals,
		Tool: tools.Shell{Streams: streams}, Input: string(input), Label: start.Line,
	}
	if len(start.Wrap) > 0 {
		one.Tool, one.Input = tools.Wrapped{Argv: start.Wrap, Reads: start.WrapReads, Streams: streams, Env: conversation.CallerOf(start.Caller).Env}, "{}"
		one.Settings, one.Label = &efrv1.Settings{Mode: efrv1.Mode_MODE_AUTO}, "efr wrap -- "+shellquote.Join(start.Wrap)
	} else if start.Ticket != "" {
		if waited, err := s.conversations.Redeem(ctx, start.Ticket, start.Line, *streams, send); waited {
			return err
		}
	}
	return s.conversations.CallOnce(ctx, one, send)
}

// runLink makes a client's stream the standard streams of a line.
type runLink struct {
	stream runStream
	// input has room for all that the client may send unanswered, so a signal never waits behind it.
	input   chan []byte
	unread  []byte
	signals chan syscall.Signal
	resizes chan shell.Size

	mu     sync.Mutex
	closed bool
}

func newRunLink(stream runStream) *runLink {
	return &runLink{stream: stream, input: make(chan []byte, efrv1.StdinWindow), signals: make(chan syscall.Signal, 8), resizes: make(chan shell.Size, 8)}
}

func (l *runLink) streams(start *efrv1.RunStart) *shell.Streams {
	streams := &shell.Streams{Signals: l.signals}
	if !start.NullStdin {
		streams.In = l
	}
	streams.Out = l.writer(func(data []byte) *efrv1.RunResponse {
		return &efrv1.RunResponse{Kind: &efrv1.RunResponse_Stdout{Stdout: data}}
	})
	if !start.SharedOutput {
		streams.Err = l.writer(func(data []byte) *efrv1.RunResponse {
			return &efrv1.RunResponse{Kind: &efrv1.RunResponse_Stderr{Stderr: data}}
		})
	}
	if start.StdoutIsTerminal || start.StderrIsTerminal {
		streams.Terminal = &shell.Terminal{
			In: start.StdinIsTerminal, Out: start.StdoutIsTerminal, Err: start.StderrIsTerminal, Raw: start.StdinIsTerminal,
			Size: sizeOf(start.Size), Resizes: l.resizes,
			Screen: l.writer(func(data []byte) *efrv1.RunResponse {
				return &efrv1.RunResponse{Kind: &efrv1.RunResponse_Screen{Screen: data}}
			}),
		}
	}
	return streams
}

func sizeOf(size *efrv1.WindowSize) shell.Size {
	return shell.Size{Rows: uint16(size.GetRows()), Columns: uint16(size.GetColumns())}
}

func (l *runLink) receive() {
	defer close(l.input)
	for {
		request, err := l.stream.Recv()
		if err != nil {
			return
		}
		switch kind := request.Kind.(type) {
		case *efrv1.RunRequest_Stdin:
			deliver(l, l.input, kind.Stdin)
		case *efrv1.RunRequest_Signal:
			deliver(l, l.signals, syscall.Signal(kind.Signal))
		case *efrv1.RunRequest_Resize:
			deliver(l, l.resizes, sizeOf(kind.Resize))
		}
	}
}

func deliver[T any](l *runLink, to chan<- T, value T) {
	select {
	case to <- value:
	case <-l.stream.Context().Done():
	}
}

// Read is the line's standard input.
func (l *runLink) Read(into []byte) (int, error) {
	if len(l.unread) == 0 {
		if l.unread = <-l.input; len(l.unread) == 0 {
			return 0, io.EOF
		}
		if err := l.send(&efrv1.RunResponse{Kind: &efrv1.RunResponse_StdinTaken{StdinTaken: true}}); err != nil {
			return 0, err
		}
	}
	n := copy(into, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *runLink) send(response *efrv1.RunResponse) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return io.ErrClosedPipe
	}
	return l.stream.Send(response)
}

// close keeps late writers off a stream whose handler has returned.
func (l *runLink) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

func (l *runLink) writer(wrap func([]byte) *efrv1.RunResponse) io.Writer {
	return writerFunc(func(data []byte) (int, error) { return len(data), l.send(wrap(data)) })
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
