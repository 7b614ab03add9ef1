package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
)

// acceptPause is the wait after a failed accept, which mostly means that descriptors ran out.
const acceptPause = 50 * time.Millisecond

// Server is the proxy of one sandbox network, which the calls of a conversation share.
type Server struct {
	listen func(port int) (net.Listener, error)
	web    *http.Server
	// clients carries connections to web once their call is known.
	clients *handoff

	mu       sync.Mutex
	listener net.Listener // nil until the first call
	calls    []*Session
	forwards map[int]net.Listener
}

// NewServer returns a proxy that listens through a function. That must listen on the sandbox's
// 127.0.0.1, and choose a port when given 0. Nothing is started before the first call.
func NewServer(listen func(port int) (net.Listener, error)) *Server {
	s := &Server{listen: listen, clients: newHandoff(), forwards: map[int]net.Listener{}}
	s.web = &http.Server{
		Handler: http.HandlerFunc(s.serveHTTP),
		ConnContext: func(_ context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			from := conn.(*client)
			return context.WithValue(from.call.ctx, clientKey{}, from)
		},
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       quiet,
	}
	return s
}

// quiet drops what net/http says about clients that hang up.
var quiet = log.New(io.Discard, "", 0)

// Options describe one call to the proxy.
type Options struct {
	Policy
	// Forward lists host patterns that the call may reach. Each that is a loopback host with a port
	// is forwarded into the sandbox as plain TCP; the rest are ignored. Decide still judges each
	// connection, so the list may be generous.
	Forward []string
	// Owns reports whether a connection comes from this call's processes. It is asked only while
	// several calls run. A connection that none owns is closed.
	Owns func(net.Conn) bool

	// Trust is what the proxy opens TLS with. Without it, a host that must be opened cannot be reached over TLS.
	Trust *trust.Bundle
	// Unverified lists the host patterns whose certificates the user's own tools are set not to check.
	Unverified []string
	// Upload decides a request that writes to a host which only serves reads, and may wait for an answer. Its
	// error is the refusal.
	Upload func(context.Context, rules.HTTPWrite) error
	// Logins are added to reads. IsRegistry is asked about the host of one that comes from the .netrc.
	Logins     []Login
	IsRegistry func(ctx context.Context, hostPort string) bool
	// Lender, if set, sees the requests to its hosts first.
	Lender Lender
}

// Begin lets a call use the proxy until [Session.End].
func (s *Server) Begin(options Options) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		listener, err := s.listen(0)
		if err != nil {
			return nil, fmt.Errorf("start the network proxy: %w", err)
		}
		s.listener = listener
		go func() { _ = s.web.Serve(s.clients) }()
		go s.accept(listener, func(from *client) { s.clients.put(from) })
	}
	call := newCall(s, options, s.listener.Addr().(*net.TCPAddr).Port)
	s.calls = append(s.calls, call)
	s.openForwards(call)
	return call, nil
}

// Close ends all calls and stops listening. The server cannot be used again.
func (s *Server) Close() {
	s.mu.Lock()
	calls, listener := slices.Clone(s.calls), s.listener
	s.mu.Unlock()
	for _, call := range calls {
		call.End()
	}
	if listener != nil {
		_ = listener.Close()
	}
	_ = s.clients.Close()
}

func (s *Server) remove(call *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = slices.DeleteFunc(s.calls, func(c *Session) bool { return c == call })
	s.closeUnusedForwards()
}

func (s *Server) accept(listener net.Listener, serve func(*client)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		// The calls are listed before the goroutine starts, so a call that begins later cannot
		// inherit the connection.
		s.mu.Lock()
		calls := slices.Clone(s.calls)
		s.mu.Unlock()
		go func() {
			if call := owner(calls, conn); call != nil {
				serve(newClient(conn, call))
			} else {
				_ = conn.Close()
			}
		}()
	}
}

func owner(calls []*Session, conn net.Conn) *Session {
	if len(calls) == 1 {
		return calls[0]
	}
	// The newest first: it is the foreground call, and the rest are jobs.
	for _, call := range slices.Backward(calls) {
		if call.options.Owns != nil && call.options.Owns(conn) {
			return call
		}
	}
	return nil
}

// client is a connection from the sandbox. It is closed when its call ends.
type client struct {
	net.Conn
	call    *Session
	unwatch func() bool
	// opened is the "host:port" that the proxy stands in for on this connection, and secure says that it does so with TLS.
	opened string
	secure bool
}

type clientKey struct{}

func newClient(conn net.Conn, call *Session) *client {
	return &client{Conn: conn, call: call, unwatch: context.AfterFunc(call.ctx, func() { _ = conn.Close() })}
}

func (c *client) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

// handoff is a listener whose connections were accepted elsewhere.
type handoff struct {
	conns chan net.Conn
	done  chan struct{}
	once  sync.Once
}

func newHandoff() *handoff {
	return &handoff{conns: make(chan net.Conn), done: make(chan struct{})}
}

func (h *handoff) put(c net.Conn) {
	select {
	case h.conns <- c:
	case <-h.done:
		_ = c.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.done:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.done) })
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
