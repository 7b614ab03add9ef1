package login

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// The services of a repository, as the ends of their paths; see gitprotocol-http(5).
const (
	advertise   = "info/refs"
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	lfsAPI      = "info/lfs/"
)

// gitServersAt lists the uses of git at a host.
func (l *Loan) gitServersAt(hostPort string) []rules.LoginUse {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.servers), func(use rules.LoginUse) bool {
		return use.Kind != rules.GitHTTP || !proxy.SameHost(serverOf(use), hostPort)
	})
}

// splitGitPath cuts the path of a request into a repository and one of its services.
func splitGitPath(req *http.Request) (repository, service string, isGit bool) {
	urlPath := req.URL.Path
	if !proxy.PlainPath(req) || strings.Contains(strings.ToLower(req.URL.RawPath), "%2f") {
		return "", "", false
	}
	if repository, below, isLFS := strings.Cut(urlPath, "/"+lfsAPI); isLFS {
		return repository, lfsAPI + below, repository != ""
	}
	for _, service := range []string{advertise, uploadPack, receivePack} {
		if repository, found := strings.CutSuffix(urlPath, "/"+service); found {
			return repository, service, repository != ""
		}
	}
	return "", "", false
}

// sendGit holds a request of git's against the grant, and sends it with the user's login.
func (l *Loan) sendGit(req *http.Request, servers []rules.LoginUse, repository, service string, ordinary proxy.Sender) (*http.Response, error) {
	asked, sameScheme := askedAt(servers, req.URL.Scheme, repository)
	if !sameScheme {
		return ordinary(req)
	}
	if err := readGitRequest(req, service, &asked); err != nil {
		return nil, l.refuse(asked, err.Error())
	}
	if _, covered := l.covering(asked); !covered && !asked.Write {
		// Any other repository of the host can be read as far as it is public.
		resp, err := ordinary(req)
		if err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		_ = resp.Body.Close()
	}
	granted, err := l.permit(req.Context(), asked)
	if err != nil {
		return nil, err
	}
	if service == receivePack {
		stream, err := l.checkedPush(req.Context(), req.Body, asked, cmp.Or(granted.WorkTree, l.Places.Project))
		if err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(stream)
	}
	asked.WorkTree, asked.Remote, asked.Password = granted.WorkTree, granted.Remote, granted.Password
	account := l.accountFor(asked)
	send := l.directly(account.route)
	if service == lfsAPI+lfsBatch {
		send = l.keepingActions(send, asked)
	}
	resp, err := l.sendAs(account, send, req)
	if err == nil && service == advertise {
		l.followMove(granted, resp)
	}
	return resp, err
}

// askedAt returns a read of a repository, at the server as the grant spells it. A login goes in plain text only
// to a server whose address says so.
func askedAt(servers []rules.LoginUse, scheme, repository string) (asked rules.LoginUse, found bool) {
	for _, server := range servers {
		address, err := url.Parse(server.URL)
		if err != nil || address.Scheme != scheme {
			continue
		}
		address.Path, address.RawPath = repository, ""
		asked = rules.LoginUse{
			Kind: rules.GitHTTP, Program: "git", User: server.User, Host: server.Host, Port: server.Port, Repository: repository, URL: address.String(),
		}
		found = true
		if server.Covers(asked) {
			break // two remotes of a host may name different users
		}
	}
	return asked, found
}

// readGitRequest fills in what a request would do, or says why it is none of git's.
func readGitRequest(req *http.Request, service string, asked *rules.LoginUse) error {
	switch request := req.Method + " " + service + "?" + req.URL.RawQuery; request {
	case "GET " + advertise + "?service=" + uploadPack, "GET " + advertise + "?service=" + receivePack:
		asked.Write = strings.HasSuffix(request, receivePack)
		if req.ContentLength != 0 {
			return errors.New("it is a GET with a body")
		}
		return nil
	case "POST " + uploadPack + "?":
		if body, err := proxy.ReadBody(req); err != nil || !protocol.IsFetch(body) {
			return errors.New("it is no fetch")
		}
		return nil
	case "POST " + receivePack + "?":
		asked.Write = true
		if req.Header.Get("Content-Encoding") != "" || req.Body == nil {
			return errors.New("a push that is compressed or empty cannot be held to the grant")
		}
		return nil
	}
	if endpoint, isLFS := strings.CutPrefix(service, lfsAPI); isLFS {
		return readLFSRequest(req, endpoint, asked)
	}
	return errors.New("it is no request of git's")
}

// sendAs sends a request with an account's headers, and with each of its passwords in turn once the server asks for one.
func (l *Loan) sendAs(a *account, send proxy.Sender, req *http.Request) (*http.Response, error) {
	for {
		header, attempt := a.header(req.URL)
		if own := req.Header.Get("Authorization"); header.Get("Authorization") == "" && own != "" && !proxy.HoldsStandIn(own) {
			header.Set("Authorization", own) // the line gives git a header
		}
		resp, err := sendWith(send, req, req.URL, header)
		if err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		// Git must not see the 401, or it would ask for a password inside the sandbox.
		_ = resp.Body.Close()
		if err := a.nextPassword(req.Context(), attempt); err != nil {
			return nil, l.refuse(a.use, err.Error())
		}
		if req.Body != nil && req.GetBody == nil {
			return nil, fmt.Errorf("the server asked for %s only after the push was sent; push again", a.use.Name())
		}
	}
}

// followMove lets a grant follow its repository to the address that the server redirects git to. It never follows
// to another host, since any remote could then have the user's login for that host read any repository there.
func (l *Loan) followMove(granted rules.LoginUse, resp *http.Response) {
	to, err := resp.Location()
	if err != nil || resp.StatusCode/100 != 3 || !strings.EqualFold(to.Hostname(), granted.Host) {
		return
	}
	repository, isGit := strings.CutSuffix(to.Path, "/"+advertise)
	hostPort, err := proxy.HostPort(to)
	from := gitrepo.ParseAddress(granted.URL)
	toHTTPS := from.Scheme == "http" && to.Scheme == "https"
	if !isGit || err != nil || (!toHTTPS && (to.Scheme != from.Scheme || hostPort != serverOf(granted))) {
		return
	}
	moved := granted
	moved.URL, moved.Port = to.Scheme+"://"+to.Host+repository, hostPort[strings.LastIndexByte(hostPort, ':')+1:]
	if granted.Repository != rules.AnyRepository {
		moved.Repository = repository
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.granted, func(use rules.LoginUse) bool { return use.URL == moved.URL && use.Covers(moved) }) {
		l.granted, l.servers = append(l.granted, moved), append(l.servers, moved)
	}
}
