package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/standin"
)

func packed(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func TestIsRead(t *testing.T) {
	const fetch, query = "0014command=ls-refs\n0000", `{"query":"{a}"}`
	for _, c := range []struct {
		request, header, body string
		want                  bool
	}{
		{"GET /@a%2fb?x=1", "", "", true},
		{"HEAD /x", "", "", true},
		{"POST /a/b.git/git-upload-pack", "", fetch, true},
		{"POST /a/b.git/git-upload-pack", "Content-Encoding: gzip", packed(fetch), true},
		{"POST /a/b.git/info/lfs/objects/batch", "", `{"operation":"download"}`, true},
		{"POST /graphql", "", query, true},
		{"POST /npm/-/npm/v1/security/advisories/bulk", "Content-Encoding: gzip", packed(`{"a":["1"]}`), true},
		{"POST /-/npm/v1/security/audits", "", `{"name":"app","dependencies":{"JSONStream":{},"jsonstream":{}}}`, true},

		{"POST /x/-/npm/v1/security/advisories/bulk", "", `{"body":"the project"}`, false},
		{"POST /x/-/npm/v1/security/audits", "", `{"dependencies":{},"body":"the project"}`, false},
		{"GET /x", "", "a body", false},
		{"GET /x", "X-HTTP-Method-Override: PUT", "", false},
		{"GET /x?_method=PUT", "", "", false},
		{"GET /x", "Upgrade: websocket", "", false},
		{"GET /graphql?query=mutation", "", "", false},
		{"PUT /a/b.git/git-upload-pack", "", fetch, false},
		{"POST /a/b.git/git-receive-pack", "", fetch, false},
		{"POST /repos/a/b/statuses/git-upload-pack", "", `{"state":"x"}`, false},
		{"POST /gists?/git-upload-pack", "", fetch, false},
		{"POST /gists;/git-upload-pack", "", fetch, false},
		{"POST /gists%2fgit-upload-pack", "", fetch, false},
		{"POST /graphql?query=mutation", "", query, false},
		{"POST /graphql", "Content-Encoding: br", query, false},
		{"POST /graphql", "", `{"query":"mutation{a}"}`, false},
		{"POST /-/npm/v1/security/audits", "Content-Encoding: gzip", packed("[" + strings.Repeat(" ", maxReadBody) + "]"), false},
		{"DELETE /a/b.git/info/lfs/objects/batch", "", `{"operation":"download"}`, false},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		req := must(http.NewRequest(method, "https://forge.test"+target, strings.NewReader(c.body)))
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			req.Header.Set(name, value)
		}
		if got := IsRead(req); got != c.want {
			t.Errorf("%s with %q is a read: %v", c.request, c.header, got)
		}
		if rest := must(io.ReadAll(req.Body)); string(rest) != c.body {
			t.Errorf("%s has lost its body", c.request)
		}
	}
}

func TestGitHubTakesNoAudit(t *testing.T) {
	if IsRead(must(http.NewRequest(http.MethodPost, "https://api.github.com/x/-/npm/v1/security/advisories/bulk", strings.NewReader(`{"a":["1"]}`)))) {
		t.Error("an audit at GitHub is a read")
	}
}

// beginReadOnly opens a site for reads. The client trusts the sandbox's bundle less the site's own certificate.
func beginReadOnly(t *testing.T, s *site, trustsSite bool, options Options) (*Session, *http.Client) {
	dir := t.TempDir()
	var roots trust.Roots
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	if trustsSite && os.WriteFile(dir+"/site.pem", own, 0o600) == nil {
		roots = roots.With(dir + "/site.pem")
	}
	options.Trust = must(trust.NewAuthority(dir + "/trust").Bundle(roots))
	options.Decide = func(_ context.Context, hostPort string) Verdict {
		return Verdict{Allowed: hostPort == s.host, Private: true, ReadOnly: true, Reason: "not on the list"}
	}
	call := must(newTestServer(t).Begin(options))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bytes.Replace(must(os.ReadFile(filepath.Join(options.Trust.Shown()[trust.Dir], "bundle.pem"))), own, nil, 1))
	client := call.client(t)
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig, transport.ForceAttemptHTTP2 = &tls.Config{RootCAs: pool}, true
	return call, client
}

