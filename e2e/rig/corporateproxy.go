package rig

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/efr-dev/efr/internal/proxy/relay"
	"github.com/efr-dev/efr/internal/proxy/trust"
)

// CorporateProxy is a company's own proxy on loopback, which opens TLS with its own CA. A test's handler plays every
// host behind it, so a test can use any name, GitHub's too, and nothing leaves the machine.
type CorporateProxy struct {
	// Proxy is its address, and CAFile holds its CA's certificate.
	Proxy, CAFile string
}

// NewCorporateProxy starts the proxy.
func NewCorporateProxy(t testing.TB, hosts http.Handler) CorporateProxy {
	t.Helper()
	bundle, err := trust.NewAuthority(filepath.Join(t.TempDir(), "ca")).Bundle(trust.Roots{})
	Must(t, err)
	sites := httptest.NewUnstartedServer(hosts)
	sites.EnableHTTP2, sites.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	sites.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return bundle.Certificate(hello.ServerName)
	}}
	sites.StartTLS()
	t.Cleanup(sites.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnel(w, sites.Listener.Addr().String())
		} else {
			hosts.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return CorporateProxy{Proxy: proxy.URL, CAFile: filepath.Join(bundle.Shown()[trust.Dir], filepath.Base(trust.File))}
}

func tunnel(w http.ResponseWriter, address string) {
	to, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer to.Close()
	from, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n")
	relay.Plain(context.Background(), from, to)
}

// Use sends all of a home's traffic to the company, whose CA its terminal then trusts.
func (c CorporateProxy) Use(home *Home) {
	home.t.Helper()
	ca, err := os.ReadFile(c.CAFile)
	Must(home.t, err)
	home.Write("company.pem", string(ca))
	home.Env = append(home.Env, "SSL_CERT_FILE="+home.Path("company.pem"), "GIT_SSL_CAINFO="+home.Path("company.pem"), "no_proxy=", "NO_PROXY=")
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		home.Env = append(home.Env, name+"="+c.Proxy)
	}
}

// PEM is the text of a file that holds a certificate.
func PEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
