package cli

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
)

func newWrapCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "wrap [--read PATH]... -- PROGRAM [ARG...]", Short: "Run a whole agent or a shell in the sandbox, with undo", Args: cobra.MinimumNArgs(1),
		Long: "Run a program in auto's sandbox. Its changes are recorded in steps, for efr undo. A new host or a use of one of\n" +
			"your logins waits in efr approvals list, on the phone and through notify.command. The exit code is the program's.",
		Example: "  efr wrap -- claude\n  efr wrap --read ~/docs -- zsh",
	}
	cmd.Flags().SetInterspersed(false)
	reads := cmd.Flags().StringArray("read", nil, "let it read this `path` of the closed home; may be repeated")
	failsWith(cmd, exitRunFailed)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		start := &efrv1.RunStart{Caller: a.caller(), Approvals: efrv1.Approvals_APPROVALS_WAIT, Wrap: args}
		for _, path := range *reads {
			if rest, inHome := strings.CutPrefix(path, "~/"); inHome { // no shell expands it after --read=
				path = filepath.Join(os.Getenv("HOME"), rest)
			}
			absolute, err := filepath.Abs(path)
			if err != nil {
				return err
			}
			start.WrapReads = append(start.WrapReads, absolute)
		}
		if !utf8.ValidString(strings.Join(slices.Concat(args, start.WrapReads), " ")) {
			return errors.New("the arguments are not UTF-8; put the command in a script")
		}
		return a.runLine(cmd.Context(), start, false)
	}
	return cmd
}

// underWrap reports whether this process runs under efr wrap. The variable alone could come from a project's
// settings, so it must name a folder in /dev, which only the sandbox or root can make.
func underWrap() bool {
	const mark = "/dev/efr"
	_, err := os.Stat(mark)
	return err == nil && os.Getenv(efrv1.WrappedVariable) == mark
}

func withoutStoppedMark(screen []byte) (_ []byte, found bool) {
	before, after, found := bytes.Cut(screen, []byte(efrv1.StoppedMark))
	return slices.Concat(before, after), found
}

// suspend stops efr as its program has stopped, and has that go on after fg.
func (r *lineRun) suspend() {
	takeBack := r.streams.lend()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	for first := true; first || tty.Background(os.Stdin); first = false {
		_ = syscall.Kill(0, syscall.SIGTSTP) // a process may signal its own group
		select {
		case <-continued:
		case <-time.After(time.Second): // with no shell to return to, the kernel does not stop it
		}
	}
	takeBack()
	r.send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Resize{Resize: r.streams.size()}})
	r.sendInput([]byte("\n"))
}
