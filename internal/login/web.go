package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/efr-dev/efr/internal/spawn"
)

// A webHandler serves one plain HTTP request of the call's. Its error is a refusal.
type webHandler func(http.ResponseWriter, *http.Request) error

func (l *Loan) serveHTTP(listener net.Listener, handle webHandler) {
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return l.ctx }, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A path with a dot or an escaped slash could mean another to the server than it does here.
			err := errors.New("efr refused a path that is not plain")
			if plain := path.Clean(r.URL.Path) == strings.TrimSuffix(r.URL.Path, "/"); plain && !strings.ContainsAny(r.URL.Path, `\;`) {
				err = handle(w, r)
			}
			if err != nil {
				// Git prints a text, and gh and Git LFS the message of an object.
				if strings.Contains(r.Header.Get("Accept"), "json") {
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(http.StatusForbidden)
					_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()})
					return
				}
				http.Error(w, err.Error(), http.StatusForbidden)
			}
		}),
	}
	defer server.Close()
	_ = server.Serve(listener) // it ends with the listener
}

// transport reaches servers as the user's terminal would. It follows no redirect.
func (l *Loan) transport(roots string) *http.Transport {
	getenv := func(name string) string { return cmp.Or(l.Places.Getenv(name), l.Places.Getenv(strings.ToLower(name))) }
	proxyFor := (&httpproxy.Config{HTTPProxy: getenv("HTTP_PROXY"), HTTPSProxy: getenv("HTTPS_PROXY"), NoProxy: getenv("NO_PROXY")}).ProxyFunc()
	transport := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }, DisableKeepAlives: true}
	if roots = cmp.Or(roots, getenv("SSL_CERT_FILE")); roots != "" && !spawn.In(l.Places).Writable(roots) {
		pem, _ := os.ReadFile(roots) // then no server is trusted
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem)
	}
	return transport
}

// keptHeaders are those of a call's request that are sent on. One that overrides the method is not among them.
var keptHeaders = []string{"Accept", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent", "Range", "Graphql-Features", "X-Github-Api-Version"}

// forward sends a request on to a server, with a body and with headers of efrd's own.
func forward(via *http.Transport, r *http.Request, to *url.URL, body io.Reader, own http.Header) (*http.Response, error) {
	out, err := http.NewRequestWithContext(r.Context(), r.Method, to.String(), body)
	if err != nil {
		return nil, err
	}
	if out.ContentLength == 0 {
		out.ContentLength = r.ContentLength
	}
	for _, name := range keptHeaders {
		if value := r.Header.Get(name); value != "" {
			out.Header.Set(name, value)
		}
	}
	maps.Copy(out.Header, own)
	return via.RoundTrip(out)
}

// answer hands a server's response to the call, less a session that it may start.
func answer(w http.ResponseWriter, response *http.Response, body io.Reader) {
	maps.Copy(w.Header(), response.Header)
	for _, name := range []string{"Set-Cookie", "Authorization", "Www-Authenticate", "Content-Length", "Connection"} {
		w.Header().Del(name)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, body) // the client says if it is cut short
}
