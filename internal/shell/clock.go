package shell

import (
	"sync"
	"time"
)

// clock is a time-out that can be paused. A nil clock never runs out.
type clock struct {
	mu     sync.Mutex
	timer  *time.Timer
	left   time.Duration
	since  time.Time
	pauses int
}

func startClock(limit time.Duration, expired func()) *clock {
	if limit <= 0 {
		return nil
	}
	return &clock{timer: time.AfterFunc(limit, expired), left: limit, since: time.Now()}
}

// pause stops the clock until the returned function is called.
func (c *clock) pause() (resume func()) {
	if c == nil {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses++
	if c.pauses == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pauses--
		if c.pauses == 0 {
			c.since = time.Now()
			c.timer.Reset(c.left)
		}
	}
}
