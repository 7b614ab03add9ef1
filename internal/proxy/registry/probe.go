package registry

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/spawn"
)

const (
	// fileTimeout is short because a connection to an unknown host waits for it.
	fileTimeout = 5 * time.Second
	maxPage     = 4 << 20
)

// probe asks one package manager, in an empty directory of efr's, so that no project's file has a say.
type probe struct {
	manager *manager
	setup   Setup
	program spawn.Program
	env     []string
	parent  string
	dir     string
}

// newProbe reports false if the manager is not installed where it can be trusted.
func newProbe(setup Setup, m *manager, parent string) (*probe, bool) {
	trusted := setup.trust()
	if trusted.Writable(parent) {
		// Tools look for config in each directory above their own.
		return nil, false
	}
	program, err := trusted.Find(m.Registry.Asked, setup.Env)
	if err != nil {
		return nil, false
	}
	env := append(trusted.Env(setup.Env),
		// A version manager's shim must not start a download, and no address may be wrapped.
		"COREPACK_ENABLE_NETWORK=0", "RUSTUP_AUTO_INSTALL=0", "GOTOOLCHAIN=local", "COLUMNS=1000", "NO_COLOR=1")
	return &probe{manager: m, setup: setup, program: program, env: env, parent: parent}, true
}

// registries returns the addresses that the manager names.
func (p *probe) registries(ctx context.Context) []*url.URL {
	err := os.MkdirAll(p.parent, 0o700)
	if err == nil {
		p.dir, err = os.MkdirTemp(p.parent, "ask-")
	}
	if err != nil {
		return nil
	}
	defer func() { _ = os.RemoveAll(p.dir) }()
	// A cache that a tool made in the user's home would take the place of the sandbox's private one.
	p.env = append(p.env, "XDG_CACHE_HOME="+p.dir, "npm_config_cache="+p.dir)
	if _, err := os.Stat(p.setup.expand("$CARGO_HOME")); err != nil {
		p.env = append(p.env, "CARGO_HOME="+p.dir)
	}
	return urlsIn(p.manager.ask(ctx, p))
}

// run returns all that the program printed, whatever its status: some name a registry only in an error.
func (p *probe) run(ctx context.Context, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := p.program.Command(ctx, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.dir, append(slices.Clone(p.env), "PWD="+p.dir), time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, _ := cmd.CombinedOutput()
	return string(output)
}

// write makes a file for the program to read. If that fails, the program names nothing.
func (p *probe) write(name, text string) {
	_ = os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600)
}

// fileHosts asks each registry for a well-known package, and returns the hosts that its file lies on
// or is redirected to. It reports whether all registries could be asked.
func (p *probe) fileHosts(ctx context.Context, registries []*url.URL) (hosts []string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	ok = true
	settings := ReadSettings(p.setup.Env, p.setup.trust())
	roots := trust.UsersRoots(p.setup.Env, settings.CAFiles, p.setup.trust().Writable)
	for _, registry := range registries {
		v := &visit{registry: hostsOf([]*url.URL{registry})[0], logins: settings.Logins, userAgent: p.manager.Programs[0] + "/efr"}
		gateway := proxy.NewGateway(proxy.Policy{Decide: v.decide, Env: p.setup.Env, ToolProxies: settings.Proxies, TLS: roots.TLS})
		v.client = &http.Client{Transport: gateway, CheckRedirect: v.dropLogin}
		if file := p.manager.sample(ctx, v, registry); file != nil {
			v.request(ctx, http.MethodHead, file)
		}
		gateway.Close()
		hosts, ok = append(hosts, v.hosts...), ok && !v.failed
	}
	return hosts, ok
}

// visit follows one registry's links, and notes each host on the way.
type visit struct {
	registry string
	logins   []proxy.Login
	// userAgent names the manager, so that the request takes that manager's proxy.
	userAgent string
	client    *http.Client
	hosts     []string
	failed    bool
}

func (v *visit) decide(_ context.Context, hostPort string) proxy.Verdict {
	// A registry on the internet has no say about this machine or its network.
	_, local := proxy.Literal(v.registry)
	if addr, isAddress := proxy.Literal(hostPort); isAddress && !proxy.IsPublic(addr) && !local {
		return proxy.Verdict{}
	}
	v.hosts = append(v.hosts, hostPort)
	return proxy.Verdict{Allowed: true, Private: true}
}

// dropLogin keeps a login from following a redirect to another host. net/http does so only for the usual header.
func (v *visit) dropLogin(next *http.Request, before []*http.Request) error {
	const maxRedirects = 10
	if len(before) == maxRedirects {
		return http.ErrUseLastResponse
	}
	if next.URL.Host != before[0].URL.Host {
		for _, login := range v.logins {
			next.Header.Del(login.Header)
		}
	}
	return nil
}

// request returns the body of a successful answer, and the address that gave it.
func (v *visit) request(ctx context.Context, method string, u *url.URL) ([]byte, *url.URL) {
	req := &http.Request{Method: method, URL: u, Header: http.Header{"User-Agent": {v.userAgent}, "Accept": {"application/json, text/html"}}}
	if login, found := proxy.LoginFor(v.logins, req); found {
		req.Header.Set(login.Header, login.Value)
	}
	resp, err := v.client.Do(req.WithContext(ctx))
	if err != nil {
		v.failed = true
		return nil, u
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPage))
	v.failed = v.failed || err != nil || resp.StatusCode >= http.StatusInternalServerError
	if resp.StatusCode != http.StatusOK {
		return nil, u
	}
	return body, resp.Request.URL
}

var anyURL = regexp.MustCompile(`https?://[^\s"'<>(),|\\]+`)

// urlsIn returns the distinct valid addresses in a text.
func urlsIn(text string) []*url.URL {
	var urls []*url.URL
	for _, match := range union(anyURL.FindAllString(text, -1), nil) {
		if u, err := url.Parse(match); err == nil && len(hostsOf([]*url.URL{u})) == 1 {
			// JoinPath would make an empty path a relative one.
			u.Path = cmp.Or(u.Path, "/")
			urls = append(urls, u)
		}
	}
	return urls
}

func hostsOf(urls []*url.URL) []string {
	var hosts []string
	for _, u := range urls {
		if hostPort, err := proxy.HostPort(u); err == nil {
			hosts = append(hosts, hostPort)
		}
	}
	return hosts
}
