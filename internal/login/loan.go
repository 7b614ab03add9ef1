// Package login lends the user's logins to a sandboxed call, which never sees them.
//
//	loan, err := login.Open(terms)
//	// the call runs, with loan.Dir() and loan.Variables(env)
//	refusals := loan.Close()
//
// Git, ssh, scp, rsync and gh run in the sandbox, with their hooks. For the one step that needs a secret
// they reach this package, through a stub or over plain HTTP. All that comes from there is untrusted: each
// request is read into a [rules.LoginUse] and held against the grant, and the real command is built anew.
package login

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
)

// Terms are what one call is lent.
type Terms struct {
	Grant  rules.Grant
	Places *rules.Places
	// Env is the environment of the user's terminal, with its agents' sockets and its tokens.
	Env []string
	// Stub is the path of efr-sandbox.
	Stub string
	// Listen listens on the call's loopback.
	Listen func(port int) (net.Listener, error)
	// OnHost says where a path of the call's view lies.
	OnHost func(path string) string
	// Lend, if set, decides a use that the grant does not cover. Its error is the refusal.
	Lend func(context.Context, rules.LoginUse) error
	// Used records a use before it is made, or why it is refused. Its error refuses it.
	Used func(use rules.LoginUse, refusal string) error
	// Password asks the user's terminal.
	Password func(ctx context.Context, prompt string, echo bool) ([]byte, error)
}

// Loan serves one call, until it is closed.
type Loan struct {
	Terms
	// dir holds "shown", which the call sees, and what it must not.
	dir string
	// secret tells the call's requests from those of another call on the same loopback.
	secret string
	web    string

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu       sync.Mutex
	granted  []rules.LoginUse
	refusals []string
	// recorded holds the uses that are in the log already.
	recorded map[string]bool
	// passwords holds what the user's helpers and gh have told, by origin.
	passwords map[string]func() (string, error)
	// transfers are what LFS servers have handed out, by the name that the call has for each.
	transfers map[string]transfer
	// redirected holds the hosts to which a forge has sent gh on.
	redirected map[string]bool
}

// Open starts to serve a call.
func Open(terms Terms) (_ *Loan, err error) {
	l := &Loan{
		Terms: terms, secret: rand.Text(), granted: slices.Clone(terms.Grant.Logins),
		recorded: map[string]bool{}, passwords: map[string]func() (string, error){}, transfers: map[string]transfer{}, redirected: map[string]bool{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			l.Close()
			err = fmt.Errorf("lend the logins: %w", err)
		}
	}()
	// efr's data is hidden from every call, and unlike its runtime directory never forbids programs.
	if l.dir, err = os.MkdirTemp(terms.Places.DataDir, "lent-"); err != nil {
		return nil, err
	}
	if err := l.furnish(); err != nil {
		return nil, err
	}
	return l, l.listen()
}

// Dir is what the call is to see at [plan.LentDir].
func (l *Loan) Dir() string { return filepath.Join(l.dir, "shown") }

func (l *Loan) listen() error {
	dir, err := os.Open(l.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, serve := range map[string]func(net.Listener){
		"shown/socket": func(on net.Listener) { l.serveStubs(on, l.stubs()) },
		"askpass":      func(on net.Listener) { l.serveStubs(on, map[string]stub{"askpass": l.askpass}) },
		"shown/forge":  func(on net.Listener) { l.serveHTTP(on, l.forge) },
	} {
		// An address holds 108 bytes, and a path through the directory's descriptor always fits.
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)})
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		l.serve(listener, serve)
	}
	listener, err := l.Listen(0)
	if err != nil {
		return err
	}
	l.web = listener.Addr().String()
	l.serve(listener, func(on net.Listener) { l.serveHTTP(on, l.gitHTTP) })
	return nil
}

func (l *Loan) serve(listener net.Listener, serve func(net.Listener)) {
	context.AfterFunc(l.ctx, func() { _ = listener.Close() })
	l.serving.Go(func() { serve(listener) })
}

// Close ends every use, and returns a sentence for each that was refused.
func (l *Loan) Close() []string {
	l.cancel()
	l.serving.Wait()
	if l.dir != "" {
		_ = os.RemoveAll(l.dir) // it holds no secret
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusals
}

// permit returns the granted use that covers a real one, and records that before it is made.
func (l *Loan) permit(ctx context.Context, asked rules.LoginUse) (rules.LoginUse, error) {
	l.mu.Lock()
	at := slices.IndexFunc(l.granted, func(granted rules.LoginUse) bool { return granted.Covers(asked) })
	if at >= 0 {
		granted := l.granted[at]
		l.mu.Unlock()
		return granted, l.record(asked, "")
	}
	l.mu.Unlock()
	if l.Lend == nil {
		return asked, l.refuse(asked, "that is not what this call was shown to do; run it as a command of its own")
	}
	if err := l.Lend(ctx, asked); err != nil {
		return asked, l.refuse(asked, err.Error())
	}
	l.mu.Lock()
	l.granted = append(l.granted, asked)
	l.mu.Unlock()
	return asked, l.record(asked, "")
}

// maxRecorded bounds what one call can put in the log.
const maxRecorded = 256

func (l *Loan) record(use rules.LoginUse, refusal string) error {
	key := fmt.Sprint(use.Name(), use.Destination(), use.Write, refusal)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recorded[key] {
		return nil
	}
	if len(l.recorded) == maxRecorded {
		return errors.New("the call has made too many uses of logins")
	}
	err := l.Used(use, refusal)
	l.recorded[key] = err == nil
	return err
}

// refuse names a refusal in the log and in the call's result, and returns it.
func (l *Loan) refuse(use rules.LoginUse, why string) error {
	const maxShown = 5
	what := use.Name()
	if destination := use.Destination(); destination != "" {
		what += map[bool]string{false: " to read from ", true: " to write to "}[use.Write] + destination
	}
	refusal := fmt.Sprintf("efr refused %.400s: %.400s", what, why)
	_ = l.record(use, why) // it is refused in any case
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.refusals) < maxShown && !slices.Contains(l.refusals, refusal) {
		l.refusals = append(l.refusals, refusal)
	}
	return errors.New(refusal)
}

// once asks for a secret one time in a call.
func (l *Loan) once(key string, ask func() (string, error)) (string, error) {
	l.mu.Lock()
	if l.passwords[key] == nil {
		l.passwords[key] = sync.OnceValues(ask)
	}
	get := l.passwords[key]
	l.mu.Unlock()
	return get()
}
