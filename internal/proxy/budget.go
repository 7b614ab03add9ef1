package proxy

import (
	"fmt"
	"math"
	"net"
	"slices"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/rules"
)

// budget is how much may still be sent to one host.
type budget struct {
	host string
	max  int64
	left atomic.Int64
}

func newBudget(hostPort string, limit int64) *budget {
	b := &budget{host: hostPort, max: limit}
	b.left.Store(limit)
	return b
}

func (g *Gateway) limit(hostPort string) int64 {
	if slices.ContainsFunc(g.policy.Uncapped, func(pattern string) bool { return rules.MatchHost(pattern, hostPort) }) {
		return math.MaxInt64
	}
	return g.policy.MaxUpload
}

func (g *Gateway) budgetOf(hostPort string) *budget {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.budgets[hostPort] == nil {
		g.budgets[hostPort] = newBudget(hostPort, g.limit(hostPort))
	}
	return g.budgets[hostPort]
}

func (b *budget) exceeded() error {
	return &RefusedError{b.host, fmt.Sprintf("the upload is larger than network.max_upload (%d bytes)", b.max)}
}

// meteredConn fails a write that would overdraw its budget.
type meteredConn struct {
	net.Conn
	budget *budget
}

func (c meteredConn) Write(p []byte) (int, error) {
	if c.budget.left.Add(-int64(len(p))) < 0 {
		return 0, c.budget.exceeded()
	}
	return c.Conn.Write(p)
}
