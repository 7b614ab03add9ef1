package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// Git reaches a server over HTTP through efrd as its proxy, in plain text: an https address is given to
// it as an http one. So efrd sees each request and adds the password, and opens no TLS.

// loopbackAlias stands for a server on this machine, which git would try to reach with no proxy.
const loopbackAlias = "localhost.efr.invalid"

// asShown is the host and port by which the call's git knows a use's server.
func asShown(use rules.LoginUse) string {
	host := use.Host
	if rules.Loopback(host) {
		host = loopbackAlias
	}
	if use.Port == "443" {
		return host
	}
	return net.JoinHostPort(host, use.Port)
}

func origin(use rules.LoginUse) *url.URL {
	parsed, _ := url.Parse(use.URL) // cmdline has parsed it
	return &url.URL{Scheme: parsed.Scheme, Host: parsed.Host, User: parsed.User}
}

// servers lists a use for each HTTP server that the call's git is to reach through the loan.
func (l *Loan) servers() (uses []rules.LoginUse) {
	for _, use := range l.Grant.Logins {
		if use.Kind == rules.GitHTTP {
			uses = append(uses, use)
		}
	}
	if l.Lend != nil { // which server a wrapped agent will want is not known
		uses = append(uses, rules.LoginUse{Kind: rules.GitHTTP, URL: "https://github.com/", Host: "github.com", Port: "443", Repository: rules.AnyRepository})
	}
	return uses
}

func (l *Loan) httpSettings() (settings gitrepo.Config) {
	for _, use := range l.servers() {
		shown, actual := "http://"+asShown(use)+"/", origin(use).String()+"/"
		if use.Write { // a push to another repository of the host is then refused by name
			settings = append(settings, gitrepo.Setting{Key: "url." + shown + ".pushInsteadOf", Value: actual})
		}
		if use.Repository != rules.AnyRepository { // other repositories of the host stay public reads
			name := strings.TrimSuffix(strings.TrimPrefix(use.Repository, "/"), ".git")
			shown, actual = shown+name, actual+name
		}
		server := "http.http://" + asShown(use) + "/"
		settings = append(settings, gitrepo.Config{
			{Key: "url." + shown + ".insteadOf", Value: actual},
			{Key: server + ".proxy", Value: "http://efr:" + l.secret + "@" + l.web},
			{Key: server + ".proxyAuthMethod", Value: "basic"},
			{Key: "credential.http://" + l.web + ".helper"}, // or git asks the user's helpers to keep the loan's secret
		}...)
	}
	return settings
}

var gitPath = regexp.MustCompile(`^(/.+?)/(info/refs|git-upload-pack|git-receive-pack|info/lfs/.+)$`)

func (l *Loan) gitHTTP(w http.ResponseWriter, r *http.Request) error {
	if name, isTransfer := strings.CutPrefix(r.URL.Path, transferPath); isTransfer && r.URL.Host == "" {
		return l.transfer(w, r, name)
	}
	servers := l.servers()
	at := slices.IndexFunc(servers, func(use rules.LoginUse) bool {
		return strings.TrimSuffix(asShown(use), ":80") == strings.TrimSuffix(r.URL.Host, ":80")
	})
	parts := gitPath.FindStringSubmatch(r.URL.Path)
	if at < 0 || r.Header.Get("Proxy-Authorization") != basic("efr", l.secret) {
		return errors.New("efr lends this call no login for that server")
	}
	server, to := servers[at], origin(servers[at])
	asked := rules.LoginUse{Kind: rules.GitHTTP, Program: "git", User: server.User, Host: server.Host, Port: server.Port, Repository: r.URL.Path}
	if parts == nil {
		return l.refuse(asked, "it is no request of git's")
	}
	asked.Repository, asked.URL = parts[1], to.JoinPath(parts[1]).String()
	to.User, to.Path = nil, r.URL.Path
	body, err := l.readGitRequest(r, parts[2], &asked, to)
	if err != nil {
		return err
	}
	config, _ := gitrepo.In(l.Places).Effective("/") // then the system's certificates must do
	via := l.transport(cmp.Or(l.Places.Getenv("GIT_SSL_CAINFO"), config.Get("http.sslcainfo")))
	response, err := l.withPassword(r, asked, func(header http.Header) (*http.Response, error) { return forward(via, r, to, body(), header) })
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if parts[2] == "info/lfs/objects/batch" {
		return l.answerBatch(w, response, asked, via)
	}
	answer(w, response, response.Body)
	return nil
}

// readGitRequest holds a request against the grant. It returns its body, which can be had again unless it is a pack.
func (l *Loan) readGitRequest(r *http.Request, service string, asked *rules.LoginUse, to *url.URL) (func() io.Reader, error) {
	if service == "git-receive-pack" {
		asked.Write = true
		granted, err := l.permit(r.Context(), *asked)
		if err != nil {
			return nil, err
		}
		if r.Header.Get("Content-Encoding") != "" {
			return nil, l.refuse(*asked, "a compressed push cannot be held to the grant")
		}
		stream, err := l.checkedPush(r.Context(), r.Body, *asked, cmp.Or(granted.WorkTree, l.Places.Project))
		return func() io.Reader { return stream }, err
	}
	const maxRequest = 32 << 20
	data, err := io.ReadAll(io.LimitReader(r.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	switch wanted := r.URL.Query().Get("service"); service {
	case "info/refs":
		asked.Write, to.RawQuery = wanted != "git-upload-pack" || r.Method != http.MethodGet, "service="+url.QueryEscape(wanted)
	case "git-upload-pack":
		asked.Write = r.Method != http.MethodPost
	default:
		asked.Write, to.RawQuery = lfsWrites(r.Method, service, data), r.URL.RawQuery
	}
	_, err = l.permit(r.Context(), *asked)
	return func() io.Reader { return bytes.NewReader(data) }, err
}

// withPassword sends a request, with the user's password once the server has asked for it.
func (l *Loan) withPassword(r *http.Request, use rules.LoginUse, send func(http.Header) (*http.Response, error)) (*http.Response, error) {
	l.mu.Lock()
	_, needed := l.passwords[use.Name()]
	l.mu.Unlock()
	if !needed {
		response, err := send(nil)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		_ = response.Body.Close()
	}
	authorization, err := l.once(use.Name(), func() (string, error) { return l.credential(r.Context(), use) })
	if err != nil {
		return nil, err
	}
	response, err := send(http.Header{"Authorization": {authorization}})
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the server does not accept %s", use.Name())
	}
	return response, err
}

// credential asks the user's own helpers, away from every repository.
func (l *Loan) credential(ctx context.Context, use rules.LoginUse) (string, error) {
	cmd, err := l.command(ctx, "git", "credential", "fill")
	if err != nil {
		return "", err
	}
	cmd.Stdin = strings.NewReader("url=" + use.URL + "\n\n")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git has no password for %s", use.URL)
	}
	fields := strings.Split(string(out), "\n")
	name, _ := rules.LookupEnv(fields, "username")
	password, _ := rules.LookupEnv(fields, "password")
	return basic(name, password), nil
}

func basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}
