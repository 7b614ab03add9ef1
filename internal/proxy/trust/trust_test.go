package trust

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func newBundle(t *testing.T, roots Roots) *Bundle {
	t.Helper()
	bundle, err := NewAuthority(filepath.Join(t.TempDir(), "trust")).Bundle(roots)
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

func trusts(t *testing.T, roots Roots, server *Bundle) bool {
	t.Helper()
	certificate, err := server.Certificate("site.test")
	if err != nil {
		t.Fatal(err)
	}
	_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots.TLS().RootCAs, DNSName: "site.test"})
	return err == nil
}

func TestAServerIsCheckedByTheTerminalsRootsUnlessACallCanWriteThem(t *testing.T) {
	company := newBundle(t, Roots{})
	for _, variable := range []string{
		"SSL_CERT_FILE=" + company.onHost(File), "NODE_EXTRA_CA_CERTS=" + company.onHost(File), "MAVEN_OPTS=-Xmx1g " + javaStoreOption + company.onHost(javaFile),
	} {
		for _, writable := range []bool{false, true} {
			roots := UsersRoots([]string{variable}, nil, func(string) bool { return writable })
			if got := trusts(t, roots, company); got == writable {
				t.Errorf("with %s, writable: %v, the server is trusted: %v", variable, writable, got)
			}
		}
	}
}

func TestABundleHoldsTheUsersRootsAndTheAuthorityButNoKey(t *testing.T) {
	company := newBundle(t, Roots{})
	own := filepath.Join(t.TempDir(), "with-key.pem")
	text := append([]byte("-----BEGIN PRIVATE KEY-----\nbWFkZS11cA==\n-----END PRIVATE KEY-----\n"), asPEM([][]byte{company.authority.root.Leaf.Raw})...)
	if err := os.WriteFile(own, text, 0o600); err != nil {
		t.Fatal(err)
	}
	bundle := newBundle(t, UsersRoots(nil, []string{own}, func(string) bool { return false }))
	for _, name := range []string{File, nodeFile, javaFile} {
		shown := Roots{}.With(bundle.onHost(name))
		data, _ := os.ReadFile(bundle.onHost(name))
		if !trusts(t, shown, company) || !trusts(t, shown, bundle) || bytes.Contains(data, []byte("PRIVATE KEY")) {
			t.Errorf("%s lacks a root, or holds a key", name)
		}
	}
	if trusts(t, bundle.Roots, bundle) {
		t.Error("efrd itself trusts the sandbox's authority")
	}
}

func TestAJVMsOwnStoreGivesWayToTheBundle(t *testing.T) {
	added := Variables([]string{"GRADLE_OPTS=" + javaStoreOption + "/own.jks"})
	want := "GRADLE_OPTS=" + javaStoreOption + "/own.jks " + javaStoreOption + javaFile + " " + javaPasswordOption + javaPassword + " -Djavax.net.ssl.trustStoreType=JKS"
	if !slices.Contains(added, want) || !slices.Contains(added, "JAVA_TOOL_OPTIONS="+javaStoreOption+javaFile) {
		t.Errorf("the variables are %q", added)
	}
}
