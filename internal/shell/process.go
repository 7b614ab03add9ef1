package shell

import (
	"context"
	"io/fs"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/limits"
)

// Bounds say where a call runs and what it may reach.
type Bounds struct {
	sandbox.Confinement
	// Proxy is the way out of the sandbox; other placements do not use it. Its Owns is filled in here.
	Proxy proxy.Options
	// Limits hold for a confined call. Their Private is filled in here.
	Limits limits.Limits
	// Umask is the terminal's, or nil.
	Umask *fs.FileMode
	// Env is added to the program's environment, and is not remembered for the next call.
	Env []string
	// Ended, if set, is called once: when all the processes of the call or job are gone, however it
	// ended, or when it could not start. It returns notes for the result.
	Ended func() []string
}

// Process is a program that runs in a conversation's sandbox, or beside it.
type Process struct {
	*sandbox.Process
	// env is what it was started with.
	env     []string
	box     *sandbox.Box
	network *proxy.Call
	release func() []string
}

// Start starts a program with no shell around it. It is killed when ctx ends. The caller must call
// [Process.Release] after it has ended.
func (s *Session) Start(ctx context.Context, command sandbox.Command, bounds Bounds) (*Process, error) {
	lease := s.manager.acquire(s.conversation)
	p := &Process{box: lease.box}
	p.release = sync.OnceValue(func() (notes []string) {
		defer s.manager.release(lease)
		if p.network != nil {
			notes = p.network.End()
		}
		if bounds.Ended != nil {
			notes = append(notes, bounds.Ended()...)
		}
		return notes
	})
	if err := s.makeScratch(); err != nil {
		p.Release()
		return nil, err
	}
	if command.Umask = bounds.Umask; bounds.Placement != rules.AsUser {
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
		bounds.Proxy.Owns = func(conn net.Conn) bool {
			<-launched // a quick program connects before Start has returned
			process := started.Load()
			return process != nil && process.Owns(conn)
		}
		if p.network, err = lease.proxy.Begin(bounds.Proxy); err != nil {
			p.Release()
			return nil, err
		}
		command.Env = parseVariables(slices.Concat(command.Env, p.network.Env(command.Env))).list()
	}
	if p.Process, err = lease.box.Start(ctx, command, bounds.Confinement); err != nil {
		p.Release()
		return nil, err
	}
	started.Store(p.Process)
	p.env = command.Env
	return p, nil
}

// Release ends the program's use of the sandbox and the proxy. It returns a sentence for each host
// that it was refused, and those of [Bounds.Ended].
func (p *Process) Release() []string { return p.release() }
