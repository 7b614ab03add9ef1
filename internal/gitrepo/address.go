package gitrepo

import (
	"net/url"
	"regexp"
	"strings"
)

// Transport is the way in which git reaches an address.
type Transport uint8

// The transports. The zero value is the one that may run anything.
const (
	Helper Transport = iota // a program, such as ext::, or an address that cannot be read
	Local                   // a path or file://
	SSH
	HTTP   // http:// and https://
	Daemon // git://, which knows no login
)

// Address is the address of a remote, taken apart.
type Address struct {
	Transport Transport
	// URL is the whole of it, without a password.
	URL string
	// Scheme is empty for a path and for the form user@host:path. User and Port may be empty too.
	Scheme, User, Host, Port string
	// Password is the one that the address holds, if any.
	Password string
	// Path is the repository as the server is asked for it.
	Path string
}

var (
	helperAddress = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*::`)
	// shortAddress is user@host:path. A slash before the colon makes it a path.
	shortAddress = regexp.MustCompile(`^(?:([^/:]*)@)?(?:\[([^\]/]+)\]|([^/:\[@]+)):(.*)$`)

	transports = map[string]Transport{
		"file": Local, "ssh": SSH, "git+ssh": SSH, "ssh+git": SSH, "http": HTTP, "https": HTTP, "git": Daemon,
	}
)

// ParseAddress reads an address as git does; see git-fetch(1), under GIT URLS.
func ParseAddress(text string) Address {
	if helperAddress.MatchString(text) {
		return Address{URL: text}
	}
	if strings.Contains(text, "://") {
		return parseURL(text)
	}
	if m := shortAddress.FindStringSubmatch(text); m != nil {
		return Address{Transport: SSH, URL: text, User: m[1], Host: m[2] + m[3], Path: m[4]}
	}
	return Address{Transport: Local, URL: text, Path: text}
}

func parseURL(text string) Address {
	parsed, err := url.Parse(text)
	if err != nil {
		return Address{URL: text[strings.LastIndexByte(text, '@')+1:]} // what precedes may be a password
	}
	a := Address{
		Transport: transports[parsed.Scheme], URL: text,
		Scheme: parsed.Scheme, User: parsed.User.Username(), Host: parsed.Hostname(), Port: parsed.Port(), Path: parsed.Path,
	}
	if password, hasPassword := parsed.User.Password(); hasPassword {
		a.Password, parsed.User = password, url.User(a.User)
		a.URL = parsed.String()
	}
	if a.Transport == SSH && strings.HasPrefix(a.Path, "/~") {
		a.Path = a.Path[1:]
	}
	if a.Transport != Local && a.Host == "" {
		a.Transport = Helper
	}
	return a
}

// HoldsLogin reports whether an address has a password, or a token in the place of a name.
func (a Address) HoldsLogin() bool {
	const shortestToken = 20
	return a.Password != "" || len(a.User) >= shortestToken
}
