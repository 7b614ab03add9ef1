package gitrepo

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
)

// HTTP returns the http.* settings that count for an address, under their plain keys, as git-config(1) says under
// http.<url>.*. A setting for a longer part of the address beats one for a shorter part, wherever it stands.
func (c Config) HTTP(address Address) (applied Config) {
	best := map[string]int{}
	for _, s := range c {
		section, pattern, name := splitKey(s.Key)
		if section != "http" {
			continue
		}
		if fit := urlFit(pattern, address); fit >= best[name] {
			best[name], s.Key = fit, "http."+name
			applied = append(applied, s)
		}
	}
	return applied
}

// urlFit says how closely the address in a key matches another. It is 0 for a key with none, and negative for a miss.
func urlFit(pattern string, address Address) int {
	if pattern == "" {
		return 0
	}
	wanted, err := url.Parse(pattern)
	if err != nil || wanted.Scheme != address.Scheme {
		return -1
	}
	usualPort := map[string]string{"http": "80", "https": "443"}[wanted.Scheme]
	// A "*" stands for one label, as it does for one part of a path.
	asPath := func(host string) string { return strings.ReplaceAll(strings.ToLower(host), ".", "/") }
	sameHost, _ := path.Match(asPath(wanted.Hostname()), asPath(address.Host)) // a bad pattern matches nothing
	prefix, user := strings.TrimSuffix(wanted.Path, "/")+"/", wanted.User.Username()
	switch {
	case !sameHost, cmp.Or(wanted.Port(), usualPort) != cmp.Or(address.Port, usualPort):
		return -1
	case !strings.HasPrefix(address.Path+"/", prefix), user != "" && user != address.User:
		return -1
	}
	return len(wanted.Hostname())<<20 + len(prefix)<<1 + min(len(user), 1)
}

// LendsFor reports whether git reaches an address with something that the sandbox lacks: a credential helper,
// a header, a cookie, a key, or a proxy of its own.
func (c Config) LendsFor(address Address) bool {
	http := c.HTTP(address)
	isSet := func(name string) bool { return http.Get("http."+name) != "" }
	return slices.ContainsFunc([]string{"extraheader", "cookiefile", "sslcert", "proxy"}, isSet) ||
		slices.ContainsFunc(c, func(s Setting) bool { return s.givesPasswordFor(address) })
}

// givesPasswordFor reports whether a setting names a credential helper that may answer for an address.
func (s Setting) givesPasswordFor(address Address) bool {
	section, url, name := splitKey(s.Key)
	return section == "credential" && name == "helper" && s.Value != "" && (url == "" || strings.Contains(url, address.Host) || strings.Contains(url, "*"))
}

// Promisors lists the remotes from which a partial clone fetches the objects that it lacks.
func (c Config) Promisors() []string {
	return slices.DeleteFunc(c.Remotes(), func(remote string) bool {
		return !c.Bool("remote."+remote+".promisor") && c.Get("extensions.partialclone") != remote
	})
}

// MayBePartial reports whether a repository may be a partial clone, without starting git.
func (r Repository) MayBePartial() bool {
	text := strings.ToLower(readText(path.Join(r.CommonDir, ConfigFile), maxText))
	return strings.Contains(text, "promisor") || strings.Contains(text, "partialclone")
}
