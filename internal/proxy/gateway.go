// Package proxy is the sandbox's only way to the network, and web_fetch's.
//
//	server := proxy.NewServer(box.Listen)
//	call, err := server.Begin(proxy.Options{Policy: proxy.Policy{Decide: decide, Env: env}})
//	// run a command with call.Env()
//	refusals := call.End()
//
// The package decides nothing: [Policy.Decide] judges each host by name, before any look-up. For a host that
// only serves reads, or to which something is lent, it opens TLS and reads each request. Any other allowed host
// gets a tunnel, in which it can tell no read from a write, nor see a Host header that differs from the TLS server
// name. The upload cap is what bounds both, and what a read carries out in its address and headers.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// DefaultMaxUpload leaves room for the requests of the largest installs, about a kilobyte a package.
const DefaultMaxUpload = 10 << 20

const dialTimeout = 30 * time.Second

// Verdict is the decision on one host. The zero value refuses.
type Verdict struct {
	Allowed bool
	// Private says that the user named this very host, so it may lie on a loopback or private address.
	Private bool
	// ReadOnly says that a request that writes is an upload, which [Options.Upload] decides.
	ReadOnly bool
	// Reason says why a host is refused.
	Reason string
}

// Policy is what one call may reach.
type Policy struct {
	// Decide judges a "host:port" in the form that [Canonical] gives. It is called for each
	// connection or request, also in parallel, and may wait for an answer.
	Decide func(ctx context.Context, hostPort string) Verdict
	// Env is the environment of the user's terminal, for their own HTTPS_PROXY and NO_PROXY.
	Env []string
	// MaxUpload caps the bytes that the call sends to one host; 0 means [DefaultMaxUpload].
	MaxUpload int64
	// Uncapped lists the host patterns to which MaxUpload does not apply.
	Uncapped []string
	// Deny is network.deny. Decide sees only names, so it is held here against the address that is dialled.
	Deny []string
	// TLS, if set, says how the gateway checks a server. It is called at the first request.
	TLS func() *tls.Config
}

// RefusedError is a connection that efr did not let through, as opposed to one that failed.
type RefusedError struct {
	Host   string
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("efr refused the connection to %s: %s", e.Host, e.Reason)
}

// Gateway makes the outgoing connections of one call. As an [http.RoundTripper] it decides every
// request, so a client's redirects are decided too.
type Gateway struct {
	policy   Policy
	upstream func(*url.URL) (*url.URL, error)
	// The pools are kept apart so that a guarded request never reuses an unguarded connection.
	guarded, open, chained *http.Transport
	setTLS                 sync.Once

	mu      sync.Mutex
	budgets map[string]*budget
}

// NewGateway returns a gateway, which the caller must close.
func NewGateway(policy Policy) *Gateway {
	if policy.MaxUpload <= 0 {
		policy.MaxUpload = DefaultMaxUpload
	}
	g := &Gateway{policy: policy, upstream: upstreamFrom(policy.Env), budgets: map[string]*budget{}}
	g.guarded, g.open, g.chained = g.newTransport(false), g.newTransport(true), g.newTransport(true)
	g.chained.Proxy = func(r *http.Request) (*url.URL, error) { return g.upstream(r.URL) }
	return g
}

func (g *Gateway) newTransport(private bool) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			conn, err := g.dialDirect(ctx, hostPort, private)
			if err != nil {
				return nil, err
			}
			return meteredConn{conn, g.budgetOf(hostPort)}, nil
		},
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       time.Minute,
		TLSHandshakeTimeout:   dialTimeout,
		ExpectContinueTimeout: time.Second,
	}
}

// Close drops the connections that are kept for further requests.
func (g *Gateway) Close() {
	g.setTLS.Do(func() {}) // net/http reads the settings from here on
	for _, t := range g.transports() {
		t.CloseIdleConnections()
	}
}

func (g *Gateway) transports() []*http.Transport {
	return []*http.Transport{g.guarded, g.open, g.chained}
}

// loadTLS waits for the first request, since most calls make none and the roots take milliseconds to read.
func (g *Gateway) loadTLS() {
	if g.policy.TLS == nil {
		return
	}
	config := g.policy.TLS()
	for _, t := range g.transports() {
		t.TLSClientConfig = config.Clone()
	}
}

