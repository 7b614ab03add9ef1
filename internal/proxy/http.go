package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
)

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	from := r.Context().Value(clientKey{}).(*client)
	if r.Method == http.MethodConnect {
		s.serveConnect(w, r, from)
		return
	}
	// net/http takes the host from the request's target where that has one, so a Host header that
	// differs from it never leaves.
	target := *r.URL
	if target.Host == "" {
		target.Scheme, target.Host = "http", r.Host
	}
	hostPort, err := HostPort(&target)
	if err != nil {
		http.Error(w, "efr: "+err.Error(), http.StatusBadRequest)
		return
	}
	// A response that names no type must not get one on its way.
	w.Header()["Content-Type"] = nil
	pass := httputil.ReverseProxy{
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL = &target },
		Transport:     from.call.gateway,
		BufferPool:    buffers{},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { from.call.fail(w, hostPort, err) },
	}
	pass.ServeHTTP(w, r)
}

func (c *Call) fail(w http.ResponseWriter, hostPort string, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*RefusedError](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, c.note(hostPort, err), status)
}

func (s *Server) serveConnect(w http.ResponseWriter, r *http.Request, from *client) {
	call := from.call
	hostPort, err := Canonical(r.Host)
	if err != nil {
		http.Error(w, "efr: "+err.Error(), http.StatusBadRequest)
		return
	}
	if portOf(hostPort) == 80 {
		s.serveWebTunnel(w, from, hostPort)
		return
	}
	to, err := call.gateway.dial(call.ctx, hostPort)
	if err != nil {
		call.fail(w, hostPort, err)
		return
	}
	early, err := openTunnel(w)
	if err != nil {
		_ = to.Close()
		return
	}
	relay(from, to, call.gateway.budgetOf(hostPort), func() ([]byte, error) {
		return checkOpening(hostPort, early, from)
	})
}

// serveWebTunnel serves a tunnel to port 80, which Node opens for plain HTTP. Its requests are
// decided one by one, since any of them could name another site of the same server.
func (s *Server) serveWebTunnel(w http.ResponseWriter, from *client, hostPort string) {
	if _, err := from.call.gateway.admit(from.call.ctx, "http", hostPort); err != nil {
		from.call.fail(w, hostPort, err)
		return
	}
	if early, err := openTunnel(w); err == nil {
		from.Conn = replayConn{from.Conn, io.MultiReader(bytes.NewReader(early), from.Conn)}
		s.clients.put(from)
	}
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
