package login

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/netrc"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

// An account is what the user's own git would bring to a repository over HTTP.
type account struct {
	use     rules.LoginUse
	route   route
	headers http.Header
	// cookies is the text of http.cookieFile.
	cookies string
	// sources are tried in turn.
	sources []passwordSource

	mu sync.Mutex
	// tried counts the sources that have been asked, and password is the last one's answer.
	tried    int
	password string
}

// A passwordSource gives a value for the Authorization header.
type passwordSource func(context.Context) (string, error)

// configIn returns the user's git config as it is in a work tree, includes and all. A repository's own settings count
// only if no call can have written them: they name programs, and say where a password goes.
func (l *Loan) configIn(workTree string) gitrepo.Config {
	if workTree == "" || workTree == l.Places.Project {
		return l.projectConfig
	}
	git, trust := gitrepo.In(l.Places), spawn.In(l.Places)
	config, err := git.Effective(workTree)
	if err != nil {
		config, _ = git.Effective("/") // then git must do with none
	}
	if trust.Writable(workTree + "/.git") {
		return config.OutsideRepository()
	}
	return config
}

// readProjectConfig must run before the call starts, which may get to write that config until efr checks it.
func (l *Loan) readProjectConfig() gitrepo.Config {
	git := gitrepo.In(l.Places)
	wasSettled := l.ConfigIsSettled()
	config, err := git.Effective(cmp.Or(l.Places.Project, "/"))
	if err != nil {
		config, _ = git.Effective("/") // then git must do with none
	}
	if !wasSettled || !l.ConfigIsSettled() {
		return config.OutsideRepository()
	}
	return config
}

func (l *Loan) accountFor(use rules.LoginUse) *account {
	key := use.WorkTree + "\x00" + strings.TrimSuffix(use.URL, ".git")
	l.mu.Lock()
	if l.accounts[key] == nil {
		l.accounts[key] = sync.OnceValue(func() *account { return l.newAccount(use) })
	}
	get := l.accounts[key]
	l.mu.Unlock()
	return get()
}

func (l *Loan) newAccount(use rules.LoginUse) *account {
	config, trust := l.configIn(use.WorkTree), spawn.In(l.Places)
	// Git matches its settings against the remote's address, to which Git LFS and a redirect add ".git".
	address := gitrepo.ParseAddress(use.URL)
	settings := config.HTTP(address)
	address.Path = strings.TrimSuffix(address.Path, ".git")
	if len(config.HTTP(address)) > len(settings) {
		settings = config.HTTP(address)
	}
	file := func(variable, key string) string {
		if path := cmp.Or(l.Places.Getenv(variable), settings.Get(key)); path != "" && !trust.Writable(l.Places.Expand(path)) {
			return l.Places.Expand(path)
		}
		return ""
	}
	a := &account{use: use, headers: extraHeaders(settings), route: route{
		roots:       [2]string{file("GIT_SSL_CAINFO", "http.sslcainfo"), file("GIT_SSL_CAPATH", "http.sslcapath")},
		certificate: file("GIT_SSL_CERT", "http.sslcert"), key: file("GIT_SSL_KEY", "http.sslkey"),
		unverified: l.Places.Getenv("GIT_SSL_NO_VERIFY") != "" || (settings.Get("http.sslverify") != "" && !settings.Bool("http.sslverify")),
	}}
	if proxies := append(settings.All("http.proxy"), config.All("remote."+use.Remote+".proxy")...); len(proxies) > 0 {
		a.route.proxy, a.route.ownProxy = proxies[len(proxies)-1], true
	}
	if name := settings.Get("http.cookiefile"); name != "" {
		const maxCookies = 4 << 20
		a.cookies, _ = safepath.Read(l.Places.Expand(name), maxCookies) // git cannot read it either
	}
	a.sources = l.passwordsFor(use, config)
	return a
}

// passwordsFor lists the sources of a password, in the order in which the user's git would try them.
func (l *Loan) passwordsFor(use rules.LoginUse, config gitrepo.Config) (sources []passwordSource) {
	known := func(name, password string) passwordSource {
		return func(context.Context) (string, error) { return proxy.BasicAuth(name, password), nil }
	}
	if use.Password != nil {
		sources = append(sources, known(use.User, *use.Password))
	}
	if entry, found := netrc.Find(netrc.Path(l.Env), use.Host); found && (use.User == "" || use.User == entry.Login) {
		sources = append(sources, known(entry.Login, entry.Password))
	}
	// The git that gh starts has gh for its helper.
	isGhThere := func(other rules.LoginUse) bool { return other.Kind == rules.Forge && serverOf(other) == serverOf(use) }
	if slices.ContainsFunc(l.Grant.Logins, isGhThere) && strings.HasPrefix(use.URL, "https:") && !config.LendsFor(gitrepo.ParseAddress(use.URL)) {
		sources = append(sources, func(ctx context.Context) (string, error) {
			token, err := l.forgeToken(ctx, use.Host)
			return proxy.BasicAuth("x-access-token", token), err
		})
	}
	return append(sources, func(ctx context.Context) (string, error) { return l.credential(ctx, use, config) })
}

func extraHeaders(settings gitrepo.Config) http.Header {
	headers := http.Header{}
	for _, line := range settings.All("http.extraheader") {
		if line == "" {
			clear(headers)
		} else if name, value, ok := strings.Cut(line, ":"); ok {
			headers.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return headers
}

// header returns what goes with a request, and which attempt at a password that is.
func (a *account) header(to *url.URL) (header http.Header, attempt int) {
	header = a.headers.Clone()
	if cookies := cookiesFor(a.cookies, to); cookies != "" {
		header.Set("Cookie", cookies)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.password != "" {
		header.Set("Authorization", a.password)
	}
	return header, a.tried
}

// nextPassword moves on from an attempt that the server has refused, unless a parallel request has done so.
func (a *account) nextPassword(ctx context.Context, refused int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tried > refused {
		return nil
	}
	if a.tried == len(a.sources) {
		return errors.New("the server does not accept it")
	}
	password, err := a.sources[a.tried](ctx)
	a.tried++
	if err == nil {
		a.password = password
	}
	return err
}

// cookiesFor picks from a cookie file in curl's format.
func cookiesFor(file string, to *url.URL) string {
	var cookies []string
	for line := range strings.Lines(file) {
		fields := strings.Split(strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "#HttpOnly_"), "\t")
		if len(fields) != 7 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		domain, host := strings.ToLower(strings.TrimPrefix(fields[0], ".")), strings.ToLower(to.Hostname())
		withSubdomains, path, secureOnly := fields[1] == "TRUE" || strings.HasPrefix(fields[0], "."), fields[2], fields[3] == "TRUE"
		expires, _ := strconv.ParseInt(fields[4], 10, 64) // 0 is never
		switch {
		case host != domain && (!withSubdomains || !strings.HasSuffix(host, "."+domain)):
		case !strings.HasPrefix(to.Path, path):
		case secureOnly && to.Scheme != "https" && !rules.Loopback(host):
		case expires != 0 && expires < time.Now().Unix():
		default:
			cookies = append(cookies, fields[5]+"="+fields[6])
		}
	}
	return strings.Join(cookies, "; ")
}