// RoundTrip decides the request's host and sends the request there.
func (g *Gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	transport, hostPort, err := g.transportFor(req)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	if req.ContentLength > g.limit(hostPort) {
		_ = req.Body.Close()
		return nil, g.budgetOf(hostPort).exceeded()
	}
	g.setTLS.Do(g.loadTLS)
	// What is dialled is the spelling that was judged.
	out := req.Clone(req.Context())
	out.URL.Host = hostPort
	if out.Host == "" {
		out.Host = req.URL.Host
	}
	resp, err := transport.RoundTrip(out)
	if err != nil {
		if spent := g.budgetOf(hostPort); spent.left.Load() < 0 {
			return nil, spent.exceeded()
		}
		return nil, err
	}
	resp.Request = req
	return resp, nil
}

func (g *Gateway) transportFor(req *http.Request) (*http.Transport, string, error) {
	hostPort, err := HostPort(req.URL)
	if err != nil {
		return nil, "", err
	}
	route, err := g.admit(req.Context(), req.URL.Scheme, hostPort)
	switch {
	case err != nil:
		return nil, "", err
	case route.via != nil:
		return g.chained, hostPort, nil
	case route.private:
		return g.open, hostPort, nil
	}
	return g.guarded, hostPort, nil
}

// route is how an allowed host is reached.
type route struct {
	private bool
	via     *url.URL
}

func (g *Gateway) admit(ctx context.Context, scheme, hostPort string) (route, error) {
	verdict := g.policy.Decide(ctx, hostPort)
	if !verdict.Allowed {
		return route{}, &RefusedError{hostPort, verdict.Reason}
	}
	via, err := g.upstream(&url.URL{Scheme: scheme, Host: hostPort})
	if err == nil && via != nil && !verdict.Private {
		err = guardChained(ctx, hostPort)
	}
	return route{verdict.Private, via}, err
}

// dial decides a host and opens a byte stream to it.
func (g *Gateway) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	route, err := g.admit(ctx, "https", hostPort)
	if err != nil {
		return nil, err
	}
	if route.via != nil {
		return dialChained(ctx, route.via, hostPort)
	}
	return g.dialDirect(ctx, hostPort, route.private)
}

// dialDirect checks each address just before the kernel connects to it, so a name that resolves
// differently a second time gains nothing.
func (g *Gateway) dialDirect(ctx context.Context, hostPort string, private bool) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		switch {
		case err != nil:
			return err
		case rules.Network{Deny: g.policy.Deny}.Denies(address):
			return &RefusedError{hostPort, "it leads to " + address + ", which is in network.deny"}
		case private:
			return nil
		}
		return guard(hostPort, addr.Addr())
	}}
	target := hostPort
	if host, port, _ := net.SplitHostPort(hostPort); isLocalName(host) {
		target = net.JoinHostPort("localhost", port)
	}
	conn, err := dialer.DialContext(ctx, "tcp", target)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return nil, refused
	}
	return conn, err
}

// budget is how much may still be sent to one host.
type budget struct {
	host string
	max  int64
	left atomic.Int64
}

func newBudget(hostPort string, limit int64) *budget {
	b := &budget{host: hostPort, max: limit}
	b.left.Store(limit)
	return b
}

func (g *Gateway) limit(hostPort string) int64 {
	if slices.ContainsFunc(g.policy.Uncapped, func(pattern string) bool { return rules.MatchHost(pattern, hostPort) }) {
		return math.MaxInt64
	}
	return g.policy.MaxUpload
}

func (g *Gateway) budgetOf(hostPort string) *budget {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.budgets[hostPort] == nil {
		g.budgets[hostPort] = newBudget(hostPort, g.limit(hostPort))
	}
	return g.budgets[hostPort]
}

func (b *budget) exceeded() error {
	return &RefusedError{b.host, fmt.Sprintf("the upload is larger than network.max_upload (%d bytes)", b.max)}
}

// meteredConn fails a write that would overdraw its budget.
type meteredConn struct {
	net.Conn
	budget *budget
}

func (c meteredConn) Write(p []byte) (int, error) {
	if c.budget.left.Add(-int64(len(p))) < 0 {
		return 0, c.budget.exceeded()
	}
	return c.Conn.Write(p)
}
