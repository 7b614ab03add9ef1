package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// greetingWait is how long a client may stay silent before its port is taken for one on which the server speaks first.
const greetingWait = 3 * time.Second

// opens reports whether the proxy must read the requests to a host: to hold them to reads, or to add a login.
func (c *Session) opens(hostPort string) bool {
	if c.lends(hostPort) {
		return true // each request is decided by itself
	}
	verdict := c.gateway.policy.Decide(c.ctx, hostPort)
	return verdict.Allowed && (verdict.ReadOnly || len(c.loginsAt(c.ctx, hostPort)) > 0)
}

// serveOpened stands in for the server on a connection whose requests the proxy reads, with TLS or without.
func (s *Server) serveOpened(from *client, hostPort string, early []byte) {
	early, err := firstBytes(from, hostPort, early)
	if err != nil {
		_ = from.Close()
		return
	}
	isTLS := len(early) > 0 && early[0] == recordHandshake
	isHTTP := len(early) > 0 && early[0] >= 'A' && early[0] <= 'Z'
	if !isTLS && !isHTTP {
		tunnelOther(from, hostPort, early)
		return
	}
	from.Conn, from.opened = replayConn{from.Conn, io.MultiReader(bytes.NewReader(early), from.Conn)}, hostPort
	if isHTTP {
		s.clients.put(from)
		return
	}
	conn, err := from.call.handshake(from, hostPort)
	if err != nil {
		_ = from.Close()
		return
	}
	from.secure = true
	s.clients.put(conn)
}

// firstBytes waits for the client to speak. It returns nothing if the client is waiting for the server.
func firstBytes(from *client, hostPort string, early []byte) ([]byte, error) {
	if len(early) > 0 {
		return bytes.Clone(early), nil
	}
	if portOf(hostPort) != 443 {
		_ = from.SetReadDeadline(time.Now().Add(greetingWait))
		defer from.SetReadDeadline(time.Time{}) //nolint:errcheck // a closed connection fails its next read
	}
	first := make([]byte, 1)
	n, err := from.Read(first)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	return first[:n], err
}

// tunnelOther carries another protocol, such as a database's, with nothing lent.
func tunnelOther(from *client, hostPort string, early []byte) {
	call := from.call
	if portOf(hostPort) == 80 || call.gateway.policy.Decide(call.ctx, hostPort).ReadOnly {
		if len(early) > 0 {
			call.note(hostPort, &RefusedError{hostPort, "that port is open for HTTP only"})
		}
		_ = from.Close()
		return
	}
	to, err := call.gateway.dial(call.ctx, hostPort)
	if err != nil {
		call.note(hostPort, err)
		_ = from.Close()
		return
	}
	tunnel(from, to, call.gateway.budgetOf(hostPort), func() ([]byte, error) { return checkOpening(hostPort, early, from) })
}

func (c *Session) handshake(from *client, hostPort string) (*tls.Conn, error) {
	if c.options.Trust == nil {
		return nil, errors.New("the call has no authority")
	}
	host, _, _ := net.SplitHostPort(hostPort)
	conn := tls.Server(from, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			c.setTrusted(hostPort, false)
			return c.options.Trust.Certificate(host)
		},
	})
	err := conn.HandshakeContext(c.ctx)
	// An alert says that the client has refused. Others just hang up, as a client does with a spare connection.
	if alert, ok := errors.AsType[*net.OpError](err); ok && (alert.Op == "remote error" || alert.Op == "local error") {
		c.addProblem(c.certificateHint(hostPort))
	}
	return conn, err
}

// setTrusted records that a host's certificate was shown, or that a request has followed it.
func (c *Session) setTrusted(hostPort string, trusted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted[hostPort] = c.trusted[hostPort] || trusted
}

func (c *Session) certificateHint(hostPort string) string {
	hint := fmt.Sprintf("a client refused efr's certificate for %s, whose requests efr reads; give the client %s as its CA file", hostPort, c.options.Trust.Path())
	if c.lends(hostPort) {
		return hint
	}
	return fmt.Sprintf("%s, or the user can add %q to network.allow for a plain tunnel", hint, hostPort)
}
