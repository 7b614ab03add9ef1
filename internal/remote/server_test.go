package remote

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/config"
)

// counter stands where the daemon would, to show which requests get that far. What the daemon does
// with them is tested in e2e.
type counter struct{ calls atomic.Int64 }

func (c *counter) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	c.calls.Add(1)
	return nil
}

func (c *counter) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	c.calls.Add(1)
	return nil, errors.ErrUnsupported
}

type fixture struct {
	*Server
	t      *testing.T
	daemon counter
}

var onLoopback = config.Remote{Listen: "127.0.0.1:0"}

func start(t *testing.T, settings config.Remote) *fixture {
	f := &fixture{t: t}
	paths := config.Paths{Home: t.TempDir(), Data: t.TempDir()}
	rig.Must(t, os.Mkdir(paths.Secrets(), 0o700))
	f.Server = New(&f.daemon, paths)
	f.Apply(settings)
	t.Cleanup(f.Close)
	return f
}

// do sends "METHOD path" with headers given as "Name: value".
func (f *fixture) do(line, body string, headers ...string) (int, string) {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	// MultiReader hides the length, so the server has to count.
	req, err := http.NewRequest(method, "http://"+f.site.hosts[0]+path, io.MultiReader(strings.NewReader(body)))
	rig.Must(f.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	rig.Must(f.t, err)
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func (f *fixture) want(status int, line, body string, headers ...string) {
	f.t.Helper()
	if got, text := f.do(line, body, headers...); got != status {
		f.t.Errorf("%s %q: %d %.100s; want %d", line, headers, got, text, status)
	}
}

// invite returns the body of a pairing request.
func (f *fixture) invite(name string) string {
	invitation, err := f.Pair(name)
	rig.Must(f.t, err)
	_, code, _ := strings.Cut(invitation.Link, "#pair=")
	return fmt.Sprintf(`{"code":%q,"name":"from\u001b the page"}`, code)
}

// pair returns a new device's Authorization header.
func (f *fixture) pair(name string) string {
	_, text := f.do("POST /api/pair", f.invite(name))
	var answer struct{ Key string }
	rig.Must(f.t, json.Unmarshal([]byte(text), &answer))
	return "Authorization: Bearer " + answer.Key
}

const list = "GET /api/conversations"

func TestNothingHappensWithoutAKey(t *testing.T) {
	for _, line := range []string{
		list, "GET /api/conversations/c/events", "GET /api/turns/1/changes", "GET /api/questions", "POST /api/conversations", "POST /api/conversations/c/send",
		"POST /api/conversations/c/steer", "POST /api/conversations/c/interrupt", "POST /api/questions/q/answer",
	} {
		f := start(t, onLoopback)
		key := f.pair("")
		body := map[bool]string{true: `{"answer":"yes"}`, false: `{"text":"hi"}`}[strings.HasSuffix(line, "answer")]
		if strings.HasSuffix(line, "interrupt") {
			body = "{}"
		}
		devices, _ := f.Devices()
		for _, wrong := range []string{"Accept: */*", "Authorization: Bearer ", key + "x", "Authorization: Bearer " + devices[0].KeyHash} {
			f.want(http.StatusUnauthorized, line, body, wrong)
		}
		f.do(line, body, key)
		if f.daemon.calls.Load() != 1 {
			t.Errorf("%s: the daemon got %d calls, want the one with the key", line, f.daemon.calls.Load())
		}
	}
}

func TestLinkWorksOnceAndExpires(t *testing.T) {
	f := start(t, onLoopback)
	used, late := f.invite(""), f.invite("")
	f.want(http.StatusOK, "POST /api/pair", used)
	f.want(http.StatusUnauthorized, "POST /api/pair", used)
	f.devices.mu.Lock()
	f.devices.now = func() time.Time { return time.Now().Add(linkLife + time.Second) }
	f.devices.mu.Unlock()
	f.want(http.StatusUnauthorized, "POST /api/pair", late)
	if devices, _ := f.Devices(); len(devices) != 1 || devices[0].Name != "from the page" {
		t.Errorf("devices = %+v", devices)
	}
}

func TestKeysAreStoredHashed(t *testing.T) {
	f := start(t, onLoopback)
	header := f.pair("")
	key := strings.TrimPrefix(header, "Authorization: Bearer ")
	stored, err := os.ReadFile(f.devices.path)
	rig.Must(t, err)
	if strings.Contains(string(stored), key) || !strings.Contains(string(stored), hashOf(key)) {
		t.Errorf("the file holds %s", stored)
	}

	for text, want := range map[string]string{`{"version":2,"devices":{}}`: "has version 2", `{"ver`: "is damaged"} {
		rig.Must(t, os.WriteFile(f.devices.path, []byte(text), 0o600))
		f.want(http.StatusInternalServerError, list, "", header)
		if _, err := f.Pair(""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("Pair with %s: %v", text, err)
		}
	}
}

func TestRevoke(t *testing.T) {
	f := start(t, onLoopback)
	mine, twin, _, unused := f.pair("mine"), f.pair("twin"), f.pair("twin"), f.invite("")
	for _, which := range []string{"twin", "absent", ""} {
		if _, err := f.Revoke(which); !errors.Is(err, ErrNoDevice) {
			t.Errorf("Revoke(%q) = %v", which, err)
		}
	}
	_, err := f.Revoke("Mine")
	rig.Must(t, err)
	f.want(http.StatusUnauthorized, list, "", mine)
	f.want(http.StatusOK, list, "", twin)
	_, err = f.RevokeAll()
	rig.Must(t, err)
	f.want(http.StatusUnauthorized, list, "", twin)
	f.want(http.StatusUnauthorized, "POST /api/pair", unused)
}

func TestPairingABrowserAgainReplacesItsKey(t *testing.T) {
	f := start(t, onLoopback)
	old := f.pair("pocket")
	before, _ := f.Devices()
	f.want(http.StatusOK, "POST /api/pair", f.invite(""), old)
	f.want(http.StatusUnauthorized, list, "", old)
	if after, _ := f.Devices(); len(after) != 1 || after[0].ID != before[0].ID || after[0].Name != "pocket" {
		t.Errorf("the devices were %+v and are %+v", before, after)
	}
}

func TestOtherHostsAndOriginsAreRefused(t *testing.T) {
	f := start(t, config.Remote{Listen: "127.0.0.1:0", URL: "https://Box.example"})
	key := f.pair("")
	own := f.site.hosts[0]
	_, port, _ := net.SplitHostPort(own)
	for _, good := range [][]string{
		{"Origin: http://" + own}, {"Host: localhost:" + port}, {"Host: box.example", "Origin: https://box.example"},
		{"Host: box.example:443"}, {"Origin: https://box.example"},
	} {
		f.want(http.StatusOK, list, "", append(good, key)...)
	}
	for _, bad := range []string{
		"Host: other.example:" + port, "Host: box.example.other.example", "Host: 127.0.0.1:1",
		"Origin: null", "Origin: http://127.0.0.1:1", "Origin: http://box.example", "Origin: https://other.example",
	} {
		f.want(http.StatusForbidden, list, "", bad, key)
		f.want(http.StatusForbidden, "GET /", "", bad)
	}
}

func TestGuessesAreLimited(t *testing.T) {
	f := start(t, onLoopback)
	key, invitation := f.pair(""), f.invite("")
	limited := 0
	for range 3 * guessBurst {
		if status, _ := f.do("POST /api/pair", `{"code":"guess"}`); status == http.StatusTooManyRequests {
			limited++
		}
	}
	if limited < guessBurst {
		t.Errorf("%d guesses were held back", limited)
	}
	f.want(http.StatusTooManyRequests, "POST /api/pair", invitation)
	f.want(http.StatusTooManyRequests, list, "", "Authorization: Bearer guess")
	f.want(http.StatusOK, list, "", key)
}

func TestBodiesCarryNothingElse(t *testing.T) {
	f := start(t, onLoopback)
	key := f.pair("")
	f.want(http.StatusRequestEntityTooLarge, "POST /api/conversations", `{"text":"`+strings.Repeat("x", maxBody)+`"}`, key)
	f.want(http.StatusBadRequest, "POST /api/conversations", `{"text":"hi","settings":{"mode":"MODE_FULL"}}`, key)
	f.want(http.StatusBadRequest, "POST /api/conversations", `{"text":" "}`, key)
	f.want(http.StatusBadRequest, "POST /api/questions/q/answer", `{"answer":"always"}`, key)
	f.want(http.StatusBadRequest, "GET /api/conversations/c/events?after=-1", "", key)
	if f.daemon.calls.Load() != 0 {
		t.Error("a bad request reached the daemon")
	}
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for addr, want := range map[string]bool{"127.0.0.1": false, "::1": false, "::ffff:127.0.0.1": false, "0.0.0.0": true, "::": true, "192.168.1.2": true} {
		if needsTLS(config.Remote{}, netip.MustParseAddr(addr)) != want {
			t.Errorf("needsTLS(%s) is not %v", addr, want)
		}
	}
}

func TestOwnCertificateIsKeptWhileItFits(t *testing.T) {
	paths := start(t, config.Remote{}).paths
	fingerprint := func(host string) string {
		config, shown, err := tlsConfig(config.Remote{}, paths, host)
		rig.Must(t, err)
		leaf := config.Certificates[0].Leaf
		rig.Must(t, leaf.VerifyHostname(host))
		if strings.ReplaceAll(shown, ":", "") != fmt.Sprintf("%X", sha256.Sum256(leaf.Raw)) || leaf.IsCA {
			t.Errorf("fingerprint %s, authority %v", shown, leaf.IsCA)
		}
		return shown
	}
	if first := fingerprint("192.168.1.2"); first != fingerprint("192.168.1.2") || first == fingerprint("box.example") {
		t.Error("the certificate does not follow the host")
	}
}

func TestUsersCertificateIsServedAndRenewed(t *testing.T) {
	f := start(t, config.Remote{})
	for _, host := range []string{"old.example", "new.example"} {
		text, err := newCertificate(host)
		rig.Must(t, err)
		rig.Must(t, os.WriteFile(filepath.Join(f.paths.Home, "own.pem"), text, 0o600))
		f.Apply(config.Remote{Listen: "127.0.0.1:0", CertFile: "~/own.pem", KeyFile: "~/own.pem"})
		conn, err := tls.Dial("tcp", f.site.hosts[0], &tls.Config{InsecureSkipVerify: true})
		rig.Must(t, err)
		rig.Must(t, conn.ConnectionState().PeerCertificates[0].VerifyHostname(host))
		conn.Close()
	}
	f.want(http.StatusBadRequest, "GET /", "")
}

func TestStatusFollowsTheConfig(t *testing.T) {
	f := start(t, onLoopback)
	taken := start(t, onLoopback).site.hosts[0]
	first := f.site.hosts[0]
	for settings, want := range map[config.Remote]string{
		{Listen: taken}: "address already in use",
		{Listen: "127.0.0.1:0", URL: "http://box.example"}:         "needs TLS",
		{Listen: "127.0.0.1:0", CertFile: "/absent"}:               "set both",
		{Listen: "127.0.0.1:0", CertFile: "/absent", KeyFile: "/"}: "no such file",
		{}: "efr config set remote.listen",
	} {
		f.Apply(settings)
		_, err := f.Pair("")
		if !strings.Contains(fmt.Sprint(err), want) || (settings.Listen != "" && !strings.Contains(f.Status(), want)) {
			t.Errorf("%+v: status %q, Pair: %v", settings, f.Status(), err)
		}
	}
	if conn, err := net.Dial("tcp", first); err == nil {
		conn.Close()
		t.Error("the first address is still served")
	}
}
