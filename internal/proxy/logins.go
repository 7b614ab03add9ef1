package proxy

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/standin"
)

// Login is the user's login for a private registry, which the proxy adds to reads.
type Login struct {
	// Scheme, HostPort and Path are the registry's address. With no scheme it is a login of the .netrc: HostPort
	// is then a bare host, and the login is added only if that turns out to be a registry.
	Scheme, HostPort, Path string
	// Header is the name of the header that carries Value.
	Header, Value string
}

// BasicAuth is the value of an Authorization header for a name and a password.
func BasicAuth(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

// DecodeBasic returns the "name:password" in the value of a header, if it is of that kind.
func DecodeBasic(value string) (string, bool) {
	scheme, token, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(token)
	return string(decoded), err == nil && strings.EqualFold(scheme, "Basic")
}

// HoldsStandIn reports whether the value of a header carries a made-up login.
func HoldsStandIn(value string) bool {
	decoded, _ := DecodeBasic(value)
	return strings.Contains(value+decoded, standin.Mark)
}

// SecretsIn lists what must not be echoed of a header that efrd has added.
func SecretsIn(value string) (secrets []standin.Pair) {
	parts := []string{value[strings.IndexByte(value, ' ')+1:]}
	if login, isBasic := DecodeBasic(value); isBasic {
		name, password, _ := strings.Cut(login, ":")
		if password == "" || password == "x-oauth-basic" { // the name is then a token
			password = name
		}
		parts = append(parts, password)
	}
	for _, part := range parts {
		if len(part) >= shortestSecret {
			secrets = append(secrets, standin.Pair{MadeUp: standin.Login, Real: part})
		}
	}
	return secrets
}

// SameHost reports whether two canonical "host:port" are one server. This machine has several names.
func SameHost(a, b string) bool {
	isUsualName := func(hostPort string) bool {
		host, _, _ := net.SplitHostPort(hostPort)
		return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host)
	}
	return a == b || (isUsualName(a) && isUsualName(b) && portOf(a) == portOf(b))
}

// loginsAt lists the logins for a host.
func (c *Session) loginsAt(ctx context.Context, hostPort string) (logins []Login) {
	host, _, _ := net.SplitHostPort(hostPort)
	for _, login := range c.options.Logins {
		switch {
		case login.Scheme != "" && SameHost(login.HostPort, hostPort):
			logins = append(logins, login)
		case login.Scheme == "" && login.HostPort == host && c.options.IsRegistry(ctx, hostPort):
			login.Scheme, login.HostPort = "https", hostPort
			if portOf(hostPort) == 80 {
				login.Scheme = "http"
			}
			logins = append(logins, login)
		}
	}
	return logins
}

// LoginFor picks the login whose path fits a read best. A registry may keep its files beside its index, so these
// get the login anywhere on the host. Other pages do not, since the host may be a whole forge.
func LoginFor(logins []Login, req *http.Request) (best Login, found bool) {
	hostPort, _ := HostPort(req.URL) // then no login fits
	urlPath := req.URL.Path
	isGit := strings.HasSuffix(urlPath, "/info/refs") || strings.HasSuffix(urlPath, "/git-upload-pack") || strings.Contains(urlPath, "/info/lfs/")
	if !PlainPath(req) || isGit || IsGraphQL(urlPath) {
		return Login{}, false
	}
	isFile := slices.ContainsFunc(append([]string{".metadata", "/download"}, packageEndings...), func(ending string) bool {
		return strings.HasSuffix(urlPath, ending)
	})
	bestFit := -1
	for _, login := range logins {
		if !SameHost(login.HostPort, hostPort) || (login.Scheme != req.URL.Scheme && !IsLoopback(hostPort)) {
			continue
		}
		prefix := strings.TrimSuffix(login.Path, "/") + "/"
		fit := sharedLength(prefix, urlPath+"/")
		if fit == len(prefix) {
			fit += len(urlPath) // one that covers the path beats any that only resembles it
		} else if !isFile {
			continue
		}
		if fit > bestFit {
			best, bestFit = login, fit
		}
	}
	return best, bestFit >= 0
}

func sharedLength(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
