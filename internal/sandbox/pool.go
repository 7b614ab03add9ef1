package sandbox

import (
	"sync"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// maxIdle is how many helpers of one kind wait for a call. With two, one makes ready for its next
// call while the other runs.
const maxIdle = 2

// helper is an efr-sandbox that runs one call at a time.
type helper struct {
	conn  *wire.Conn
	child *child // nil for one that the keeper started
	// pool is where it goes after a call, if it still is of that pool's generation.
	pool       *pool
	generation int
}

// pool holds idle helpers. An idle one has made no mask yet, so none of its masks can be stale.
type pool struct {
	mu         sync.Mutex
	idle       []*helper
	generation int
	closed     bool
}

// take returns the helper that has been idle longest, or a new one.
func (p *pool) take(start func() (*helper, error)) (*helper, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		h := p.idle[0]
		p.idle = p.idle[1:]
		if h.conn.Quiet() {
			return h, nil
		}
		_ = h.conn.Close() // it has failed or was killed
	}
	h, err := start()
	if err == nil {
		h.pool, h.generation = p, p.generation
	}
	return h, err
}

// fill starts a helper if none is idle.
func (p *pool) fill(start func() (*helper, error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 || p.closed {
		return
	}
	if h, err := start(); err == nil { // else the next call tries, and reports
		h.pool, h.generation = p, p.generation
		p.idle = append(p.idle, h)
	}
}

// put takes a helper back, or ends it.
func (p *pool) put(h *helper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || h.generation != p.generation || len(p.idle) == maxIdle {
		_ = h.conn.Close()
		return
	}
	p.idle = append(p.idle, h)
}

// retire ends the idle helpers, and the busy ones after their calls.
func (p *pool) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.idle {
		_ = h.conn.Close()
	}
	p.idle = nil
	p.generation++
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.retire()
}
