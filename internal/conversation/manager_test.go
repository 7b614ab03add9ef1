package conversation

import (
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

func TestIdleConversationsLeaveTheMemory(t *testing.T) {
	m := NewManager(Options{Gate: &gate.Gate{}})
	done := m.use(m.conversation("in use"))
	for range 2 * maxLive {
		m.conversation(store.NewID())
	}
	if len(m.live) > maxLive || m.live["in use"] == nil {
		t.Errorf("%d are in memory, and the one in use is %v", len(m.live), m.live["in use"])
	}
	done()
	m.evict(time.Now().Add(2 * maxIdle))
	if len(m.live) > 0 {
		t.Errorf("%d are in memory long after their last use", len(m.live))
	}
}
