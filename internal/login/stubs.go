package login

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/spawn"
)

// A stubRequest is a stub's command line, with its standard streams.
type stubRequest struct {
	args []string
	// dir is where the stub runs, and protocol its GIT_PROTOCOL.
	dir, protocol string
	in, out, errs *os.File
}

// A stub serves one sort of request. An error is printed to the request's standard error.
type stub func(context.Context, stubRequest) error

func (l *Loan) stubs() map[string]stub {
	return map[string]stub{"ssh": l.ssh, "sign-ssh": l.signSSH, "sign-gpg": l.signGPG, "signal": l.signal}
}

// maxStubs bounds the requests of one call that are served at once.
const maxStubs = 32

func (l *Loan) serveStubs(listener net.Listener, stubs map[string]stub) {
	var requests errgroup.Group
	requests.SetLimit(maxStubs)
	defer requests.Wait() //nolint:errcheck // none returns an error
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		requests.Go(func() error {
			l.serveStub(conn.(*net.UnixConn), stubs)
			return nil
		})
	}
}

func (l *Loan) serveStub(accepted *net.UnixConn, stubs map[string]stub) {
	conn, err := wire.Adopt(accepted)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var order wire.Order
	fds, err := conn.Receive(&order)
	if err != nil || len(fds) != 3 || len(order.Launch.Argv) == 0 || stubs[order.Launch.Argv[0]] == nil {
		wire.CloseAll(fds)
		return
	}
	r := stubRequest{
		args: order.Launch.Argv[1:], dir: order.Launch.Dir,
		in: os.NewFile(uintptr(fds[0]), "stdin"), out: os.NewFile(uintptr(fds[1]), "stdout"), errs: os.NewFile(uintptr(fds[2]), "stderr"),
	}
	r.protocol, _ = rules.LookupEnv(order.Launch.Env, "GIT_PROTOCOL")
	go func() {
		defer cancel()
		fds, _ := conn.Receive(&wire.Order{}) // the stub says no more, so this returns when it has gone
		wire.CloseAll(fds)
	}()
	report := wire.Report{Event: wire.Exited}
	err = stubs[order.Launch.Argv[0]](ctx, r)
	_, _, _ = r.in.Close(), r.out.Close(), r.errs.Close()
	if exit, ran := errors.AsType[*spawn.ExitError](err); ran {
		report.Number = exit.ExitCode()
	} else if err != nil {
		report.Number, report.Error = 255, err.Error() // as ssh does for a failure of its own
	}
	_ = conn.Send(&report) // the stub has gone
}

// command prepares one of the user's programs, which asks for a passphrase through the call's terminal.
func (l *Loan) command(ctx context.Context, name string, args ...string) (*spawn.Cmd, error) {
	trust := spawn.In(l.Places)
	program, err := trust.Find(name, l.Env)
	if err != nil {
		return nil, err
	}
	cmd, askpass := program.Command(ctx, args...), filepath.Join(l.dir, "askpass.sh")
	cmd.Env = append(trust.Env(l.Env), "SSH_ASKPASS="+askpass, "SSH_ASKPASS_REQUIRE=force", "GIT_ASKPASS="+askpass)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that it finds no terminal of efrd's
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// askpass serves the programs that [Loan.command] has started. No call can reach its socket.
func (l *Loan) askpass(ctx context.Context, r stubRequest) error {
	prompt := strings.Join(r.args, " ")
	echo := strings.Contains(prompt, "(yes/no") || strings.HasPrefix(prompt, "Username")
	answer, err := l.Password(ctx, prompt, echo)
	if err != nil {
		return err
	}
	_, err = r.out.Write(append(answer, '\n'))
	return err
}
