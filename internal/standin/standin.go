// Package standin makes up the values that a sandboxed call reads in place of secrets, so that programs start.
//
//	key, err := standin.LoadKey(secretsDir)
//	maker := key.For(project)
//	env, names := maker.Environ(env)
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
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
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

// Pairs lists the secrets in a value. It is the whole value, but for an address, of which only parts are secret.
func (m Maker) Pairs(name, value string) []Pair {
	_, pairs := m.replace(name, value)
	return pairs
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
	if Harmless(name, value) {
		return value, nil
	}
	if address, ok := parseAddress(value); ok {
		if shown = address.hiding(hide); shown != value {
			return shown, pairs
		}
	}
	shown = hide(value)
	return shown, pairs
}

// prefixes are those by which client libraries check a key. One that begins another comes after it.
var prefixes = strings.Fields(`sk-ant- sk-proj- sk-or- sk- sk_live_ sk_test_ pk_live_ pk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_
	github_pat_ glpat- xoxb- xoxp- xapp- npm_ pypi- hf_ gsk_ AKIA ASIA AIza SG.`)

func (m Maker) makeUp(name, secret string) string {
	mac := hmac.New(sha256.New, m.key[:])
	fmt.Fprintf(mac, "%q%q%q", m.project, name, secret)
	prefix := ""
	if at := slices.IndexFunc(prefixes, func(p string) bool { return strings.HasPrefix(secret, p) }); at >= 0 {
		prefix = prefixes[at]
	}
	// With 20 bytes the value passes the 50 characters that Django asks of a key.
	return fmt.Sprintf("%s%s%.20x", prefix, Mark, mac.Sum(nil))
}

// Environ returns NAME=value pairs with stand-ins for the secret ones, and the names of those. A variable is
// secret by its name, or because it holds a login, as in an address.
func (m Maker) Environ(env []string) (shown, names []string) {
	shown = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if madeUp := m.variable(name, value); madeUp != value {
			shown[i] = name + "=" + madeUp
			names = append(names, name)
		}
	}
	return shown, names
}

// variable is [Maker.Value] for the terminal's environment. Most of that is no secret however it looks, and a variable
// that is replaced by mistake can break any tool, so without a secret name it takes a login in the value.
func (m Maker) variable(name, value string) string {
	a, isAddress := parseAddress(value)
	switch {
	case strings.HasPrefix(name, "GIT_CONFIG_KEY_"), slices.Contains(m.kept, name):
		return value
	case rules.SecretVariable(name), isAddress && a.login != "" && strings.Count(value, "://") == 1:
		return m.Value(name, value)
	case isAddress && rules.Loopback(a.host) && strings.Count(value, "://") == 1, !strings.ContainsAny(value, "@=:"):
		return value
	}
	// A list of addresses or of options must stay one.
	return loginInText.ReplaceAllStringFunc(value, func(found string) string {
		parts := loginInText.FindStringSubmatch(found)
		before, secret := parts[1]+parts[3], parts[2]+parts[4]
		return before + m.makeUp(name, secret) + found[len(before)+len(secret):]
	})
}
