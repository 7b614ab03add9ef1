package registry

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/netrc"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

// Settings are what the user's own files and variables tell their package managers, split into what a call may
// see and what efrd keeps.
type Settings struct {
	// StandIns holds the text of each file with its logins taken out, by the path that its links lead to.
	StandIns map[string][]byte
	// Variables are NAME=value pairs that a call needs beside those.
	Variables []string

	Logins  []proxy.Login
	Proxies []proxy.ToolProxy
	// CAFiles are the files of certificates that the settings name, and Unverified the patterns of the hosts whose
	// certificates they say not to check.
	CAFiles, Unverified []string
}

// maxSettings bounds a file of settings.
const maxSettings = 4 << 20

// A format is the settings of one family of tools.
type format struct {
	// files are in the order in which the tool reads them, so a later one wins.
	files []string
	// clients are how the User-Agent starts of the tools that take a proxy from these files.
	clients string
	// read takes in a text, and returns it without its logins.
	read func(r *reader, text string) string
	// finish, if set, is called after all files, for the variables and for logins that span files.
	finish func(r *reader)
}

var formats = []format{
	{filesIn(catalog.Npmrc), "npm/ pnpm/ yarn/", (*reader).npmrc, nil},
	{filesIn(catalog.YarnClassic), "yarn/", (*reader).yarnClassic, (*reader).finishNpm},
	{filesIn(catalog.YarnYAML), "yarn/ got", (*reader).yarnrc, (*reader).finishYarn},
	{filesIn(catalog.PipConf), "pip/", (*reader).pipConf, nil},
	{filesIn(catalog.UvToml), "uv/", (*reader).uvToml, (*reader).finishUv},
	{filesIn(catalog.CargoToml), "cargo", (*reader).cargoToml, (*reader).finishCargo},
	{filesIn(catalog.MavenXML), "Apache-Maven/ mvn/", (*reader).mavenSettings, nil},
	{filesIn(catalog.GoEnv), "", (*reader).goEnv, nil},
}

func filesIn(syntax catalog.Format) []string {
	return catalog.Collect(func(t catalog.Tool) (files []string) {
		for _, settings := range t.Settings {
			if settings.Format == syntax {
				files = append(files, settings.Files...)
			}
		}
		return files
	})
}

// A reader gathers [Settings]. What must wait for a later file, it keeps in the fields of each family.
type reader struct {
	Settings
	setup Setup
	// proxy is the one that the files of the current format name, and addresses are all that any setting names.
	proxy     proxy.ToolProxy
	addresses []*url.URL

	npm   map[string]string
	yarn  yarnScope
	uv    []uvIndex
	cargo map[string]cargoRegistry
}

func newReader(env []string) *reader {
	return &reader{setup: Setup{Env: env}, npm: map[string]string{}, cargo: map[string]cargoRegistry{}}
}

// ReadSettings reads those of the user of a terminal. From a file that a call can write, it takes no login and no
// certificate: the call could have it name any host, and any variable as that host's token.
func ReadSettings(env []string, trusted spawn.Trust) Settings {
	r := newReader(env)
	r.StandIns = map[string][]byte{}
	for _, f := range formats {
		r.proxy = proxy.ToolProxy{Clients: strings.Fields(f.clients)}
		for _, pattern := range f.files {
			path := r.setup.expand(pattern)
			text, err := safepath.Read(path, maxSettings)
			if err != nil || r.StandIns[safepath.Resolve(path)] != nil {
				continue
			}
			into := r
			if trusted.Writable(path) {
				into = newReader(env)
			}
			r.StandIns[safepath.Resolve(path)] = []byte(f.read(into, cleanText(text)))
		}
		if r.proxy.Address != "" {
			r.Proxies = append(r.Proxies, r.proxy)
		}
		if f.finish != nil {
			f.finish(r)
		}
	}
	for _, entry := range env {
		if slices.ContainsFunc(managers, func(m manager) bool { return m.readsVariable(entry) }) {
			name, value, _ := strings.Cut(entry, "=")
			r.setting(withoutGo(name), value)
		}
	}
	slices.Reverse(r.Logins) // of two that fit alike, the proxy takes the first
	if path := netrc.Path(env); !trusted.Writable(path) {
		for _, entry := range netrc.Read(path) {
			r.addNetrcLogin(entry)
		}
	}
	return r.Settings
}

// addNetrcLogin adds a login that names no path. Where the settings name addresses on its host, it is for those alone:
// other pages of a registry's server may print a token.
func (r *reader) addNetrcLogin(entry netrc.Entry) {
	login := proxy.Login{HostPort: strings.ToLower(entry.Machine), Header: authorization, Value: proxy.BasicAuth(entry.Login, entry.Password)}
	isNamed := false
	for _, address := range r.addresses {
		if strings.EqualFold(address.Hostname(), entry.Machine) {
			login.Path, isNamed = address.Path, true
			r.Logins = append(r.Logins, login)
		}
	}
	if !isNamed {
		r.Logins = append(r.Logins, login)
	}
}

// WithoutLogins returns the text of a project's .npmrc, .yarnrc or .yarnrc.yml as a call may read it, and false for
// a file of any other name.
func WithoutLogins(path, text string) (string, bool) {
	read := map[string]func(*reader, string) string{
		".npmrc": (*reader).npmrc, ".yarnrc": (*reader).yarnClassic, ".yarnrc.yml": (*reader).yarnrc,
	}[filepath.Base(path)]
	if read == nil {
		return "", false
	}
	return read(newReader(nil), cleanText(text)), true
}

