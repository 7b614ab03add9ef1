package rules

import (
	"net"
	"slices"
)

// RefusesHost is [MatchHost] for a pattern that denies or asks. The machine itself has many names
// (localhost, x.localhost, 127.0.0.2, ::1, 0.0.0.0), and one server may answer to all, so a pattern
// that names one of them covers each.
func RefusesHost(pattern, hostPort string) bool {
	if !Loopback(pattern) || !Loopback(hostPort) {
		return MatchHost(pattern, hostPort)
	}
	host, _ := splitHost(pattern)
	_, port := splitHost(hostPort)
	return MatchHost(pattern, net.JoinHostPort(host, port))
}

// Denies reports whether network.deny covers "host" or "host:port". The proxy also asks it about the
// address that a name leads to.
func (n Network) Denies(hostPort string) bool {
	return slices.ContainsFunc(n.Deny, func(pattern string) bool { return RefusesHost(pattern, hostPort) })
}
