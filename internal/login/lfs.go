package login

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// An LFS server answers with addresses and the headers that open them, which may hold the user's own
// password. So efrd keeps those, and gives the call an address of its own for each.

const (
	// transferHost exists only at the proxy.
	transferHost = "lfs.efr.invalid:80"
	lfsBatch     = "objects/batch"
	maxLFSAnswer = 32 << 20
)

// An action is an address that an LFS server hands out; see its batch API.
type action struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

// actionMethods says by which method each kind of action is taken.
var actionMethods = map[string]string{"download": http.MethodGet, "upload": http.MethodPut, "verify": http.MethodPost}

// A transfer is an action that efrd keeps.
type transfer struct {
	to     *url.URL
	header http.Header
	// method is empty if the address is the server's API, and not one object.
	method string
	use    rules.LoginUse
}

// keep returns the action that stands for a server's in the call. Its headers go on top of some others.
func (l *Loan) keep(given action, method string, use rules.LoginUse, under func(to *url.URL) http.Header) (action, error) {
	to, err := url.Parse(given.Href)
	if err != nil {
		return action{}, errors.New("the LFS server gave an address that cannot be read")
	}
	header := under(to)
	for name, value := range given.Header {
		header.Set(name, value)
	}
	name := rand.Text()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transfers[name] = transfer{to: to, header: header, method: method, use: use}
	return action{Href: "http://" + transferHost + "/" + name, Header: map[string]string{"Authorization": "lent"}}, nil
}

// readLFSRequest fills in what a request to Git LFS's API would do, or says why it is none.
func readLFSRequest(req *http.Request, endpoint string, asked *rules.LoginUse) error {
	body, err := proxy.ReadBody(req)
	if err != nil {
		return err
	}
	isUnlock, _ := path.Match("locks/*/unlock", endpoint) // the pattern is well formed
	switch {
	case req.Method == http.MethodGet && endpoint == "locks" && len(body) == 0 && !proxy.HidesItsMethod(req):
	case req.Method != http.MethodPost, req.URL.RawQuery != "":
		return errors.New("it is no request of Git LFS's")
	case endpoint == lfsBatch:
		operation, err := protocol.LFSOperation(body)
		asked.Write = operation != "download"
		return err
	case endpoint == "locks/verify":
		asked.Write = true
	case endpoint == "locks", isUnlock:
		asked.Write, asked.Program = true, rules.GitLock
	default:
		return errors.New("it is no request of Git LFS's")
	}
	return nil
}

// relayLFSLogin runs git-lfs-authenticate, and keeps the token that it prints.
func (l *Loan) relayLFSLogin(cmd *spawn.Cmd, r stubRequest, asked rules.LoginUse) error {
	cmd.Stdout = nil
	out, err := cmd.Output()
	if err != nil {
		return err
	}
	var given action
	if err := json.Unmarshal(out, &given); err != nil {
		return errors.New("the server's answer to git-lfs-authenticate is not JSON")
	}
	shown, err := l.keep(given, "", asked, func(*url.URL) http.Header { return http.Header{} })
	if err != nil {
		return err
	}
	return json.NewEncoder(r.out).Encode(shown)
}

type batchAnswer struct {
	Transfer string `json:"transfer,omitempty"`
	Objects  []struct {
		OID           string            `json:"oid"`
		Size          int64             `json:"size"`
		Authenticated bool              `json:"authenticated"`
		Actions       map[string]action `json:"actions,omitempty"`
		Error         json.RawMessage   `json:"error,omitempty"`
	} `json:"objects"`
}

// keepingActions returns a sender for the batch API, whose answers hold efrd's addresses in place of the server's.
func (l *Loan) keepingActions(send proxy.Sender, use rules.LoginUse) proxy.Sender {
	return func(req *http.Request) (*http.Response, error) {
		req.Header.Del("Accept-Encoding")
		resp, err := send(req)
		if err != nil || resp.StatusCode/100 != 2 {
			return resp, err
		}
		defer resp.Body.Close()
		var batch batchAnswer
		if err := json.NewDecoder(io.LimitReader(resp.Body, maxLFSAnswer)).Decode(&batch); err != nil {
			return nil, fmt.Errorf("the LFS server answered %s, and no JSON", resp.Status)
		}
		for i, object := range batch.Objects {
			batch.Objects[i].Authenticated = true
			for kind, given := range object.Actions {
				if method := actionMethods[kind]; method == "" || (method != http.MethodGet && !use.Write) {
					delete(object.Actions, kind)
				} else if object.Actions[kind], err = l.keep(given, method, use, loginOf(req)); err != nil {
					return nil, err
				}
			}
		}
		text, err := json.Marshal(batch)
		return withBody(resp, text), err
	}
}

// loginOf returns the headers of a request's login for an address on the same server, where Git LFS would send them too.
func loginOf(req *http.Request) func(to *url.URL) http.Header {
	return func(to *url.URL) http.Header {
		from, _ := proxy.HostPort(req.URL) // it has been sent there
		if hostPort, err := proxy.HostPort(to); err != nil || hostPort != from || to.Scheme != req.URL.Scheme {
			return http.Header{}
		}
		header := maps.Clone(req.Header)
		for _, name := range keptHeaders {
			header.Del(name)
		}
		return header
	}
}

func withBody(resp *http.Response, body []byte) *http.Response {
	copied := *resp
	copied.Body, copied.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	copied.Header.Del("Content-Length")
	return &copied
}

func (l *Loan) sendTransfer(req *http.Request) (*http.Response, error) {
	name, endpoint, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	l.mu.Lock()
	t, known := l.transfers[name]
	l.mu.Unlock()
	if !known || !proxy.PlainPath(req) {
		return nil, errors.New("efr knows no such transfer")
	}
	at := t.use
	if at.Kind != rules.GitHTTP { // the address has come over SSH
		at.URL = t.to.String()
	}
	send := l.directly(l.accountFor(at).route)
	if t.method != "" {
		if req.Method != t.method || endpoint != "" {
			return nil, l.refuse(t.use, "the server gave that address for another request")
		}
		return l.sendObject(send, req, t)
	}
	asked := t.use
	if err := readLFSRequest(req, endpoint, &asked); err != nil {
		return nil, l.refuse(asked, err.Error())
	}
	if _, err := l.permit(req.Context(), asked); err != nil {
		return nil, err
	}
	if endpoint == lfsBatch {
		send = l.keepingActions(send, asked)
	}
	to := t.to.JoinPath(endpoint)
	to.RawQuery = req.URL.RawQuery
	return sendWith(send, req, to, t.header)
}

// sendObject moves one object. Where the server redirects a download, efrd keeps that address too.
func (l *Loan) sendObject(send proxy.Sender, req *http.Request, t transfer) (*http.Response, error) {
	resp, err := sendWith(send, req, t.to, t.header)
	if err != nil || resp.StatusCode/100 != 3 {
		return resp, err
	}
	if next, err := t.to.Parse(resp.Header.Get("Location")); err == nil {
		shown, _ := l.keep(action{Href: next.String()}, t.method, t.use, loginOf(&http.Request{URL: t.to, Header: t.header})) // it has been parsed
		resp.Header.Set("Location", shown.Href)
	}
	return resp, nil
}
