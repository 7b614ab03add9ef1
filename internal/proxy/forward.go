package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// forwardsOf picks the patterns that name a port of this machine. A port that nothing serves is left
// out: its forward would only keep the call from starting a server of its own there.
func forwardsOf(patterns []string) map[int]string {
	forwards := map[int]string{}
	for _, pattern := range patterns {
		hostPort, err := Canonical(pattern)
		if err != nil || !IsLoopback(hostPort) {
			continue
		}
		if port := portOf(hostPort); forwards[port] == "" && maybeServed(hostPort) {
			forwards[port] = hostPort
		}
	}
	return forwards
}

// portOf returns the port of a canonical "host:port".
func portOf(hostPort string) int {
	port, _ := strconv.Atoi(hostPort[strings.LastIndexByte(hostPort, ':')+1:])
	return port
}

// maybeServed finds a server by trying to bind its port, which unlike a connection it never notices.
func maybeServed(hostPort string) bool {
	addr, _ := Literal(hostPort)
	return !canBind(addr, portOf(hostPort)) || !canBind(netip.IPv6Loopback(), portOf(hostPort))
}

func canBind(addr netip.Addr, port int) bool {
	family, at := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: port, Addr: addr.As16()})
	if addr.Is4() {
		family, at = unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: addr.As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, unix.EAFNOSUPPORT)
	}
	defer func() { _ = unix.Close(fd) }()
	// With this option only a listener is in the way, and the probe is in nobody's way.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	err = unix.Bind(fd, at)
	return err == nil || errors.Is(err, unix.EADDRNOTAVAIL)
}

func (c *Session) isForwarded(hostPort string) bool {
	return c.forwards[portOf(hostPort)] == hostPort
}

// openForwards listens on the call's ports. A port that a job of the conversation holds stays the job's.
func (s *Server) openForwards(call *Session) {
	for port, hostPort := range call.forwards {
		if s.forwards[port] != nil {
			continue
		}
		listener, err := s.listen(port)
		if err != nil {
			if !errors.Is(err, unix.EADDRINUSE) {
				call.note(hostPort, err)
			}
			continue
		}
		s.forwards[port] = listener
		go s.accept(listener, func(from *client) { s.forward(from, port) })
	}
}

func (s *Server) closeUnusedForwards() {
	for port, listener := range s.forwards {
		if !slices.ContainsFunc(s.calls, func(c *Session) bool { return c.forwards[port] != "" }) {
			_ = listener.Close()
			delete(s.forwards, port)
		}
	}
}

func (s *Server) forward(from *client, port int) {
	call := from.call
	hostPort := call.forwards[port]
	if hostPort == "" {
		call.note(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), errors.New("it is forwarded for another call only"))
		_ = from.Close()
		return
	}
	if call.opens(hostPort) {
		s.serveOpened(from, hostPort, nil)
		return
	}
	to, err := call.gateway.dial(call.ctx, hostPort)
	if err != nil {
		call.note(hostPort, err)
		_ = from.Close()
		return
	}
	// Each connection has its own budget, or a test suite's many small queries would add up to the cap.
	tunnel(from, to, newBudget(hostPort, call.gateway.limit(hostPort)), nil)
}
