// Package standin makes up the values that a sandboxed call reads in place of secrets, so that programs start.
//
//	key, err := standin.LoadKey(secretsDir)
//	maker := key.For(project)
//	value := maker.Variable(name, value)
//	text, names := maker.EnvFile(text, template)
//
// A made-up value is stable for a project, a name and a real value, says that it is made up, and tells nothing of
// the real one but a provider's well-known prefix. A value stays real only where it is plainly harmless. The
// package goes by a value's shape, so a short dictionary word under an innocent name stays real even if it is a password.
package standin

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Mark is part of every made-up value.
const Mark = "efr-stand-in-"

// Login stands for a login that efrd adds to requests by itself.
const Login = Mark + "login"

// Maker makes the stand-ins of one project.
type Maker struct {
	key     Key
	project string
	kept    []string
	known
}

// For returns the maker for a project's root, which may be empty.
func (k Key) For(project string) Maker { return Maker{key: k, project: project} }

// Keeping returns a maker that leaves the values of some names real, as a grant asks.
func (m Maker) Keeping(names []string) Maker {
	m.kept = names
	return m
}

// Pair is a secret and the text that stands for it.
type Pair struct{ MadeUp, Real string }

// Value returns what a call reads in place of a value, which is the value itself if that is harmless.
func (m Maker) Value(name, value string) string {
	shown, _ := m.replace(name, value)
	return shown
}

// Pairs lists the secrets in a value of a .env file or of a variable, each with its stand-in. Often that is the whole
// value, but of an address or a list only parts are secret.
func (m Maker) Pairs(name, value string) []Pair {
	_, inFile := m.replace(name, value)
	_, inVariable := m.replaceInVariable(name, value)
	return slices.Compact(append(inFile, inVariable...))
}

func (m Maker) replace(name, value string) (shown string, pairs []Pair) {
	if slices.Contains(m.kept, name) {
		return value, nil
	}
	hide := func(secret string) string {
		pair := Pair{m.makeUp(name, secret), secret}
		pairs = append(pairs, pair)
		return pair.MadeUp
	}
	shown = concealer{hide: hide}.conceal(name, value)
	return shown, pairs
}

// prefixes are those by which client libraries check a key. One that begins another comes after it.
var prefixes = strings.Fields(`sk-ant- sk-proj- sk-or- sk- sk_live_ sk_test_ pk_live_ pk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_
	github_pat_ glpat- xoxb- xoxp- xapp- npm_ pypi- hf_ gsk_ AKIA ASIA AIza SG.`)

func (m Maker) makeUp(name, secret string) string {
	mac := hmac.New(sha256.New, m.key[:])
	fmt.Fprintf(mac, "%q%q%q", m.project, name, secret)
	random := fmt.Sprintf("%.20x", mac.Sum(nil)) // with 20 bytes the value passes the 50 characters that Django asks of a key
	if form := encodedKey.FindStringSubmatch(secret); form != nil {
		return form[1] + asEncodedKey(random, form[1] != "")
	}
	prefix := ""
	if at := slices.IndexFunc(prefixes, func(p string) bool { return strings.HasPrefix(secret, p) }); at >= 0 {
		prefix = prefixes[at]
	}
	return prefix + Mark + random
}

// encodedKey matches 32 bytes in base64, as Fernet and Laravel want their keys. They check that at start.
var encodedKey = regexp.MustCompile(`^(base64:)?[\w+/-]{43}=$`)

// asEncodedKey makes a stand-in that decodes to 32 bytes too. In the alphabet for URLs a dash is a digit, and PHP skips it.
func asEncodedKey(random string, forPHP bool) string {
	digits := 42 - len(Mark)
	if forPHP {
		digits += strings.Count(Mark, "-")
	}
	return Mark + random[:digits] + "A=" // the last digit must have no spare bits
}
