package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

const (
	// A network that forces a proxy often answers no outside name at all, so this wait is short.
	chainedLookupTimeout = 2 * time.Second
	maxUpstreamReply     = 64 << 10
)

// upstreamFrom reads the user's own proxy from their environment.
func upstreamFrom(env []string) func(*url.URL) (*url.URL, error) {
	all := cmp.Or(getenv(env, "all_proxy"), getenv(env, "ALL_PROXY"))
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv(env, "http_proxy"), getenv(env, "HTTP_PROXY"), all),
		HTTPSProxy: cmp.Or(getenv(env, "https_proxy"), getenv(env, "HTTPS_PROXY"), all),
		NoProxy:    cmp.Or(getenv(env, "no_proxy"), getenv(env, "NO_PROXY")),
	}
	choose := config.ProxyFunc()
	return func(target *url.URL) (*url.URL, error) {
		if isLocalName(target.Hostname()) {
			return nil, nil
		}
		return choose(target)
	}
}

// A ToolProxy is a proxy that the user has set in one tool's own settings.
type ToolProxy struct {
	// Clients are how the User-Agent of the tools that read those settings starts.
	Clients []string
	// Address is the proxy's, and Except lists the hosts that are reached without it, as NO_PROXY does.
	Address, Except string
}

// upstreamFor returns what picks the proxy for a client. A client that lies about its name only picks another of the user's.
func (g *Gateway) upstreamFor(userAgent string) func(*url.URL) (*url.URL, error) {
	for _, own := range g.policy.ToolProxies {
		if slices.ContainsFunc(own.Clients, func(start string) bool { return strings.HasPrefix(userAgent, start) }) {
			except := cmp.Or(own.Except, getenv(g.policy.Env, "no_proxy"), getenv(g.policy.Env, "NO_PROXY"))
			return upstreamFrom([]string{"all_proxy=" + own.Address, "no_proxy=" + except})
		}
	}
	return g.upstream
}

// guardChained applies the address guard as far as this machine can: the user's proxy does the
// look-up that counts, and a name that only it can resolve is left to it.
func guardChained(ctx context.Context, hostPort string) error {
	ctx, cancel := context.WithTimeout(ctx, chainedLookupTimeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(hostPort)
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, addr := range addrs {
		if err := guard(hostPort, addr); err != nil {
			return err
		}
	}
	return nil
}

// dialChained opens a byte stream to a host through the user's proxy. Its errors leave out the
// proxy's password, since the model reads them.
func dialChained(ctx context.Context, via *url.URL, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dial := dialConnect
	if via.Scheme == "socks5" || via.Scheme == "socks5h" {
		dial = dialSOCKS
	}
	conn, err := dial(ctx, via, hostPort)
	if err != nil {
		return nil, fmt.Errorf("the user's own proxy at %s: %w", via.Host, err)
	}
	return conn, nil
}

func dialSOCKS(ctx context.Context, via *url.URL, hostPort string) (net.Conn, error) {
	dialer, err := socks.FromURL(via, socks.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", hostPort)
}

func dialConnect(ctx context.Context, via *url.URL, hostPort string) (net.Conn, error) {
	address, err := HostPort(via)
	if err != nil {
		return nil, err
	}
	dial := new(net.Dialer).DialContext
	if via.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := requestTunnel(conn, via.User, hostPort); err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, hostPort string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxUpstreamReply)}), req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

// byteReader keeps a buffered reader from reading on into the tunnel, so that the connection can be
// handed over bare and spliced.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
