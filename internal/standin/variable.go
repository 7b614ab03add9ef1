package standin

import (
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
)

// Variable is [Maker.Value] for the terminal's environment. Most of that is no secret however it looks, and a variable
// that is replaced by mistake can break any tool. So without a secret name it takes a login or a key in the value, or
// a secret that the maker knows from a file.
func (m Maker) Variable(name, value string) string {
	shown, _ := m.replaceInVariable(name, value)
	return shown
}

func (m Maker) replaceInVariable(name, value string) (shown string, pairs []Pair) {
	// The file's rule also covers a value that a loader has read in its own way, or that the file had earlier.
	replace := m.replaceByLook
	if m.Masks(name) {
		replace = m.replace
	}
	if slices.ContainsFunc(m.secrets, func(s Secret) bool { return s.Real == value }) {
		if shown, pairs = m.replaceKnown(name, value); shown != value {
			return shown, pairs
		}
	}
	shown, pairs = replace(name, value)
	shown, more := m.replaceKnown(name, shown)
	return shown, append(pairs, more...)
}

func (m Maker) replaceByLook(name, value string) (shown string, pairs []Pair) {
	a, isAddress := parseAddress(value)
	isAddress = isAddress && strings.Count(value, "://") == 1
	switch {
	case strings.HasPrefix(name, "GIT_CONFIG_KEY_"), slices.Contains(m.kept, name):
		return value, nil
	case rules.SecretVariable(name), isAddress && (a.login != "" || rules.Loopback(a.host)):
		return m.replace(name, value)
	case isAddress && holdsKeyInPath(a) && !namesRegistry.MatchString(name):
		return m.replace(name, value)
	}
	// A list of addresses or of options must stay one, so only its logins are replaced.
	shown = replaceLogins(value, func(secret string) string {
		pair := Pair{m.makeUp(name, secret), secret}
		pairs = append(pairs, pair)
		return pair.MadeUp
	})
	if redact.HoldsKey(name, replaceLogins(value, func(string) string { return "" })) {
		return m.replace(name, value)
	}
	return shown, pairs
}

var (
	// namesRegistry matches the variables that package managers download by. A stand-in there would end up in lock files.
	namesRegistry = regexp.MustCompile(`(?i)INDEX|REGISTRY|PROXY|MIRROR|FIND_LINKS|REPOSITORY`)
	longWord      = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	commitName    = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// holdsKeyInPath reports whether an address is itself the secret, as that of a webhook is.
func holdsKeyInPath(a address) bool {
	return slices.ContainsFunc(longWord.FindAllString(a.rest, -1), func(word string) bool {
		return looksRandom(word) && !commitName.MatchString(word)
	})
}

// loginInText matches the password of an address, the value of an option or a header that carries a login, or a header's
// value by itself. Each has two groups: what comes before the secret, and the secret.
var loginInText = regexp.MustCompile(`(://[^\s/@:]*:)([^\s,|/]+)@` +
	`|(?i)((?:password|pwd|token|secret)=|authorization: *\w+ )([^\s&;,]+)` +
	`|^((?:bearer|basic|token) +)([\w.~+/=-]{8,})$`)

func replaceLogins(text string, hide func(secret string) string) string {
	if !strings.ContainsAny(text, "@=: ") {
		return text // this runs for each variable of each call
	}
	return loginInText.ReplaceAllStringFunc(text, func(found string) string {
		parts := loginInText.FindStringSubmatch(found)
		before, secret := parts[1]+parts[3]+parts[5], parts[2]+parts[4]+parts[6]
		return before + hide(secret) + found[len(before)+len(secret):]
	})
}
