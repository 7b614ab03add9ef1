package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
)

// maxProblems keeps a program that tries host after host from filling the call's result.
const maxProblems = 10

// Call is one tool call's use of the proxy.
type Call struct {
	server  *Server
	gateway *Gateway
	owns    func(net.Conn) bool
	port    int
	// forwards maps a port of the sandbox to the "host:port" that it stands for.
	forwards map[int]string

	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	problems []string
}

func newCall(server *Server, options Options, port int) *Call {
	call := &Call{server: server, owns: options.Owns, port: port, forwards: forwardsOf(options.Forward)}
	call.ctx, call.cancel = context.WithCancel(context.Background())
	policy := options.Policy
	policy.Decide = func(_ context.Context, hostPort string) Verdict {
		// A question belongs to the call: it stays when the connection that raised it gives up.
		verdict := options.Decide(call.ctx, hostPort)
		// What is forwarded anyway may also be reached through the proxy.
		verdict.Private = verdict.Private || call.isForwarded(hostPort)
		return verdict
	}
	call.gateway = NewGateway(policy)
	return call
}

// Env returns the NAME=value pairs that lead tools to the proxy. They go after the call's own
// environment, whose JAVA_TOOL_OPTIONS they extend.
func (c *Call) Env(own []string) []string {
	return variables(c.port, getenv(own, "JAVA_TOOL_OPTIONS"))
}

// End cuts the call's connections and forwards. It returns one sentence for each host that was
// refused or could not be reached, for the call's result: most clients show only a status code.
func (c *Call) End() []string {
	c.server.remove(c)
	c.cancel()
	c.gateway.Close()
	return c.Problems()
}

// Problems returns what [Call.End] would return now.
func (c *Call) Problems() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.problems)
}

// note records why a connection failed, and returns the sentence.
func (c *Call) note(hostPort string, err error) string {
	text := fmt.Sprintf("efr could not reach %s: %v", hostPort, err)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		text = refused.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, context.Canceled) && len(c.problems) < maxProblems && !slices.Contains(c.problems, text) {
		c.problems = append(c.problems, text)
	}
	return text
}
