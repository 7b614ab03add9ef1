package rules

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MatchHost reports whether a pattern covers "host" or "host:port". A pattern is a name, an address,
// "*.name" for every name below that one, or "*"; without a port it covers every port.
func MatchHost(pattern, hostPort string) bool {
	want, wantPort := splitHost(pattern)
	host, port := splitHost(hostPort)
	switch {
	case host == "":
		return false
	case wantPort != "" && wantPort != port:
		return false
	case strings.HasPrefix(want, "*."):
		return strings.HasSuffix(host, want[1:])
	}
	return want == "*" || want == host
}

// mayReach reports whether a pattern that denies covers an effect's host, or the one behind its ssh alias.
func (e *Effect) mayReach(pattern string) bool {
	if e.Login != nil && RefusesHost(pattern, e.Login.Address) {
		return true
	}
	return RefusesHost(pattern, e.Host)
}

func (p *Policy) deniesHostOf(e *Effect) bool { return slices.ContainsFunc(p.Network.Deny, e.mayReach) }

// CheckHost says what is wrong with a host pattern.
func CheckHost(pattern string) error {
	host, port := splitHost(pattern)
	_, notAddress := netip.ParseAddr(host)
	name := strings.TrimPrefix(host, "*.")
	isName := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	isHost := host == "*" || notAddress == nil || isName
	if !isHost || strings.Contains(pattern, "/") {
		return fmt.Errorf("%q is no host; write a name, *.name or an address, with an optional :port and no scheme or path", pattern)
	}
	if n, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || n == 0) {
		return fmt.Errorf("%q has no valid port; write a number from 1 to 65535", pattern)
	}
	return nil
}

// NamesHost reports whether the user allowed this very host, in network.allow or a rule, rather than
// through a wildcard. Only such a host may lie on a loopback or private address.
func (p Policy) NamesHost(hostPort string) bool {
	exact := func(pattern string) bool { return !strings.Contains(pattern, "*") && MatchHost(pattern, hostPort) }
	return slices.ContainsFunc(p.Network.Allow, exact) || slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return r.Effect == Allow && exact(r.Resource.Host)
	})
}

// Loopback reports whether "host" or "host:port" names the machine itself.
func Loopback(hostPort string) bool {
	host, _ := splitHost(hostPort)
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func matchAnyHost(patterns []string, hostPort string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return MatchHost(pattern, hostPort) })
}

// splitHost brings the spellings of one host to one form.
func splitHost(hostPort string) (host, port string) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		port = strconv.FormatUint(n, 10)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), port
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), port
}

// GitHubHosts are where sources, releases and raw files are read.
var GitHubHosts = []string{
	"github.com:443", "api.github.com:443", "codeload.github.com:443", "raw.githubusercontent.com:443",
	"objects.githubusercontent.com:443", "release-assets.githubusercontent.com:443",
}

// registries lists the known hosts to which a package can be published. A yes to that opens no way to GitHub.
func (n Network) registries() []string {
	return slices.DeleteFunc(slices.Clone(n.Known), func(host string) bool { return slices.Contains(GitHubHosts, host) })
}
