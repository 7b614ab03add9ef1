package proxy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	hostName = regexp.MustCompile(`^([A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}$`)
	// Many resolvers read "2130706433" and "0x7f.1" as addresses, which no rule would recognise.
	numericName = regexp.MustCompile(`(?i)(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

const maxHostName = 253

// Canonical returns the one spelling of a "host:port" that is judged, logged and dialled: lower case,
// no final dot, an address and a port in their shortest forms.
func Canonical(hostPort string) (string, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return "", fmt.Errorf("%q is not a host and a port", hostPort)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%q is not a port from 1 to 65535", portText)
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return netip.AddrPortFrom(addr.Unmap(), uint16(port)).String(), nil
	}
	name := strings.TrimSuffix(host, ".")
	if len(name) > maxHostName || !hostName.MatchString(name) || numericName.MatchString(name) {
		return "", fmt.Errorf("%q is neither a host name nor an address in its usual form", host)
	}
	return strings.ToLower(name) + ":" + strconv.FormatUint(port, 10), nil
}

// HostPort returns the canonical "host:port" of an http or https address.
func HostPort(u *url.URL) (string, error) {
	port, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !ok {
		return "", fmt.Errorf("the scheme is %q; use http or https", u.Scheme)
	}
	return Canonical(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
}

var (
	// notPublic adds to what netip knows.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // carrier NAT, and Tailscale
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"),
		netip.MustParsePrefix("64:ff9b:1::/48"), // local NAT64
		netip.MustParsePrefix("2001::/32"),      // Teredo
		netip.MustParsePrefix("fec0::/10"),
	}
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// IsPublic reports whether an address lies on the internet, and not on this machine or its network.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	switch raw := addr.As16(); {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[2:6]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// guard refuses an address that only a host named by the user may have.
func guard(hostPort string, addr netip.Addr) error {
	if IsPublic(addr) {
		return nil
	}
	return &RefusedError{hostPort, fmt.Sprintf(
		"%s is a loopback, link-local or private address, which a wildcard or a one-call grant does not reach; "+
			"the user can add %q to network.allow", addr.Unmap(), hostPort)}
}

// isLocalName reports whether a name means loopback without any look-up (RFC 6761).
func isLocalName(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Literal returns the address that a host stands for without any look-up.
func Literal(hostPort string) (netip.Addr, bool) {
	host, _, _ := net.SplitHostPort(hostPort)
	if isLocalName(host) {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	addr, err := netip.ParseAddr(host)
	return addr, err == nil
}

// IsLoopback reports whether a canonical "host:port" spells out a port of this machine.
func IsLoopback(hostPort string) bool {
	addr, ok := Literal(hostPort)
	return ok && addr.IsLoopback()
}
