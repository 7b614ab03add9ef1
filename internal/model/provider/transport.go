package provider

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/model"
)

// serverKey carries the server, for its terminal's proxy variables, to a shared transport.
type serverKey struct{}

// httpClients holds an *http.Client for each set of certificate authorities, as they were when they were read.
var httpClients sync.Map

// clientFor returns the client that trusts some files and folders of certificates beside the system's. It
// follows no redirect, which would carry Anthropic's key header to any host.
func clientFor(authorities []string) *http.Client {
	key := ""
	for _, path := range authorities {
		if info, err := os.Stat(path); err == nil {
			key += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
	}
	if client, known := httpClients.Load(key); known {
		return client.(*http.Client)
	}
	client, _ := httpClients.LoadOrStore(key, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: func(req *http.Request) (*url.URL, error) {
				server, _ := req.Context().Value(serverKey{}).(model.Server)
				return server.Proxy.ProxyFunc()(req.URL)
			},
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots(authorities)},
			TLSHandshakeTimeout: 15 * time.Second,
			IdleConnTimeout:     90 * time.Second,
			MaxIdleConnsPerHost: 8,
			ForceAttemptHTTP2:   true,
		},
	})
	return client.(*http.Client)
}

// roots is nil for the system's alone.
func roots(authorities []string) *x509.CertPool {
	if len(authorities) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range authorities {
		inFolder, _ := filepath.Glob(filepath.Join(path, "*"))
		for _, file := range append(inFolder, path) {
			pem, _ := os.ReadFile(file) // what cannot be read is not trusted
			pool.AppendCertsFromPEM(pem)
		}
	}
	return pool
}
