package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/config"
)

// certificateLife stays under the 825 days that iOS accepts.
const certificateLife = 800 * 24 * time.Hour

// tlsConfig serves the user's certificate or efr's own. Only the latter has a fingerprint to show.
func tlsConfig(settings config.Remote, paths config.Paths, host string) (_ *tls.Config, fingerprint string, _ error) {
	if settings.CertFile == "" && settings.KeyFile == "" {
		own, err := ownCertificate(filepath.Join(paths.Secrets(), "phone.pem"), host)
		if err != nil {
			return nil, "", fmt.Errorf("make a certificate for the phone page: %w", err)
		}
		fingerprint = strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(own.Leaf.Raw)), " ", ":")
		return &tls.Config{Certificates: []tls.Certificate{own}}, fingerprint, nil
	}
	if settings.CertFile == "" || settings.KeyFile == "" {
		return nil, "", errors.New("set both remote.cert_file and remote.key_file, or neither")
	}
	// The files are read for each handshake, so a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(paths.ExpandHome(settings.CertFile), paths.ExpandHome(settings.KeyFile))
		return &certificate, err
	}
	if _, err := load(nil); err != nil {
		return nil, "", fmt.Errorf("remote.cert_file and remote.key_file: %w", err)
	}
	return &tls.Config{GetCertificate: load}, "", nil
}

// ownCertificate keeps the one that it made last for as long as that fits, since each new one makes
// the phone warn again.
func ownCertificate(path, host string) (tls.Certificate, error) {
	kept, err := tls.LoadX509KeyPair(path, path)
	if err == nil && kept.Leaf.VerifyHostname(host) == nil && time.Until(kept.Leaf.NotAfter) > certificateLife/10 {
		return kept, nil
	}
	text, err := newCertificate(host)
	if err == nil {
		err = config.WriteFile(path, text)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(text, text)
}

// newCertificate returns a certificate and its key as PEM. It is no authority, so a phone that trusts
// it trusts it for this host alone.
func newCertificate(host string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "efr"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(certificateLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}
