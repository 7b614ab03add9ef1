package standin

import (
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// An address is a URL, cut but not decoded. net/url refuses those that people keep in a .env, with a reference for a
// host or a bare "#" in a password.
type address struct {
	scheme string // with its "://"
	// login is "user" or "user:password", and rest is the path and the query.
	login, host, rest string
	// bare says that there is nothing but the login.
	bare bool
}

var (
	addressForm = regexp.MustCompile(`^([a-zA-Z][\w+.:-]*://)(?:(\S*)@)?([\w.:,\[\]${}-]*)([/?;#]\S*)?$`)
	hostAndPort = regexp.MustCompile(`^[\w.-]+(:[0-9]{2,5})?$`)
	// restPiece is a part of a path, or a parameter with its name.
	restPiece = regexp.MustCompile(`([^/?;&#=]+=)[^;&#]*|[^/?;&#]+`)
)

func parseAddress(value string) (address, bool) {
	m := addressForm.FindStringSubmatch(value)
	if m == nil {
		return address{}, false
	}
	// In "host:8443/@scope" the "@" belongs to the path.
	if start, _, _ := strings.Cut(m[2], "/"); strings.HasSuffix(m[2], "/") && hostAndPort.MatchString(start) {
		return address{scheme: m[1], host: start, rest: value[len(m[1])+len(start):]}, true
	}
	return address{scheme: m[1], login: m[2], host: m[3], rest: m[4]}, true
}

func (a address) harmless() bool {
	// An "@" further on, as in a parameter, must not make another server's address look like this machine's.
	if rules.Loopback(a.host) && !strings.ContainsAny(a.login, "/?") {
		return true
	}
	found := false
	a.hiding(func(secret string) string {
		found = true
		return secret
	})
	return !found
}

// hiding spells the address with each of its secrets replaced.
func (a address) hiding(hide hider) string {
	login := a.login
	user, password, _ := strings.Cut(login, ":")
	if looksRandom(user) || strings.ContainsAny(user, "/?") {
		login = hide(user) + login[len(user):]
	}
	if password != "" && !reference.MatchString(password) {
		login = strings.TrimSuffix(login, password) + hide(password)
	}
	if login != "" && !a.bare {
		login += "@"
	}
	rest := restPiece.ReplaceAllStringFunc(a.rest, func(piece string) string {
		name := restPiece.FindStringSubmatch(piece)[1]
		value := piece[len(name):]
		switch {
		case looksRandom(name):
			return hide(piece)
		case value == "", reference.MatchString(value):
			return piece
		case looksRandom(value), namesSecret(strings.TrimSuffix(name, "=")), strings.EqualFold(name, "pwd="):
			return name + hide(value)
		}
		return piece
	})
	return a.scheme + login + a.host + rest
}
