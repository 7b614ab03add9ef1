package shell

import (
	"context"
	"io/fs"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/login"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/limits"
)

// Bounds say where a call runs and what it may reach.
type Bounds struct {
	sandbox.Confinement
	// Proxy is the way out of the sandbox; other placements do not use it. Its Owns is filled in here.
	Proxy proxy.Options
	// Roots are the certificates that the user's terminal trusts.
	Roots trust.Roots
	// Limits hold for a confined call. Their Private is filled in here.
	Limits limits.Limits
	// Umask is the terminal's, or nil.
	Umask *fs.FileMode
	// Env is added to the program's environment, and is not remembered for the next call.
	Env []string
	// Lend, if set, lends logins to a sandboxed call. Its Stub and Listen are filled in here.
	Lend *login.Terms
}

// Process is a program that runs in a conversation's sandbox, or beside it.
type Process struct {
	*sandbox.Process
	box *sandbox.Box
	connection
	release func() []string
}

// Start starts a program with no shell around it. It is killed when ctx ends. The caller must call
// [Process.Release] after it has ended.
func (s *Session) Start(ctx context.Context, command sandbox.Command, bounds Bounds) (*Process, error) {
	lease := s.manager.acquire(s.conversation)
	p := &Process{box: lease.box}
	p.release = sync.OnceValue(func() []string {
		defer s.manager.release(lease)
		return p.disconnect()
	})
	if err := s.makeScratch(); err != nil {
		p.Release()
		return nil, err
	}
	command.Umask = bounds.Umask
	if bounds.Placement != rules.AsUser {
		command.Limits = bounds.Limits
		command.Limits.Private = []string{lease.box.Tmp(), s.scratch}
	}
	if len(bounds.Env) > 0 {
		command.Env = parseVariables(slices.Concat(command.Env, bounds.Env)).list()
	}

	var started atomic.Pointer[sandbox.Process]
	launched := make(chan struct{})
	defer close(launched)
	var err error
	if bounds.Placement == rules.InSandbox {
		owns := func(conn net.Conn) bool {
			<-launched // a quick program connects before Start has returned
			process := started.Load()
			return process != nil && process.Owns(conn)
		}
		added, err := p.connect(&s.manager.networks, lease, &bounds, command.Env, owns)
		if err != nil {
			p.Release()
			return nil, err
		}
		command.Env = parseVariables(slices.Concat(command.Env, added)).list()
	}
	if p.Process, err = lease.box.Start(ctx, command, bounds.Confinement); err != nil {
		p.Release()
		return nil, err
	}
	started.Store(p.Process)
	return p, nil
}

// Release ends the program's use of the sandbox and the proxy. It returns a sentence for each host
// and each use of a login that it was refused.
func (p *Process) Release() []string { return p.release() }
