package login

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
)

// forgeAt returns the name of the forge whose API a host serves, if the call may be lent its login.
func (l *Loan) forgeAt(hostPort string) (name string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, use := range l.servers {
		server := serverOf(use)
		if use.Kind == rules.Forge && (proxy.SameHost(server, hostPort) || hostPort == "api."+server || hostPort == "uploads."+server) {
			return use.Host, true
		}
	}
	return "", false
}

// isFromGh reports whether a request is to a forge's API, and has come with the stand-in for a token.
func isFromGh(req *http.Request, forge string) bool {
	onOwnHost := strings.HasPrefix(req.URL.Host, "api.") || strings.HasPrefix(req.URL.Host, "uploads.")
	isAPI := onOwnHost || (forge != gitrepo.GitHub && strings.HasPrefix(req.URL.Path, "/api/"))
	return isAPI && req.URL.Scheme == "https" && proxy.HoldsStandIn(req.Header.Get("Authorization"))
}

// sendForge holds a request of gh's against the grant, and sends it with the user's token.
func (l *Loan) sendForge(req *http.Request, forge string) (*http.Response, error) {
	read := rules.LoginUse{Kind: rules.Forge, Program: "gh", Host: forge}
	uses, query, err := l.readForgeRequest(req, read)
	if err != nil {
		return nil, l.refuse(read, err.Error())
	}
	for _, asked := range uses {
		if _, err := l.permit(req.Context(), asked); err != nil {
			return nil, err
		}
	}
	token, err := l.once(read.Name(), func() (string, error) { return l.forgeToken(l.ctx, forge) })
	if err != nil {
		return nil, l.refuse(read, err.Error())
	}
	resp, err := sendWith(l.forgeSender(), req, req.URL, http.Header{"Authorization": {"token " + token}})
	if err != nil {
		return nil, err
	}
	l.noteDownload(resp)
	mayWrite := l.Lend != nil || slices.ContainsFunc(l.Grant.Logins, func(use rules.LoginUse) bool { return use.Kind == rules.Forge && use.Write })
	if !mayWrite {
		return resp, nil
	}
	return l.subjects.learn(uses[0], query, resp)
}

func (l *Loan) forgeSender() proxy.Sender {
	if l.forge.Socket == "" {
		return l.directly(route{})
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", l.forge.Socket)
	}}
	return func(req *http.Request) (*http.Response, error) {
		req.URL.Scheme = "http" // as the user's own gh speaks to that socket
		return transport.RoundTrip(req)
	}
}

func (l *Loan) forgeToken(ctx context.Context, host string) (string, error) {
	cmd, err := l.command(ctx, "gh", "auth", "token", "--hostname", host)
	if err != nil {
		return "", err
	}
	token, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("gh is not logged in to %s; the user can run gh auth login", host)
	}
	return strings.TrimSpace(string(token)), nil
}

// noteDownload remembers the address to which a forge has sent gh on, as it does for a log or an asset.
func (l *Loan) noteDownload(resp *http.Response) {
	const maxDownloads = 1024
	next, err := resp.Location()
	if err != nil || resp.StatusCode/100 != 3 {
		return
	}
	hostPort, err := proxy.HostPort(next)
	if err != nil {
		return
	}
	if _, isForge := l.forgeAt(hostPort); isForge {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.downloads) < maxDownloads {
		l.downloads[hostPort+next.RequestURI()] = hostPort
	}
}

// isDownload reports whether a request reads the very address to which a forge has pointed. It takes no token.
func (l *Loan) isDownload(req *http.Request) bool {
	hostPort, _ := proxy.HostPort(req.URL) // the proxy has read it
	l.mu.Lock()
	defer l.mu.Unlock()
	return req.Method == http.MethodGet && req.ContentLength == 0 && l.downloads[hostPort+req.URL.RequestURI()] != ""
}