func TestAReadOnlyHostPassesAWriteOnlyAfterAYes(t *testing.T) {
	s := newSite(t, schemes["https"])
	call, client := beginReadOnly(t, s, true, Options{Upload: func(_ context.Context, write rules.HTTPWrite) error {
		if write.Path == "/allowed" {
			return nil
		}
		return errors.New("the reviewer said no")
	}})
	wantText(t, "a read", describe(client.Get(s.URL)), "200")
	wantText(t, "a write", describe(client.Post(s.URL+"/other", "", strings.NewReader("x"))), "403 efr refused")
	wantText(t, "an allowed write", describe(client.Post(s.URL+"/allowed", "", strings.NewReader("xy"))), "200")

	conn := tls.Client(call.tunnel(t, s.host), &tls.Config{InsecureSkipVerify: true})
	wantText(t, "a request for another site", exchange(conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"), "403 efr refused the connection to other.test:443")
	wantText(t, "a tunnel in a tunnel", exchange(conn, "CONNECT "+s.host+" HTTP/1.1\r\nHost: x\r\n\r\n"), "400")
	raw := call.tunnel(t, s.host)
	_, _ = raw.Write([]byte{0, 1, 2})
	_, _ = io.ReadAll(raw)

	if s.requests.Load() != 2 || s.received.Load() != 2 {
		t.Errorf("the site got %d requests with %d bytes", s.requests.Load(), s.received.Load())
	}
	wantProblem(t, call, "/other is an upload: the reviewer said no")
	wantProblem(t, call, "open for HTTP only")
}

func TestTheRealServerIsChecked(t *testing.T) {
	s := newSite(t, schemes["https"])
	call, client := beginReadOnly(t, s, false, Options{})
	wantText(t, "a server that nobody trusts", describe(client.Get(s.URL)), "502")
	wantProblem(t, call, "SSL_CERT_FILE")

	host, _, _ := net.SplitHostPort(s.host)
	_, client = beginReadOnly(t, s, false, Options{Unverified: []string{host}})
	wantText(t, "a server that the user's tools do not check", describe(client.Get(s.URL)), "200")
}

func TestALoginGoesOnlyBelowItsRegistryAndToItsFiles(t *testing.T) {
	logins := []Login{
		{Scheme: "https", HostPort: "forge.test:443", Path: "/api/a/npm/", Value: "a"}, {Scheme: "https", HostPort: "forge.test:443", Path: "/api/b/simple", Value: "b"},
	}
	for address, want := range map[string]string{
		"https://forge.test/api/a/npm/@x%2fy": "a", "https://forge.test/api/b/simple/x/": "b", "https://forge.test/api/b/files/x.whl": "b",
		"https://forge.test/api/user": "", "https://forge.test/api/a/npm/../../user": "", "https://forge.test/api/a/npm/%2e%2e/x": "",
		"https://forge.test/api/a/npm/..;/x": "", "https://forge.test/api/a/npm/x.git/info/refs": "", "http://forge.test:443/api/a/npm/x": "",
		"https://other.test/api/a/npm/x": "",
	} {
		if got, _ := LoginFor(logins, must(http.NewRequest(http.MethodGet, address, nil))); got.Value != want {
			t.Errorf("%s gets the login %q, want %q", address, got.Value, want)
		}
	}
}

func TestConcealingHoldsUpNoEvent(t *testing.T) {
	from, to := io.Pipe()
	defer to.Close()
	go func() { _, _ = io.WriteString(to, "data: top/secret\\/ top\\/secret\n\n") }()
	buffer := make([]byte, 100)
	n, _ := (&concealer{from: from, forms: spellingsOf([]standin.Pair{{MadeUp: "X", Real: "top/secret"}})}).Read(buffer)
	if got := string(buffer[:n]); got != "data: X\\/ X\n\n" {
		t.Errorf("the first read gave %q", got)
	}
}

func TestAnEchoInBase64IsHiddenWhereverItStarts(t *testing.T) {
	for _, secret := range []string{"made-up?>>", "made-up?>>1", "made-up?>>12"} {
		forms := spellingsOf([]standin.Pair{{MadeUp: standin.Login, Real: secret}})
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for i := range 12 {
				echo := encoding.EncodeToString([]byte("Bearer " + strings.Repeat("x", i%3) + secret + strings.Repeat(" ", i/3)))
				decoded, err := encoding.DecodeString(string(forms.replace([]byte(echo))))
				if err != nil || !bytes.Contains(decoded, []byte("stand-in")) || bytes.Contains(decoded, []byte("de-up")) {
					t.Errorf("%s reads as %q, %v", echo, decoded, err)
				}
			}
		}
	}
}

func TestALentSecretIsHiddenInAnAnswerOfAnyType(t *testing.T) {
	echo := func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/zip"}}, Body: io.NopCloser(strings.NewReader("made-up"))}, nil
	}
	send := Concealing(echo, []standin.Pair{{MadeUp: "hidden", Real: "made-up"}})
	wantText(t, "the answer", describe(send(must(http.NewRequest(http.MethodGet, "https://api.test/echo.zip", nil)))), "200 hidden")
}

// FuzzConceal checks that a stream comes out the same however it is cut, and without the secret.
func FuzzConceal(f *testing.F) {
	f.Add("a secsecret, and secre", "secret")
	f.Add("ababab", "abab")
	f.Fuzz(func(t *testing.T, text, secret string) {
		if secret == "" || strings.Contains(text+secret, "\x01") {
			return
		}
		forms := spellings{{[]byte(secret + "!"), []byte{1, 1}}, {[]byte(secret), []byte{1}}}
		got := must(io.ReadAll(&concealer{from: iotest.OneByteReader(strings.NewReader(text)), forms: forms}))
		if want := strings.NewReplacer(secret+"!", "\x01\x01", secret, "\x01").Replace(text); string(got) != want || string(forms.replace([]byte(text))) != want {
			t.Errorf("%q without %q is %q, want %q", text, secret, got, want)
		}
	})
}
