package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	for scheme, start := range schemes {
		t.Run(scheme, func(t *testing.T) {
			allowed, other := newSite(t, start), newSite(t, start)
			call := begin(t, naming(allowed.host))
			if got := call.get(t, allowed.URL); got != "200 "+allowed.host {
				t.Errorf("the allowed host gave %q", got)
			}
			call.get(t, other.URL)
			call.get(t, other.URL)
			want := "efr refused the connection to " + other.host + ": not on the list"
			if got := call.End(); len(got) != 1 || got[0] != want || other.requests.Load() != 0 {
				t.Errorf("problems = %q, and the other host got %d requests", got, other.requests.Load())
			}
		})
	}
}

func TestWildcardStaysOffLoopback(t *testing.T) {
	for scheme, start := range schemes {
		for _, name := range []string{"127.0.0.1", "localhost", "app.localhost", "[::ffff:127.0.0.1]"} {
			local := newSite(t, start)
			call := begin(t, Policy{Decide: wildcard})
			call.get(t, fmt.Sprintf("%s://%s:%d", scheme, name, portOf(local.host)))
			wantProblem(t, call, "is a loopback, link-local or private address")
			if local.requests.Load() != 0 {
				t.Errorf("%s://%s was reached", scheme, name)
			}
		}
	}
}

func TestRefusedNameIsNotLookedUp(t *testing.T) {
	lookups := make(chan struct{}, 100)
	usual := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		lookups <- struct{}{}
		return nil, net.ErrClosed
	}}
	call := begin(t, naming("allowed.test:443"))
	call.get(t, "http://secret.leak.test")
	call.get(t, "https://secret.leak.test")
	if len(lookups) != 0 {
		t.Error("a refused name was looked up")
	}
	call.get(t, "https://allowed.test")
	if len(lookups) == 0 {
		t.Error("the test sees no look-up at all")
	}
	wantProblem(t, call, "efr could not reach allowed.test:443")
}