func cleanText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

const authorization = "Authorization"

var (
	// secretKey matches the keys whose values a call must not see. A company's proxy may have a password, and the
	// sandbox cannot reach it anyway.
	secretKey = regexp.MustCompile(`(?i)token|passw|passphrase|secret|auth($|[^o])|authoriz|key$|keyfile|api.?key|otp$|proxy$|client.?cert|certfile|header`)
	caKey     = regexp.MustCompile(`(?i)(^|_)(cafile|cainfo|cert|(https_?)?ca_?file_?path)$`)
	proxyKey  = regexp.MustCompile(`(?i)^(https?|no)?[-_]?proxy$`)
	laxKey    = regexp.MustCompile(`(?i)(trusted|insecure)[-_]host$`)
	// addressWithLogin takes an address up to the last "@" before its path, as URL parsers do.
	addressWithLogin = regexp.MustCompile(`(?i)([a-z][a-z0-9+]*://)(?:[^\s/]*@)?([^\s?,|"']*)(?:\?[^\s,|"']*)?`)
)

// setting takes in one setting of any tool. It returns the value as a call may read it, or false to leave it out.
func (r *reader) setting(key, value string) (string, bool) {
	switch {
	case caKey.MatchString(key): // the sandbox's bundle takes its place
		if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
			value = filepath.Join(getenv(r.setup.Env, "HOME"), rest)
		}
		r.CAFiles = append(r.CAFiles, r.fill(value))
		return "", false
	case laxKey.MatchString(key):
		r.Unverified = append(r.Unverified, strings.Fields(value)...)
	case proxyKey.MatchString(key):
		r.takeProxy(key, r.fill(value))
		return "", false
	case secretKey.MatchString(key):
		return "", false
	}
	r.addresses = append(r.addresses, urlsIn(withoutLogin(r.fill(value)))...)
	for _, address := range addressWithLogin.FindAllString(r.fill(value), -1) {
		if u, err := url.Parse(address); err == nil && u.User != nil {
			password, _ := u.User.Password()
			r.addLogin(address, authorization, proxy.BasicAuth(u.User.Username(), password))
		}
	}
	return withoutLogin(value), true
}

// takeProxy prefers the proxy for HTTPS, since registries speak that.
func (r *reader) takeProxy(key, value string) {
	switch key = strings.ToLower(key); {
	case slices.Contains([]string{"", "false", "null"}, value):
	case strings.HasPrefix(key, "no"):
		r.proxy.Except = value
	case strings.HasPrefix(key, "https"), r.proxy.Address == "":
		r.proxy.Address = value
	}
}

// withoutLogin drops the user and the query of each address in a text.
func withoutLogin(text string) string {
	bare := addressWithLogin.ReplaceAllString(text, "$1$2")
	// A password with a slash in it is no valid address, but is still a password.
	return brokenLogin.ReplaceAllString(bare, "://")
}

var brokenLogin = regexp.MustCompile(`://[^\s/:@]+:[^\s@]*[^\d\s/@][^\s@/]*/[^\s@]*[^\s@/]@`)

// tree is [reader.setting] for what YAML or TOML has been decoded into.
func (r *reader) tree(key string, node any) (any, bool) {
	switch node := node.(type) {
	case string:
		return r.setting(key, node)
	case []any:
		var kept []any
		for _, item := range node {
			if shown, keep := r.tree(key, item); keep {
				kept = append(kept, shown)
			}
		}
		return kept, kept != nil
	case map[string]any:
		kept := map[string]any{}
		for name, child := range node {
			if shown, keep := r.tree(name, child); keep {
				kept[withoutLogin(name)] = shown
			}
		}
		return kept, true
	}
	return node, node != nil && !secretKey.MatchString(key)
}

// variable matches ${NAME}, and the forms with a default that npm, yarn and Maven add.
var variable = regexp.MustCompile(`\$\{(?:env\.)?(\w+)(?:\?|:?-([^}]*))?\}`)

// fill puts the terminal's variables into a value, as the tool would.
func (r *reader) fill(value string) string {
	return variable.ReplaceAllStringFunc(value, func(reference string) string {
		m := variable.FindStringSubmatch(reference)
		return cmp.Or(getenv(r.setup.Env, m[1]), m[2])
	})
}

func (r *reader) addLogin(address, header, value string) {
	u, err := url.Parse(strings.TrimPrefix(address, "sparse+"))
	if err != nil || value == "" {
		return
	}
	if hostPort, err := proxy.HostPort(u); err == nil {
		r.Logins = append(r.Logins, proxy.Login{Scheme: u.Scheme, HostPort: hostPort, Path: u.Path, Header: header, Value: value})
	}
}

// addToken adds a login that is a token, or else a name and a password, of which any may be empty.
func (r *reader) addToken(address, token, name, password string) {
	switch {
	case token != "":
		r.addLogin(address, authorization, "Bearer "+token)
	case password != "":
		r.addLogin(address, authorization, proxy.BasicAuth(name, password))
	}
}

// npmTrustsBundle is for a user whose settings name a CA file, which npm then trusts alone. It is not set for
// everybody, since npm reads that file anew for each connection.
const npmTrustsBundle = "npm_config_cafile=" + trust.File
