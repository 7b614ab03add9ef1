package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/standin"
)

// Git, gh and any other client speak to a server's real address, through the proxy. The loan is that call's
// [proxy.Lender]: it picks out the requests that it has a login for, and leaves the rest to the proxy.

// Lends implements [proxy.Lender].
func (l *Loan) Lends(hostPort string) bool {
	_, isForge := l.forgeAt(hostPort)
	l.mu.Lock()
	isDownload := slices.Contains(slices.Collect(maps.Values(l.downloads)), hostPort)
	l.mu.Unlock()
	return isForge || isDownload || hostPort == transferHost || len(l.gitServersAt(hostPort)) > 0 || len(l.secretsFor(hostPort)) > 0
}

// Send implements [proxy.Lender].
func (l *Loan) Send(req *http.Request, hostPort string, ordinary proxy.Sender) (*http.Response, error) {
	if hostPort == transferHost {
		return l.sendTransfer(req)
	}
	ordinary = l.withSecrets(hostPort, ordinary)
	if servers := l.gitServersAt(hostPort); len(servers) > 0 && l.secretIn(req, hostPort) == nil {
		if repository, service, isGit := splitGitPath(req); isGit {
			return l.sendGit(req, servers, repository, service, ordinary)
		}
	}
	if l.isDownload(req) {
		return l.directly(route{})(outgoing(req, req.URL, nil))
	}
	if forge, isForge := l.forgeAt(hostPort); isForge && l.secretIn(req, hostPort) == nil && isFromGh(req, forge) {
		return l.sendForge(req, forge)
	}
	return ordinary(req)
}

// Hosts lists the "host:port" of the servers that a call is lent a login for, so that those on loopback can be forwarded.
func (l *Loan) Hosts() (hosts []string) {
	for _, use := range l.servers {
		hosts = append(hosts, serverOf(use))
	}
	return hosts
}

// serverOf returns the canonical "host:port" of a use of git or gh over HTTP, or "".
func serverOf(use rules.LoginUse) string {
	hostPort, err := proxy.Canonical(use.Host) // gh's host may have its port in it
	if err != nil {
		hostPort, _ = proxy.Canonical(net.JoinHostPort(use.Host, cmp.Or(use.Port, "443")))
	}
	return hostPort
}

// A route is how the user's own client would reach a server. The zero value is as their terminal does.
type route struct {
	// proxy, if ownProxy is set, takes the place of the terminal's. It is empty for none.
	proxy    string
	ownProxy bool
	// roots are more files of certificates, and certificate and key those by which the client logs in.
	roots            [2]string
	certificate, key string
	unverified       bool
}

// directly returns a sender for requests that have been held to the grant, so that the proxy need not decide them.
func (l *Loan) directly(by route) proxy.Sender {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gateways[by] == nil {
		env := l.Env
		if by.ownProxy {
			env = append(slices.Clip(env), "https_proxy="+by.proxy, "http_proxy="+by.proxy, "HTTPS_PROXY=", "HTTP_PROXY=", "all_proxy=", "ALL_PROXY=")
		}
		l.gateways[by] = proxy.NewGateway(proxy.Policy{
			Decide: func(_ context.Context, hostPort string) proxy.Verdict {
				return proxy.Verdict{Allowed: !rules.Network{Deny: l.Deny}.Denies(hostPort), Private: true, Reason: "the host is in network.deny"}
			},
			Env: env, Uncapped: []string{"*"}, Deny: l.Deny, TLS: func() *tls.Config { return l.tlsFor(by) },
		})
	}
	return l.gateways[by].RoundTrip
}

func (l *Loan) tlsFor(by route) *tls.Config {
	config := l.Trust.TLS().Clone()
	if by.roots != [2]string{} {
		config = l.Trust.Roots.With(by.roots[0]).With(by.roots[1]).TLS()
	}
	config.InsecureSkipVerify = by.unverified
	if by.certificate != "" {
		config.ClientSessionCache = nil // another call must not resume a session that has logged in
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(by.certificate, cmp.Or(by.key, by.certificate))
			return &pair, err
		}
	}
	return config
}

// keptHeaders are those of a call's request that go along with a login. One that overrides the method, or asks to
// act as another user, is not among them.
var keptHeaders = strings.Fields(`Accept Accept-Encoding Accept-Language Content-Type Content-Encoding Git-Protocol User-Agent Range
	If-None-Match Time-Zone Graphql-Features X-Github-Api-Version`)

// outgoing returns a call's request as it goes to a server, with headers of efrd's own.
func outgoing(req *http.Request, to *url.URL, own http.Header) *http.Request {
	out := req.Clone(req.Context())
	out.URL, out.Host, out.Header, out.Trailer = to, to.Host, http.Header{}, nil
	if to == req.URL {
		out.Host = req.Host
	}
	for _, name := range keptHeaders {
		if values := req.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	maps.Copy(out.Header, own)
	if req.GetBody != nil {
		out.Body, _ = req.GetBody() // it is in memory
	}
	return out
}

// sendWith sends a request with headers that hold a login. It keeps those, and any session that they start, from the call.
func sendWith(send proxy.Sender, req *http.Request, to *url.URL, own http.Header) (*http.Response, error) {
	var secrets []standin.Pair
	for name, values := range own {
		for _, value := range values {
			if !slices.Contains(keptHeaders, name) {
				secrets = append(secrets, proxy.SecretsIn(value)...)
			}
		}
	}
	resp, err := proxy.ConcealingLogin(send, secrets)(outgoing(req, to, own))
	if err == nil {
		resp.Header.Del("Set-Cookie")
	}
	return resp, err
}