func TestHostHeaderCannotNameAnotherSite(t *testing.T) {
	allowed := newSite(t, schemes["http"])
	call := begin(t, naming(allowed.host, "web.localhost:80"))
	got := exchange(dialTest(t, call.address()),
		"GET "+allowed.URL+"/ HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Basic eA==\r\n\r\n")
	if got != "200 "+allowed.host {
		t.Errorf("the site answered %q", got)
	}
	got = exchange(call.tunnel(t, "web.localhost:80"), "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	wantText(t, "the answer in a tunnel to port 80", got, "403 efr refused the connection to other.test:80")
}

func TestBadRequestsAreNamed(t *testing.T) {
	call := begin(t, naming())
	for request, want := range map[string]string{
		"CONNECT example.test":    "is not a host and a port",
		"CONNECT 2130706433:443":  "neither a host name nor an address",
		"GET ftp://example.test/": "use http or https",
	} {
		wantText(t, request, exchange(dialTest(t, call.address()), request+" HTTP/1.1\r\nHost: x\r\n\r\n"), want)
	}
}

func TestMismatchedServerNameIsCut(t *testing.T) {
	allowed := newSite(t, schemes["https"])
	host := "site.localhost:" + strconv.Itoa(portOf(allowed.host))
	call := begin(t, naming(host))
	for name, passes := range map[string]bool{"site.localhost": true, "other.test": false} {
		err := tls.Client(call.tunnel(t, host), &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
		if (err == nil) != passes {
			t.Errorf("handshake as %s: %v", name, err)
		}
	}
	wantProblem(t, call, `the TLS server name is "other.test"`)
}

func TestUploadCapHoldsAcrossConnections(t *testing.T) {
	const limit = 100 << 10
	for scheme, start := range schemes {
		t.Run(scheme, func(t *testing.T) {
			allowed := newSite(t, start)
			policy := naming(allowed.host)
			policy.MaxUpload = limit
			call := begin(t, policy)
			for i := range 5 {
				// MultiReader hides the length, so the proxy has to count.
				body := io.MultiReader(strings.NewReader(strings.Repeat("x", limit*2/5)))
				got := describe(call.client(t).Post(allowed.URL, "text/plain", body))
				if passed := strings.HasPrefix(got, "200"); passed != (i < 2) {
					t.Errorf("upload %d: %s", i, got)
				}
			}
			wantProblem(t, call, "larger than network.max_upload")
			if got := allowed.received.Load(); got > limit {
				t.Errorf("the host received %d bytes", got)
			}
		})
	}
}

func TestTunnelEndsWithItsCall(t *testing.T) {
	echo := newEcho(t)
	server := newTestServer(t)
	first := must(server.Begin(Options{Policy: naming(echo)}))
	conn := first.tunnel(t, echo)
	first.End()
	if got := talk(conn, "late"); strings.Contains(got, "late") {
		t.Errorf("the tunnel still carried %q", got)
	}
	second := must(server.Begin(Options{Policy: naming()}))
	if err := requestTunnel(dialTest(t, second.address()), nil, echo); err == nil {
		t.Error("the next call has the first one's host")
	}
}

func TestParallelCallsKeepTheirOwnHosts(t *testing.T) {
	allowed := newSite(t, schemes["http"])
	server := newTestServer(t)
	from := func(ip string) func(net.Conn) bool {
		return func(conn net.Conn) bool { return strings.HasPrefix(conn.RemoteAddr().String(), ip+":") }
	}
	job := must(server.Begin(Options{Policy: naming(), Owns: from("127.0.0.3")}))
	must(server.Begin(Options{Policy: naming(allowed.host), Forward: []string{allowed.host}, Owns: from("127.0.0.4")}))
	forwarded := net.JoinHostPort(boxAddress, strconv.Itoa(portOf(allowed.host)))
	for ip, passes := range map[string]bool{"127.0.0.3": false, "127.0.0.4": true, "127.0.0.5": false} {
		for _, address := range []string{job.address(), forwarded} {
			conn := must((&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}).Dial("tcp", address))
			got := exchange(conn, "GET "+allowed.URL+"/ HTTP/1.1\r\nHost: x\r\n\r\n")
			conn.Close()
			if strings.HasPrefix(got, "200") != passes {
				t.Errorf("from %s to %s: %s", ip, address, got)
			}
		}
	}
}

func TestForward(t *testing.T) {
	echo := newEcho(t)
	inside := net.JoinHostPort(boxAddress, strconv.Itoa(portOf(echo)))
	server := newTestServer(t)
	options := Options{Policy: Policy{Decide: wildcard, MaxUpload: 8}, Forward: []string{"*.example.org", "example.org:1", echo}}
	call := must(server.Begin(options))
	for range 2 {
		if got := talk(dialTest(t, inside), "query"); got != greeting+"query" {
			t.Errorf("the forward carried %q", got)
		}
	}
	talk(dialTest(t, inside), "more than the cap")
	wantProblem(t, call, "larger than network.max_upload")
	if conn, err := net.Dial("tcp", inside); err == nil {
		conn.Close()
		t.Error("the forward outlasts its call")
	}

	options.Policy = naming()
	denied := must(server.Begin(options))
	if got := talk(dialTest(t, inside), "query"); got != "" {
		t.Errorf("a denied forward carried %q", got)
	}
	wantProblem(t, denied, "not on the list")
}

func TestPortThatNothingServesStaysTheSandboxes(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	patterns := []string{listener.Addr().String()}
	if len(forwardsOf(patterns)) != 1 {
		t.Error("a served port is not forwarded")
	}
	listener.Close()
	if got := forwardsOf(patterns); len(got) != 0 {
		t.Errorf("forwards = %v", got)
	}
}

func TestManyConnectionsAtOnce(t *testing.T) {
	echo := newEcho(t)
	call := begin(t, naming(echo))
	var tunnels []*net.TCPConn
	for range 200 {
		tunnels = append(tunnels, call.tunnel(t, echo))
	}
	var group sync.WaitGroup
	for i, conn := range tunnels {
		group.Go(func() {
			if text := fmt.Sprint("number ", i); talk(conn, text) != greeting+text {
				t.Errorf("tunnel %d lost its text", i)
			}
		})
	}
	group.Wait()
}

func TestChainsToTheUsersProxy(t *testing.T) {
	echo := newEcho(t)
	seen := make(chan string, 10)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		if r.Host == "blocked.test:22" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method == http.MethodConnect {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			// The host's greeting comes in the same packet as the answer.
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+greeting)
			_, _ = io.Copy(conn, conn)
		}
	}))
	defer upstream.Close()
	via := "http://me:hunter2@" + upstream.Listener.Addr().String()
	policy := naming("far.test:22", "far.test:80", "blocked.test:22", echo)
	policy.Env = []string{"HTTPS_PROXY=" + via, "http_proxy=" + via}
	call := begin(t, policy)

	const login = " Basic bWU6aHVudGVyMg=="
	wantText(t, "the chained tunnel", talk(call.tunnel(t, "far.test:22"), "hi"), greeting+"hi")
	wantText(t, "the user's proxy", <-seen, "CONNECT far.test:22"+login)
	wantText(t, "plain HTTP", call.get(t, "http://far.test/"), "200")
	wantText(t, "the user's proxy", <-seen, "GET far.test"+login)
	wantText(t, "a loopback tunnel", talk(call.tunnel(t, echo), "hi"), greeting+"hi")
	call.get(t, "https://refused.test/")
	if len(seen) != 0 {
		t.Errorf("the user's proxy also saw %q", <-seen)
	}
	call.get(t, "https://blocked.test:22/")
	if problems := strings.Join(call.End(), "\n"); !strings.Contains(problems, "answered 407") || strings.Contains(problems, "hunter2") {
		t.Errorf("problems = %q", problems)
	}
}

func TestVariablesKeepTheUsersJavaOptions(t *testing.T) {
	call := begin(t, naming())
	once := call.Env([]string{"JAVA_TOOL_OPTIONS=-Xmx1g"})
	options := getenv(once, "JAVA_TOOL_OPTIONS")
	if !strings.HasPrefix(options, "-Xmx1g -D") || !strings.Contains(options, "-Dhttps.proxyPort="+strconv.Itoa(call.port)) {
		t.Errorf("JAVA_TOOL_OPTIONS = %q", options)
	}
	if again := getenv(call.Env(once), "JAVA_TOOL_OPTIONS"); again != options {
		t.Errorf("JAVA_TOOL_OPTIONS grows to %q", again)
	}
}
