// Package netrc reads the logins of a .netrc, as curl, git, Go and pip do.
//
//	entries := netrc.Parse(text)
//
// The "default" entry is left out: it names no host, and efr lends a login only to the host that it is for.
package netrc

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// Entry is the login for one machine.
type Entry struct{ Machine, Login, Password string }

// Path is where the user of an environment keeps the file.
func Path(env []string) string {
	named, _ := rules.LookupEnv(env, "NETRC")
	home, _ := rules.LookupEnv(env, "HOME")
	return cmp.Or(named, filepath.Join(home, ".netrc"))
}

// Read returns the entries of a file, or none if it cannot be read.
func Read(path string) []Entry {
	const maxSize = 1 << 20
	text, _ := safepath.Read(path, maxSize)
	return Parse(text)
}

// Find returns the first entry for a host in a file.
func Find(path, host string) (Entry, bool) {
	for _, entry := range Read(path) {
		if strings.EqualFold(entry.Machine, host) {
			return entry, true
		}
	}
	return Entry{}, false
}

var (
	// token is a macro up to its empty line, a line of comment, a quoted word or a bare one.
	token   = regexp.MustCompile(`(?m)\bmacdef\s(?s:.*?)(?:\n\r?\n|\z)|^[ \t]*#.*|"(?:[^"\\\n]|\\.)*"|\S+`)
	escaped = regexp.MustCompile(`\\(.)`)
)

// Parse returns the entries of a text that have a password.
func Parse(text string) (entries []Entry) {
	var entry Entry
	finish := func() {
		if entry.Machine != "" && entry.Password != "" {
			entries = append(entries, entry)
		}
		entry = Entry{}
	}
	var field *string
	for _, word := range token.FindAllString(strings.TrimPrefix(text, "\ufeff"), -1) {
		if field != nil {
			*field, field = unquote(word), nil
			continue
		}
		switch word {
		case "default":
			finish()
		case "machine":
			finish()
			field = &entry.Machine
		case "login":
			field = &entry.Login
		case "password":
			field = &entry.Password
		case "account":
			field = new(string)
		}
	}
	finish()
	return entries
}

func unquote(word string) string {
	if len(word) < 2 || word[0] != '"' || word[len(word)-1] != '"' {
		return word
	}
	return escaped.ReplaceAllString(word[1:len(word)-1], "$1")
}
