package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
)

// A Lender adds something of the user's to a call's requests.
type Lender interface {
	// Lends reports whether it wants to see the requests to a canonical "host:port".
	Lends(hostPort string) bool
	// Send sends such a request by itself, or hands it to the sender that all other requests take.
	Send(req *http.Request, hostPort string, ordinary Sender) (*http.Response, error)
}

// A Refusal is an error that a [Lender] has worded for the call, and names in the call's result by itself.
type Refusal struct{ Text string }

func (r *Refusal) Error() string { return r.Text }

func (c *Session) lends(hostPort string) bool {
	return c.options.Lender != nil && c.options.Lender.Lends(hostPort)
}

// RoundTrip sends a request that the proxy can read.
func (c *Session) RoundTrip(req *http.Request) (*http.Response, error) {
	hostPort, err := HostPort(req.URL)
	if err != nil {
		return nil, err
	}
	send := func(req *http.Request) (*http.Response, error) { return c.sendOrdinary(req, hostPort) }
	if c.lends(hostPort) {
		return c.options.Lender.Send(req, hostPort, send)
	}
	return send(req)
}

// sendOrdinary holds a request to what its host is open for, and adds a registry's login to a read.
func (c *Session) sendOrdinary(req *http.Request, hostPort string) (*http.Response, error) {
	verdict := c.gateway.policy.Decide(req.Context(), hostPort)
	if !verdict.Allowed {
		return nil, &RefusedError{hostPort, verdict.Reason}
	}
	send := Sender(c.gateway.RoundTrip)
	if slices.ContainsFunc(c.options.Unverified, func(pattern string) bool { return rules.MatchHost(pattern, hostPort) }) {
		send = c.unverified.RoundTrip
	}
	logins := c.loginsAt(c.ctx, hostPort)
	if !verdict.ReadOnly && len(logins) == 0 {
		return send(req)
	}
	// A made-up token would turn a read that anybody may make into a failed login.
	if HoldsStandIn(req.Header.Get("Authorization")) {
		req.Header.Del("Authorization")
	}
	isRead := IsRead(req)
	if !isRead && verdict.ReadOnly {
		write := rules.HTTPWrite{Method: req.Method, HostPort: hostPort, Path: req.URL.EscapedPath()}
		if err := c.decideUpload(write); err != nil {
			return nil, &RefusedError{hostPort, fmt.Sprintf("the host is open for reads only, and %s is an upload: %v", write, err)}
		}
	}
	if login, found := LoginFor(logins, req); found && isRead && req.Header.Get(login.Header) == "" {
		req.Header.Set(login.Header, login.Value)
		resp, err := ConcealingLogin(send, SecretsIn(login.Value))(req)
		if err == nil {
			resp.Header.Del("Set-Cookie") // a session could write
			c.noteStatus(resp, hostPort+" does not accept the login in the user's own settings; the user may have to log in again")
		}
		return resp, err
	}
	anonymous := req.Header.Get("Authorization") == ""
	resp, err := send(req)
	if err == nil && anonymous && !c.lends(hostPort) {
		c.noteStatus(resp, hostPort+" asked for a login, and efr added none: it adds one to reads of a registry that the user's own settings "+
			"have a token for, and to a git or gh command that the line shows. For a private git dependency, put `git ls-remote ADDRESS &&` before the command. "+
			"For a token in a variable, call again with needs.secrets and needs.hosts")
	}
	return resp, err
}

func (c *Session) decideUpload(write rules.HTTPWrite) error {
	if c.options.Upload == nil {
		return errors.New("nobody can be asked")
	}
	return c.options.Upload(c.ctx, write)
}

// noteStatus explains an answer of 401, which most clients show bare.
func (c *Session) noteStatus(resp *http.Response, text string) {
	if resp.StatusCode == http.StatusUnauthorized {
		c.addProblem(text)
	}
}
