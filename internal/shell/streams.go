package shell

import (
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Streams connect a call to a caller's standard streams. Bytes pass unchanged.
type Streams struct {
	// In is nil for /dev/null.
	In io.Reader
	// Out and Err get the streams that are not on the terminal. With a nil Err the two share one pipe,
	// which keeps their order.
	Out, Err io.Writer
	// Terminal is nil when no stream is one.
	Terminal *Terminal
	// Signals are sent on to the command's process group.
	Signals <-chan syscall.Signal
}

// wiring is the pipes and the pty of one call.
type wiring struct {
	streams  Streams
	terminal *terminal
	// files are the command's descriptors 0, 1 and 2.
	files [3]*os.File
	// pipes are the command's ends, of which efr must keep no copy.
	pipes   []*os.File
	input   *os.File
	outputs []*outputStream
	pumps   sync.WaitGroup
}

func wire(streams Streams) (*wiring, error) {
	w := &wiring{streams: streams}
	var onTerminal [3]bool
	if t := streams.Terminal; t != nil {
		var err error
		if w.terminal, err = openTerminal(*t); err != nil {
			return nil, err
		}
		onTerminal = [3]bool{t.In, t.Out, t.Err}
		w.outputs = append(w.outputs, &outputStream{from: w.terminal.master, to: w.terminal})
	}
	for fd, to := range []io.Writer{nil, streams.Out, streams.Err} {
		switch {
		case onTerminal[fd]:
			w.files[fd] = w.terminal.slave
		case fd == 2 && to == nil:
			w.files[2] = w.files[1]
		case to != nil || streams.In != nil:
			if err := w.addPipe(fd, to); err != nil {
				w.close()
				return nil, err
			}
		}
	}
	return w, nil
}

func (w *wiring) addPipe(fd int, to io.Writer) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	if fd == 0 {
		w.files[fd], w.input = reader, writer
	} else {
		w.files[fd] = writer
		w.outputs = append(w.outputs, &outputStream{from: reader, to: to})
	}
	w.pipes = append(w.pipes, w.files[fd])
	return nil
}

func (w *wiring) controlling() *os.File {
	if w.terminal == nil {
		return nil
	}
	return w.terminal.slave
}

// pump moves data, signals and sizes while the process runs.
func (w *wiring) pump(ctx context.Context, process *Process) {
	w.closePipes()
	for _, o := range w.outputs {
		o.pumping = true
		w.pumps.Add(1)
		go o.pump(w.pumps.Done)
	}
	switch in := w.streams.In; {
	case w.input != nil:
		go func() {
			_, _ = io.Copy(w.input, in) // a command need not read all its input
			w.input.Close()
		}()
	case in != nil:
		go func() { _, _ = io.Copy(w.terminal.master, in) }()
	}
	if w.streams.Signals != nil {
		go w.relay(ctx, process)
	}
}

func (w *wiring) relay(ctx context.Context, process *Process) {
	var sizes <-chan Size
	if w.terminal != nil {
		sizes = w.terminal.Resizes
	}
	for {
		select {
		case signal := <-w.streams.Signals:
			_ = process.Signal(signal) // it may just have ended
		case size := <-sizes:
			_ = w.terminal.resize(size)
		case <-ctx.Done():
			return
		}
	}
}

// drain delivers what an ended call wrote. With linger, what its remaining processes write from now
// on is read and dropped, so that they meet no broken pipe.
func (w *wiring) drain(linger bool) {
	for _, o := range w.outputs {
		o.linger.Store(linger)
		_ = o.from.SetReadDeadline(time.Now()) // closed already if it has met its end
	}
	w.pumps.Wait()
}

func (w *wiring) closePipes() {
	for _, file := range w.pipes {
		file.Close()
	}
	w.pipes = nil
}

func (w *wiring) close() {
	w.closePipes()
	if w.input != nil {
		w.input.Close()
	}
	if w.terminal != nil {
		w.terminal.slave.Close()
	}
	for _, o := range w.outputs {
		if !o.pumping {
			o.from.Close()
		}
	}
}

// outputStream carries one stream of output.
type outputStream struct {
	from    *os.File
	to      io.Writer
	pumping bool
	linger  atomic.Bool
}

// maxBuffered is more than a pipe or a pty holds, so it bounds what an ended call can have left there.
const maxBuffered = 1 << 20

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pump copies until a deadline says that the call has ended, and then what is still buffered. It cannot
// wait for the stream's end: a process that outlives the call may hold it open.
func (o *outputStream) pump(delivered func()) {
	defer o.from.Close()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)

	_, err := io.CopyBuffer(o.to, struct{ io.Reader }{o.from}, buffer[:])
	if os.IsTimeout(err) {
		_, _ = io.CopyBuffer(o.to, io.LimitReader(buffered{o.from}, maxBuffered), buffer[:])
	}
	delivered()
	if o.linger.Load() && o.from.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, o.from)
	}
}

// buffered reads what a non-blocking file holds now.
type buffered struct{ file *os.File }

func (b buffered) Read(p []byte) (n int, err error) {
	err = control(b.file, func(fd int) (err error) {
		n, err = unix.Read(fd, p)
		return err
	})
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// control lends a file's descriptor. Unlike Fd, it leaves the file non-blocking.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
