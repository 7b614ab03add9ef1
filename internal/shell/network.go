package shell

import (
	"net"
	"slices"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/login"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
)

// A connection is a sandboxed call's use of the proxy, and its loan of logins.
type connection struct {
	network *proxy.Session
	loan    *login.Loan
	// writers is the count that the call is in, if it may write a repository's config.
	writers *atomic.Int64
}

// networks is what the connections of all calls share.
type networks struct {
	authority *trust.Authority
	// configWriters counts the running calls that may write a repository's config.
	configWriters atomic.Int64
}

// connect is for a call that is about to start. It adds to the bounds what the call must see, and returns the
// variables that the call needs beside those that it has. The caller must disconnect also after an error.
func (c *connection) connect(shared *networks, lease *lease, bounds *Bounds, env []string, owns func(net.Conn) bool) (added []string, err error) {
	options := bounds.Proxy
	options.Owns = owns
	if options.Trust, err = shared.authority.Bundle(bounds.Roots); err != nil {
		return nil, err
	}
	bounds.Shown = options.Trust.Shown()
	if bounds.Lend != nil {
		terms := *bounds.Lend
		terms.Trust, terms.ConfigIsSettled = options.Trust, func() bool { return shared.configWriters.Load() == 0 }
		if terms.Stub, err = lease.box.Stub(); err != nil {
			return nil, err
		}
		if c.loan, err = login.Open(terms); err != nil {
			return nil, err
		}
		bounds.Lent, options.Lender, options.Forward = c.loan.Dir(), c.loan, slices.Concat(options.Forward, c.loan.Hosts())
	}
	if bounds.Grant.PlainGit {
		c.writers = &shared.configWriters
		c.writers.Add(1)
	}
	if c.network, err = lease.proxy.Begin(options); err != nil {
		return nil, err
	}
	added = c.network.Env(env)
	if c.loan != nil {
		added = append(added, c.loan.Variables(slices.Concat(env, added))...)
	}
	return added, nil
}

// disconnect returns a sentence for each host and each use of a login that the call was refused.
func (c *connection) disconnect() (notes []string) {
	if c.writers != nil {
		c.writers.Add(-1)
	}
	if c.network != nil {
		notes = c.network.End()
	}
	if c.loan != nil {
		notes = append(notes, c.loan.Close()...)
	}
	return notes
}
