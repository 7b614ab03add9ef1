package rig

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Screen is a terminal with a program in it, which a test types into and reads as a user would.
type Screen struct {
	t    testing.TB
	cmd  *exec.Cmd
	pty  *os.File
	read chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
	// changed is closed, and replaced, whenever the program writes.
	changed chan struct{}
}

// OnScreen starts a command as the leader of a new terminal's session. Streams that the command has
// already been given stay as they are; stdin must not be one of them.
func OnScreen(t testing.TB, cmd *exec.Cmd, columns, rows int) *Screen {
	t.Helper()
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
	Must(t, err)
	// Only a file that does not block can be closed under its reader.
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	Must(t, errors.Join(err, unix.SetNonblock(fd, true), file.Close()))

	s := &Screen{
		t: t, cmd: cmd, pty: os.NewFile(uintptr(fd), "pty"), emulator: vt.NewEmulator(columns, rows),
		read: make(chan struct{}), changed: make(chan struct{}),
	}
	go io.Copy(s.pty, s.emulator) //nolint:errcheck // The terminal's answers to queries.
	go s.show()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", s.Text())
		}
		s.HangUp()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return s
}

func (s *Screen) show() {
	defer close(s.read)
	for buffer := make([]byte, 32<<10); ; {
		n, err := s.pty.Read(buffer)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.raw = append(s.raw, buffer[:n]...)
		_, _ = s.emulator.Write(buffer[:n])
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// Type sends keys.
func (s *Screen) Type(keys string) {
	s.t.Helper()
	_, err := s.pty.WriteString(keys)
	Must(s.t, err)
}

// Text is the scrollback and the screen, without colours and trailing blanks.
func (s *Screen) Text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, line := range s.emulator.Scrollback().Lines() {
		lines = append(lines, line.String())
	}
	lines = append(lines, strings.Split(s.emulator.String(), "\n")...)
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

// Styled is the screen with the escape codes of its colours.
func (s *Screen) Styled() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emulator.Render()
}

// Raw is every byte that the program has written.
func (s *Screen) Raw() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.raw)
}

// Expect waits until [Screen.Text] holds a text.
func (s *Screen) Expect(text string) {
	s.t.Helper()
	s.Match(regexp.QuoteMeta(text))
}

// Match waits until [Screen.Text] matches a regular expression. Its limit only ends a test that would hang.
func (s *Screen) Match(pattern string) {
	s.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for limit := time.After(patience()); ; {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if wanted.MatchString(s.Text()) {
			return
		}
		select {
		case <-changed:
			continue
		case <-s.read:
		case <-limit:
		}
		if !wanted.MatchString(s.Text()) {
			s.t.Fatalf("the screen never matched %q", pattern)
		}
	}
}

// HangUp closes the terminal, as closing its window does.
func (s *Screen) HangUp() {
	_ = s.pty.Close()
	<-s.read
}

// Wait returns the program's exit code, once all that it wrote is on the screen.
func (s *Screen) Wait() int {
	s.t.Helper()
	select {
	case <-s.read:
	case <-time.After(patience()):
		s.t.Fatal("the program did not end")
	}
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}
