package snapshot

import (
	"sync"
	"time"
)

// ticker calls a function at intervals, and costs no goroutine before the first.
type ticker struct {
	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// every calls f with 1, 2 and so on until stop has returned.
func every(interval time.Duration, f func(tick int)) *ticker {
	t, tick := &ticker{}, 0
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(interval, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.stopped {
			tick++
			f(tick)
			t.timer.Reset(interval)
		}
	})
	return t
}

func (t *ticker) stop() {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stopped = true
		t.timer.Stop()
	}
}
