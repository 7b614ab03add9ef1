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
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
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
	// ToolProxies are those that the user has set for single tools. Each beats the terminal's for that tool's requests.
	ToolProxies []ToolProxy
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
	// tlsConfig waits for the first request, since most calls make none and the roots take milliseconds to read.
	tlsConfig func() *tls.Config

	mu      sync.Mutex
	budgets map[string]*budget
	pools   map[poolKey]*http.Transport
}

// A poolKey keeps connections apart, so that each counts against the budget of its own host, also through the user's
// proxy, and a guarded request never reuses an unguarded connection.
type poolKey struct {
	hostPort, via string
	private       bool
}

// NewGateway returns a gateway, which the caller must close.
func NewGateway(policy Policy) *Gateway {
	if policy.MaxUpload <= 0 {
		policy.MaxUpload = DefaultMaxUpload
	}
	g := &Gateway{policy: policy, upstream: upstreamFrom(policy.Env), budgets: map[string]*budget{}, pools: map[poolKey]*http.Transport{}}
	g.tlsConfig = func() *tls.Config { return nil }
	if policy.TLS != nil {
		g.tlsConfig = sync.OnceValue(policy.TLS)
	}
	return g
}

func (g *Gateway) poolFor(hostPort string, by admission) *http.Transport {
	key := poolKey{hostPort: hostPort, private: by.private}
	if by.via != nil {
		key.via = by.via.String()
	}
	config, spent := g.tlsConfig(), g.budgetOf(hostPort)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pools[key] != nil {
		return g.pools[key]
	}
	g.pools[key] = &http.Transport{
		Proxy: http.ProxyURL(by.via),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := g.dialDirect(ctx, address, by.private || by.via != nil) // the user's own proxy may lie anywhere
			if err != nil {
				return nil, err
			}
			return meteredConn{conn, spent}, nil
		},
		TLSClientConfig:       config.Clone(),
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       time.Minute,
		TLSHandshakeTimeout:   dialTimeout,
		ExpectContinueTimeout: time.Second,
	}
	return g.pools[key]
}

// Close drops the connections that are kept for further requests.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, pool := range g.pools {
		pool.CloseIdleConnections()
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
	by, err := g.admit(req.Context(), req.URL.Scheme, hostPort, req.UserAgent())
	if err != nil {
		return nil, "", err
	}
	return g.poolFor(hostPort, by), hostPort, nil
}

// An admission says how an allowed host is reached: whether it may be private, and through which proxy of the user's.
type admission struct {
	private bool
	via     *url.URL
}

func (g *Gateway) admit(ctx context.Context, scheme, hostPort, userAgent string) (admission, error) {
	verdict := g.policy.Decide(ctx, hostPort)
	if !verdict.Allowed {
		return admission{}, &RefusedError{hostPort, verdict.Reason}
	}
	via, err := g.upstreamFor(userAgent)(&url.URL{Scheme: scheme, Host: hostPort})
	if err == nil && via != nil && !verdict.Private {
		err = guardChained(ctx, hostPort)
	}
	return admission{verdict.Private, via}, err
}

// dial decides a host and opens a byte stream to it.
func (g *Gateway) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	by, err := g.admit(ctx, "https", hostPort, "")
	if err != nil {
		return nil, err
	}
	if by.via != nil {
		return dialChained(ctx, by.via, hostPort)
	}
	return g.dialDirect(ctx, hostPort, by.private)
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
