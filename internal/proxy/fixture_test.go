package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// boxAddress stands for the sandbox's loopback: its ports are apart from those of 127.0.0.1.
const boxAddress = "127.0.0.2"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTestServer(t testing.TB) *Server {
	server := NewServer(func(port int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(boxAddress, strconv.Itoa(port)))
	})
	t.Cleanup(server.Close)
	return server
}

// naming allows the given hosts as network.allow would.
func naming(hosts ...string) Policy {
	return Policy{Decide: func(_ context.Context, hostPort string) Verdict {
		return Verdict{Allowed: slices.Contains(hosts, hostPort), Private: true, Reason: "not on the list"}
	}}
}

// wildcard allows every host, but names none.
func wildcard(context.Context, string) Verdict { return Verdict{Allowed: true} }

func begin(t testing.TB, policy Policy) *Session {
	return must(newTestServer(t).Begin(Options{Policy: policy}))
}

func (c *Session) address() string { return net.JoinHostPort(boxAddress, strconv.Itoa(c.port)) }

func (c *Session) client(t testing.TB) *http.Client {
	transport := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: c.address()}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// get returns the status and the body, or the error.
func (c *Session) get(t testing.TB, address string) string { return describe(c.client(t).Get(address)) }

func describe(resp *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func dialTest(t testing.TB, address string) *net.TCPConn {
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func (c *Session) tunnel(t testing.TB, hostPort string) *net.TCPConn {
	conn := dialTest(t, c.address())
	if err := requestTunnel(conn, nil, hostPort); err != nil {
		t.Fatal(err)
	}
	return conn
}

func exchange(conn net.Conn, request string) string {
	_, _ = io.WriteString(conn, request)
	return describe(http.ReadResponse(bufio.NewReader(conn), nil))
}

// site is a web server that answers with the Host it was asked for.
type site struct {
	*httptest.Server
	host               string
	requests, received atomic.Int64
}

func newSite(t testing.TB, start func(*httptest.Server)) *site {
	s := &site{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		n, _ := io.Copy(io.Discard, r.Body)
		s.received.Add(n)
		fmt.Fprint(w, r.Host, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
	}))
	s.Config.ErrorLog = quiet
	start(s.Server)
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	return s
}

var schemes = map[string]func(*httptest.Server){"http": (*httptest.Server).Start, "https": (*httptest.Server).StartTLS}

// newEcho starts a server that greets first, as a database does, and then sends back what it gets.
func newEcho(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(greeting), conn))
			}()
		}
	}()
	return listener.Addr().String()
}

const greeting = "ready\n"

// talk waits for the greeting, says one thing, and returns all that came.
func talk(conn *net.TCPConn, text string) string {
	first := make([]byte, len(greeting))
	n, _ := io.ReadFull(conn, first)
	go func() {
		_, _ = io.WriteString(conn, text)
		_ = conn.CloseWrite()
	}()
	rest, _ := io.ReadAll(conn)
	return string(first[:n]) + string(rest)
}

func wantText(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s = %.300q, want %q in it", what, got, want)
	}
}

func wantProblem(t testing.TB, call *Session, want string) {
	t.Helper()
	wantText(t, "the call's problems", strings.Join(call.End(), "\n"), want)
}
