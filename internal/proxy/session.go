package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/efr-dev/efr/internal/proxy/trust"
)

// maxProblems keeps a program that tries host after host from filling the call's result.
const maxProblems = 10

// Session is one tool call's use of the proxy.
type Session struct {
	server  *Server
	options Options
	// unverified is for the hosts whose certificates the user's own tools do not check.
	gateway, unverified *Gateway
	port                int
	// forwards maps a port of the sandbox to the "host:port" that it stands for.
	forwards map[int]string

	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	problems []string
	// trusted holds the hosts whose certificate a client was shown, and whether any request came after it.
	trusted map[string]bool
}

func newCall(server *Server, options Options, port int) *Session {
	call := &Session{server: server, options: options, port: port, forwards: forwardsOf(options.Forward), trusted: map[string]bool{}}
	call.ctx, call.cancel = context.WithCancel(context.Background())
	policy := options.Policy
	policy.Decide = func(_ context.Context, hostPort string) Verdict {
		// A question belongs to the call: it stays when the connection that raised it gives up.
		verdict := options.Decide(call.ctx, hostPort)
		// What is forwarded anyway may also be reached through the proxy.
		verdict.Private = verdict.Private || call.isForwarded(hostPort)
		return verdict
	}
	if options.Trust != nil {
		policy.TLS = options.Trust.TLS
	}
	call.gateway = NewGateway(policy)
	policy.TLS = func() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }
	call.unverified = NewGateway(policy)
	return call
}

// Env returns the NAME=value pairs that lead tools to the proxy. They go after the call's own
// environment, whose JAVA_TOOL_OPTIONS they extend.
func (c *Session) Env(own []string) []string {
	env := variables(c.port, getenv(own, "JAVA_TOOL_OPTIONS"))
	if c.options.Trust != nil {
		env = append(env, trust.Variables(slices.Concat(own, env))...)
	}
	return env
}

// End cuts the call's connections and forwards. It returns one sentence for each host that was
// refused or could not be reached, for the call's result: most clients show only a status code.
func (c *Session) End() []string {
	c.server.remove(c)
	c.cancel()
	c.gateway.Close()
	c.unverified.Close()
	c.mu.Lock()
	trusted := maps.Clone(c.trusted)
	c.mu.Unlock()
	for _, hostPort := range slices.Sorted(maps.Keys(trusted)) {
		if !trusted[hostPort] {
			c.addProblem(c.certificateHint(hostPort))
		}
	}
	return c.Problems()
}

// Problems returns what [Session.End] would return now.
func (c *Session) Problems() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.problems)
}

// note records why a connection or a request failed, and returns the sentence.
func (c *Session) note(hostPort string, err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Text
	}
	text := fmt.Sprintf("efr could not reach %s: %v", hostPort, err)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		text = refused.Error()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		text += "; efr checks the server by the roots of the user's terminal, to which SSL_CERT_FILE or NODE_EXTRA_CA_CERTS can add"
	}
	if !errors.Is(err, context.Canceled) {
		c.addProblem(text)
	}
	return text
}

func (c *Session) addProblem(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.problems) < maxProblems && !slices.Contains(c.problems, text) {
		c.problems = append(c.problems, text)
	}
}
