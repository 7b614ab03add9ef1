package shell

import (
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	// maxUndrawn bounds the output that waits for a screen that nobody looks at.
	maxUndrawn = 64 << 10
	// maxScrolled is how many lines that have left the screen are kept until the next look.
	maxScrolled = 500
)

var (
	// urgentCode switches to the full screen, or asks the terminal something and waits for its answer.
	urgentCode = regexp.MustCompile(`\x1b\[\?(1049|1047|47)h|\x1b\[[>?]?\d*(c|n|\$p)|\x1b\]\d+;\?`)
	// cursorCode goes back to draw over earlier text.
	cursorCode = regexp.MustCompile(`\x1b\[[\d;]*[ADHdf]|\x08`)
	// hugeCode has a count that no screen needs, and that the emulator would loop over.
	hugeCode = regexp.MustCompile(`\x1b\[[\d;?]*\d{5}[\d;]*[@-~]`)
)

// screen is what a person would see on a job's terminal. Most jobs only print lines, and emulating costs
// time and megabytes, so output is drawn only once something depends on it.
type screen struct {
	// answers takes what a terminal would say to a program's questions.
	answers io.Writer

	mu       sync.Mutex
	size     Size
	undrawn  []byte
	emulator *vt.Emulator
	// redrawn says that the program has moved the cursor back since the last look.
	redrawn bool
	// applicationKeys says that the program wants the other codes of the arrow keys.
	applicationKeys bool
	// last is set once the job has ended.
	last *Frame
}

// Frame is a job's screen at one moment.
type Frame struct {
	// Text has codes for colour and style.
	Text        string
	Row, Column int
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.redrawn = s.redrawn || cursorCode.Match(p)
	s.undrawn = append(s.undrawn, p...)
	if urgentCode.Match(p) || s.isFull() {
		s.draw()
	} else if len(s.undrawn) > 2*maxUndrawn {
		s.undrawn = keepEnd(s.undrawn, nil, maxUndrawn)
	}
	return len(p), nil
}

func (s *screen) isFull() bool { return s.emulator != nil && s.emulator.IsAltScreen() }

// draw brings the emulator up to date. It needs the lock.
func (s *screen) draw() {
	// The output is untrusted, and a fault of the emulator must not end efrd.
	defer func() {
		if problem := recover(); problem != nil {
			slog.Warn("draw a job's screen", "error", problem)
		}
	}()
	if s.emulator == nil {
		s.emulator = vt.NewEmulator(int(s.size.Columns), int(s.size.Rows))
		s.emulator.SetScrollbackSize(maxScrolled)
		s.emulator.SetCallbacks(vt.Callbacks{
			EnableMode:  func(mode ansi.Mode) { s.applicationKeys = s.applicationKeys || mode == ansi.ModeCursorKeys },
			DisableMode: func(mode ansi.Mode) { s.applicationKeys = s.applicationKeys && mode != ansi.ModeCursorKeys },
		})
		go io.Copy(s.answers, s.emulator) //nolint:errcheck // It ends when the screen is closed.
	}
	output := hugeCode.ReplaceAll(s.undrawn, nil)
	s.undrawn = nil
	_, _ = s.emulator.Write(output) // it takes any bytes
}

// look returns the screen as plain text, below the lines that have left it since the last look. It reports
// false where the output says more as it was printed: unless the program has the full screen, or redraws
// while it reads single keys, as a REPL or a menu does.
func (s *screen) look(readsKeys bool) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	interactive := s.isFull() || (s.redrawn && readsKeys)
	s.redrawn = false
	if !interactive || s.last != nil {
		return "", false
	}
	s.draw()
	var lines []string
	if !s.isFull() {
		for _, line := range s.emulator.Scrollback().Lines() {
			lines = append(lines, line.String())
		}
		s.emulator.ClearScrollback()
	}
	lines = append(lines, strings.Split(s.emulator.String(), "\n")...)
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n"), true
}

func (s *screen) frame() Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil {
		return *s.last
	}
	return s.drawnFrame()
}

func (s *screen) drawnFrame() Frame {
	s.draw()
	cursor := s.emulator.CursorPosition()
	return Frame{Text: s.emulator.Render(), Row: cursor.Y, Column: cursor.X}
}

func (s *screen) resize(size Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
	if s.emulator != nil {
		s.draw()
		s.emulator.Resize(int(size.Columns), int(size.Rows))
	}
}

var arrowKeys = strings.NewReplacer("\x1b[A", "\x1bOA", "\x1b[B", "\x1bOB", "\x1b[C", "\x1bOC", "\x1b[D", "\x1bOD")

// encode returns keys as this terminal would send them.
func (s *screen) encode(keys string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.applicationKeys {
		return arrowKeys.Replace(keys)
	}
	return keys
}

// close frees the emulator, and keeps its last frame.
func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = &Frame{}
	if s.emulator != nil {
		*s.last = s.drawnFrame()
		_ = s.emulator.InputPipe().(io.Closer).Close() // ends the copying of answers
	}
	s.emulator, s.undrawn = nil, nil
}
