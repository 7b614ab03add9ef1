package shell

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/shellquote"
)

// A driver reads its preamble from descriptor 3, runs the line and writes the next state to descriptor 4.
var (
	//go:embed driver.zsh
	zshDriver string
	//go:embed driver.sh
	posixDriver string
)

// ownOptions do not change what a line does to the world. They give traps and errors their usual form.
var ownOptions = []string{"posix_traps", "no_eval_lineno", "no_bg_nice"}

// IsZsh reports whether a shell program is a zsh, which is what efr reads lines for.
func IsZsh(program string) bool { return strings.HasPrefix(filepath.Base(program), "zsh") }

// argv starts a driver. The line is not among the arguments: they are limited in size, and
// `pgrep -f` would find the shell itself.
func argv(program string) []string {
	if !IsZsh(program) {
		return []string{program, "-c", posixDriver}
	}
	args := []string{program, "-f"}
	for _, option := range slices.Concat(cmdline.ZshOptions, ownOptions) {
		args = append(args, "-o", option)
	}
	return append(args, "-c", zshDriver)
}

// preamble holds the assignments that a driver starts with.
func preamble(call Command, keep, background bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "_efr_line=%s\n", shellquote.Word(call.Line))
	if keep {
		text.WriteString("_efr_keep=1\n")
	} else {
		text.WriteString("_efr_keep=\n")
	}
	if background && IsZsh(call.Program) {
		// As at a terminal, Ctrl+C ends the line only if it ends the program, and a REPL goes on after it.
		text.WriteString("trap '(( $? != 130 )) || exit 130' INT\n")
	}
	if call.Bounds.Grant.Outlive {
		// The terminal hangs up when the shell ends, which can be before `nohup x &` has come to ignore that.
		text.WriteString("trap '' HUP\n")
	}
	if IsZsh(call.Program) && len(call.Bounds.Grant.Signals) > 0 {
		text.WriteString("disable kill\n") // the loan has one that reaches the user's processes
	}
	if IsZsh(call.Program) {
		// Assigning a body parses it and runs none of it, whatever it holds.
		for name, body := range call.State.Functions {
			fmt.Fprintf(&text, "functions[%s]=%s\n", name, shellquote.Word(body))
		}
	}
	return text.String()
}

// memoryFile returns a file that holds text and has no name.
func memoryFile(text string) (*os.File, error) {
	fd, err := unix.MemfdCreate("efr", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "preamble")
	if _, err := file.WriteAt([]byte(text), 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

const (
	// The kernel starts no program with a longer variable, or with 2 MiB of them. A state past these
	// would make every later call fail.
	maxVariable = 128<<10 - 1
	maxState    = 1 << 20
)

// errStateTooLarge is told to the model.
var errStateTooLarge = errors.New("the exported variables and functions are too large to keep, so the shell is as it was before this call")

// stateChannel receives a call's last state. It is a socket because, unlike a pipe or a file, the programs
// of the line cannot open it through /proc: a landlocked call's state is trusted outside the sandbox.
type stateChannel struct {
	conn *net.UnixConn
	text chan []byte
}

// openStateChannel also returns the shell's end.
func openStateChannel() (*stateChannel, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "state"), os.NewFile(uintptr(fds[1]), "state")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	h := &stateChannel{conn.(*net.UnixConn), make(chan []byte, 1)}
	go func() {
		defer conn.Close()
		text, _ := io.ReadAll(io.LimitReader(conn, maxState+1)) // what is cut short does not parse
		_, _ = io.Copy(io.Discard, conn)
		h.text <- text
	}()
	return h, theirs, nil
}

// finish returns what has been written. It does not wait for a subshell that outlives the call.
func (h *stateChannel) finish() []byte {
	_ = h.conn.CloseRead() // already closed when the shell was the last writer
	return <-h.text
}

// parseState reads what a driver wrote: the directory, NAME=value pairs, an empty field, names and
// bodies of functions, and "end", each followed by a NUL. The text is untrusted. It reports false for a
// shell that left before it was done, as after `exit`.
func parseState(text []byte) (State, bool, error) {
	if len(text) > maxState {
		return State{}, false, errStateTooLarge
	}
	body, whole := strings.CutSuffix(string(text), "\x00end\x00")
	fields := strings.Split(body, "\x00")
	gap := slices.Index(fields, "")
	if !whole || gap < 1 || !filepath.IsAbs(fields[0]) || len(fields[0]) >= unix.PathMax || (len(fields)-gap)%2 == 0 {
		return State{}, false, nil
	}
	state := State{Dir: filepath.Clean(fields[0]), Env: fields[1:gap], Functions: map[string]string{}}
	if slices.ContainsFunc(state.Env, func(entry string) bool { return len(entry) > maxVariable }) {
		return State{}, false, errStateTooLarge
	}
	for pair := range slices.Chunk(fields[gap+1:], 2) {
		if lasts(pair[0]) {
			state.Functions[pair[0]] = pair[1]
		}
	}
	return state, true, nil
}
