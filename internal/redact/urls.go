package redact

import (
	"regexp"
	"slices"
	"strings"
)

// maxAuthority bounds what lies between a URL's "://" and its path. Some tokens are very long.
const maxAuthority = 4096

// authorityEnds are the characters that neither a user's name nor a password holds unescaped.
const authorityEnds = "/ \t\r\n\"'`<>\\"

// authorityAt returns what follows the "://" at a place of text up to the path, and where that starts.
func authorityAt(text string, at int) (authority string, start int) {
	start = at + len("://")
	authority = text[start:min(at+maxAuthority, len(text))]
	if end := strings.IndexAny(authority, authorityEnds); end >= 0 {
		authority = authority[:end]
	}
	return authority, start
}

// portAndQuery matches what only looks like a password, as in http://host:80?to=me@example.org.
var portAndQuery = regexp.MustCompile(`^[0-9]{1,5}[?,]`)

// findURLPasswords finds the password in each scheme://user:password@host.
func findURLPasswords(text string) (found []finding) {
	for at := range occurrences(text, "://") {
		authority, start := authorityAt(text, at)
		user, password, _ := strings.Cut(authority[:max(strings.LastIndexByte(authority, '@'), 0)], ":")
		if password != "" && !isPlaceholder(password, user) && !portAndQuery.MatchString(password) {
			start += len(user) + 1
			found = append(found, finding{start, start + len(password), "password"})
		}
	}
	return found
}

// isPlaceholder keeps code, templates and manuals readable: the model cannot write a file back in which
// something is hidden.
func isPlaceholder(password, user string) bool {
	switch {
	case password == user, slices.Contains([]string{"password", "pass", "PASSWORD", "%s", "%v"}, password):
		return true
	case strings.Trim(password, "*x.") == "":
		return true
	case strings.HasPrefix(password, "$"):
		return strings.Trim(password, "$_"+upper) == "" || strings.ContainsAny(password[1:2], "{(")
	}
	return strings.HasSuffix(password, "}") && strings.Contains(password, "{")
}

// openPassword returns where a password starts that the end of text may have cut short, or its length.
func openPassword(text string) int {
	tail := max(len(text)-maxAuthority, 0)
	at := strings.LastIndex(text[tail:], "://")
	if at < 0 {
		return len(text)
	}
	authority, start := authorityAt(text, tail+at)
	if colon := strings.IndexByte(authority, ':'); colon >= 0 && start+len(authority) == len(text) {
		return start + colon + 1
	}
	return len(text)
}
