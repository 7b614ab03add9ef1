package proxy

import (
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/proxy/trust"
)

// A Route is how efrd itself reaches a server of the user's config, such as a model's: with the proxy and the
// certificate authorities of the user's terminal. It guards no address, so it is not for a host that a call has chosen.
type Route struct {
	// Env is the terminal's environment. efrd's own is that of whichever terminal happened to start it.
	Env []string
	// Writable reports whether a call can write a path, where no certificate is then trusted. Nil trusts none at all.
	Writable func(path string) bool
}

func (r Route) roots() trust.Roots {
	return trust.UsersRoots(r.Env, nil, func(path string) bool { return r.Writable == nil || r.Writable(path) })
}

// routeKey is all that two routes must share to use the same connections.
type routeKey struct{ proxies, roots string }

// routeTransports holds an *http.Transport for each routeKey.
var routeTransports sync.Map

// Transport returns the route's transport, which is shared and must not be changed.
func (r Route) Transport() *http.Transport {
	proxies := slices.DeleteFunc(slices.Clone(r.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !strings.HasSuffix(strings.ToLower(name), "_proxy")
	})
	roots := r.roots()
	key := routeKey{strings.Join(proxies, "\x00"), roots.Identity()}
	if transport, known := routeTransports.Load(key); known {
		return transport.(*http.Transport)
	}
	const connectTimeout = 15 * time.Second
	upstream := upstreamFrom(proxies)
	transport, _ := routeTransports.LoadOrStore(key, &http.Transport{
		Proxy:               func(req *http.Request) (*url.URL, error) { return upstream(req.URL) },
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     roots.TLS(),
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 8,
		ForceAttemptHTTP2:   true,
	})
	return transport.(*http.Transport)
}

// Advice returns the way out of an error that comes from an unknown certificate authority, and "" for any other.
func (r Route) Advice(err error) string {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
		return ""
	}
	if problem := r.roots().Unusable(); problem != nil {
		return problem.Error()
	}
	return "if your network has a certificate authority of its own, set SSL_CERT_FILE or NODE_EXTRA_CA_CERTS to the full path of its file"
}
