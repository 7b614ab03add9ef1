package cli

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
)

// runStreams are efr's standard streams while they belong to a line.
type runStreams struct {
	// screen is the output that is a terminal, or nil.
	screen           *os.File
	stderrIsTerminal bool
	// interactive says that the line gets the whole terminal, key by key. In a pipeline it does not:
	// a pager at the other end may want it.
	interactive bool
	noInput     bool
	// inFlight holds a token for each piece of input that efrd has not taken.
	inFlight chan struct{}

	// mu is held while the terminal is read, or lent to a question.
	mu     sync.Mutex
	cooked *term.State
}

// describeStreams looks at the streams, and tells start what they are.
func describeStreams(start *efrv1.RunStart) *runStreams {
	s := &runStreams{inFlight: make(chan struct{}, efrv1.StdinWindow)}
	start.StdoutIsTerminal, start.StderrIsTerminal = term.IsTerminal(1), term.IsTerminal(2)
	s.stderrIsTerminal = start.StderrIsTerminal
	if start.StdoutIsTerminal {
		s.screen = os.Stdout
	} else if start.StderrIsTerminal {
		s.screen = os.Stderr
	}
	s.interactive = start.StdoutIsTerminal && term.IsTerminal(0) && !tty.Background(os.Stdin)
	start.StdinIsTerminal, start.Size = s.interactive, s.size()
	stdout, outErr := os.Stdout.Stat()
	stderr, errErr := os.Stderr.Stat()
	start.SharedOutput = s.screen == nil && errors.Join(outErr, errErr) == nil && os.SameFile(stdout, stderr)
	// Programs such as rg read a pipe, even an empty one, where they would otherwise search the directory.
	stdin, inErr := os.Stdin.Stat()
	null, nullErr := os.Stat(os.DevNull)
	s.noInput = errors.Join(inErr, nullErr) == nil && os.SameFile(stdin, null)
	start.NullStdin = s.noInput
	return s
}

func (s *runStreams) size() *efrv1.WindowSize {
	if s.screen == nil {
		return nil
	}
	columns, rows, _ := term.GetSize(int(s.screen.Fd())) // a terminal with no size has 0 of each
	return &efrv1.WindowSize{Rows: uint32(rows), Columns: uint32(columns)}
}

// connect starts passing input on. An empty piece is its end.
func (s *runStreams) connect(send func([]byte)) {
	if s.noInput {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.makeRaw(s.interactive)
	go func() {
		for buffer := make([]byte, 32<<10); ; {
			s.inFlight <- struct{}{}
			n := s.read(buffer)
			send(buffer[:n])
			if n == 0 {
				return
			}
		}
	}()
}

// read waits for input outside the lock, so that a question can take the terminal meanwhile. An error
// ends the input, and so does a terminal that is another job's: reading it would stop efr.
func (s *runStreams) read(buffer []byte) int {
	ready := func(timeout int) bool {
		n, err := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, timeout)
		return n > 0 || (err != nil && !errors.Is(err, unix.EINTR))
	}
	for isTerminal := term.IsTerminal(0); !isTerminal || !tty.Background(os.Stdin); {
		if !ready(-1) {
			continue
		}
		s.mu.Lock()
		if ready(0) {
			defer s.mu.Unlock()
			n, _ := os.Stdin.Read(buffer)
			return n
		}
		s.mu.Unlock()
	}
	return 0
}

func (s *runStreams) makeRaw(raw bool) {
	if raw {
		s.cooked, _ = term.MakeRaw(0) // if that fails, the line gets its input line by line
	} else if s.cooked != nil {
		_ = term.Restore(0, s.cooked) // the terminal may be gone
		s.cooked = nil
	}
}

// lend gives the terminal back to efr itself until the function is called.
func (s *runStreams) lend() (takeBack func()) {
	s.mu.Lock()
	wasRaw := s.cooked != nil
	s.makeRaw(false)
	return func() {
		s.makeRaw(wasRaw)
		s.mu.Unlock()
	}
}

// restore gives the terminal back for good.
func (s *runStreams) restore() {
	s.mu.Lock()
	s.makeRaw(false)
}
