package proxy

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	from := r.Context().Value(clientKey{}).(*client)
	if from.secure {
		from.call.setTrusted(from.opened, true)
	}
	if r.Method == http.MethodConnect {
		s.serveConnect(w, r, from)
		return
	}
	target, hostPort, err := targetOf(r, from)
	if err != nil {
		http.Error(w, "efr: "+err.Error(), http.StatusBadRequest)
		return
	}
	// A response that names no type must not get one on its way.
	w.Header()["Content-Type"] = nil
	pass := httputil.ReverseProxy{
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL = target },
		Transport:     from.call,
		BufferPool:    buffers{},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { from.call.fail(w, r, hostPort, err) },
	}
	pass.ServeHTTP(w, r)
}

// targetOf returns where a request goes. That is the host which the request itself names, whichever its connection
// was opened for, so a Host header cannot lead to another site of an allowed server. net/http takes the host from
// the request's target where that has one.
func targetOf(r *http.Request, from *client) (*url.URL, string, error) {
	target := *r.URL
	if target.Host == "" {
		target.Scheme, target.Host = "http", r.Host
		if from.secure {
			target.Scheme = "https"
		}
	}
	hostPort, err := HostPort(&target)
	if err == nil && hostPort != from.opened && SameHost(hostPort, from.opened) {
		target.Host, hostPort = from.opened, from.opened
	}
	return &target, hostPort, err
}

// fail answers in the server's place, with a text that says so.
func (c *Session) fail(w http.ResponseWriter, r *http.Request, hostPort string, err error) {
	status := http.StatusBadGateway
	_, refusedHere := errors.AsType[*RefusedError](err)
	_, refusedByLender := errors.AsType[*Refusal](err)
	if refusedHere || refusedByLender {
		status = http.StatusForbidden
	}
	text := c.note(hostPort, err)
	if !strings.Contains(r.Header.Get("Accept"), "json") {
		http.Error(w, text, status)
		return
	}
	// gh and Git LFS print the message of an object, and npm its error.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": text, "error": text}) // the client has gone
}

func (s *Server) serveConnect(w http.ResponseWriter, r *http.Request, from *client) {
	call := from.call
	hostPort, err := Canonical(r.Host)
	if err == nil && from.opened != "" {
		err = errors.New("a tunnel cannot be opened within another")
	}
	if err != nil {
		http.Error(w, "efr: "+err.Error(), http.StatusBadRequest)
		return
	}
	// Node opens a tunnel for plain HTTP too. Its requests are decided one by one, since any of them could name
	// another site of the same server.
	if call.opens(hostPort) || (portOf(hostPort) == 80 && call.gateway.policy.Decide(call.ctx, hostPort).Allowed) {
		if early, err := openTunnel(w); err == nil {
			s.serveOpened(from, hostPort, early)
		}
		return
	}
	to, err := call.gateway.dial(call.ctx, hostPort)
	if err != nil {
		call.fail(w, r, hostPort, err)
		return
	}
	early, err := openTunnel(w)
	if err != nil {
		_ = to.Close()
		return
	}
	tunnel(from, to, call.gateway.budgetOf(hostPort), func() ([]byte, error) {
		return checkOpening(hostPort, early, from)
	})
}

// openTunnel takes the connection from net/http, and returns what the client has sent ahead.
func openTunnel(w http.ResponseWriter) ([]byte, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return buffered.Peek(buffered.Reader.Buffered())
}

// replayConn reads from a reader in place of its connection.
type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c replayConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// bufferSize is where larger buffers stopped making a plain HTTP download faster.
const bufferSize = 256 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte  { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(b []byte) { bufferPool.Put((*[bufferSize]byte)(b)) }
