// Package trust has the two sides of the TLS that the proxy opens: an authority that only the sandbox trusts, and
// the roots by which the real server is checked as the user's terminal would check it.
//
//	authority := trust.NewAuthority(dir)
//	bundle, err := authority.Bundle(trust.UsersRoots(env, more, writable))
//	// show bundle.Shown() to a call, and give it bundle.Variables(env)
//
// The authority's key is made for each run of efrd, and is never written down.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// maxCertificates bounds what a call that tries host after host can make efrd keep.
const maxCertificates = 1024

// Authority signs the certificates that the proxy shows to the sandbox. It does nothing before its first bundle.
type Authority struct {
	dir string

	mu           sync.Mutex
	root         *tls.Certificate
	certificates map[string]*tls.Certificate
	bundles      map[string]*Bundle
}

// NewAuthority returns an authority that keeps its bundles in a directory of its own, which no call can write.
func NewAuthority(dir string) *Authority {
	return &Authority{dir: dir, certificates: map[string]*tls.Certificate{}, bundles: map[string]*Bundle{}}
}

// start makes the root, and clears away the bundles of earlier runs. It needs the lock.
func (a *Authority) start() (err error) {
	if a.root != nil {
		return nil
	}
	if err := os.RemoveAll(a.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return err
	}
	a.dir = safepath.Resolve(a.dir) // a sandbox mounts no path with a link in it
	a.root, err = issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "efr sandbox " + rand.Text()[:8]}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, MaxPathLenZero: true,
	}, nil)
	return err
}

// Certificate returns the one for a host's name or address.
func (b *Bundle) Certificate(host string) (*tls.Certificate, error) {
	a := b.authority
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.certificates[host]; known != nil {
		return known, nil
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"efr sandbox"}, CommonName: fmt.Sprintf("%.64s", host)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	names := []string{host}
	if rules.Loopback(host) { // a forwarded port does not tell by which name it was reached
		names = append(names, "localhost", "127.0.0.1", "::1")
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	certificate, err := issue(template, a.root)
	if err != nil {
		return nil, err
	}
	if len(a.certificates) == maxCertificates {
		clear(a.certificates)
	}
	a.certificates[host] = certificate
	return certificate, nil
}

// issue makes a key and its certificate. With no signer the certificate signs itself.
func issue(template *x509.Certificate, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// It must outlast any run of efrd, and a clock that is set back.
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, -1, 0), time.Now().AddDate(10, 0, 0)
	template.BasicConstraintsValid = true
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, &key.PublicKey, signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
