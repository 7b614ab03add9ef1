package shell

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

// Bounds say where a call runs and what it may reach.
type Bounds struct {
	sandbox.Confinement
	// Proxy is the way out of the sandbox; other placements do not use it. Its Owns is filled in here.
	Proxy proxy.Options
}

// Process is a program that runs in a conversation's sandbox, or beside it.
type Process struct {
	*sandbox.Process
	// env is what it was started with.
	env     []string
	box     *sandbox.Box
	network *proxy.Call
	release func()
}

// Start starts a program with no shell around it. It is killed when ctx ends. The caller must call
// [Process.Release] after it has ended.
func (s *Session) Start(ctx context.Context, command sandbox.Command, bounds Bounds) (*Process, error) {
	if err := s.makeScratch(); err != nil {
		return nil, err
	}
	lease := s.manager.acquire(s.conversation)
	p := &Process{box: lease.box, release: sync.OnceFunc(func() { s.manager.release(lease) })}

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
// that it was refused.
func (p *Process) Release() []string {
	defer p.release()
	if p.network == nil {
		return nil
	}
	return p.network.End()
}
