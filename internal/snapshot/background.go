package snapshot

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

// Detach records what a call has changed so far, and lets it go on as a job until [Recording.End]. Its turn can
// be undone meanwhile.
func (c *Recording) Detach() error {
	if c.store == nil {
		return nil
	}
	err := c.step(false)
	c.doubtOverlaps()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.background = true
	return err
}

// step records the changes of a running call. With last, a call in steps then starts another turn.
func (c *Recording) step(last bool) (failure error) {
	s := c.store
	c.stepping.Lock()
	defer c.stepping.Unlock()
	c.mu.Lock()
	sources, over := c.sources(), c.ended != math.MaxInt64
	c.mu.Unlock()
	if over {
		return nil
	}
	for _, ix := range sources {
		failure = cmp.Or(failure, ix.Snapshot(s.Life, index.HashWhenFull, nil))
	}
	c.mu.Lock()
	turn, changed := c.turn, !c.changed.isEmpty()
	moveOn := changed && last && c.nextTurn != nil
	if moveOn {
		c.turn, c.started, c.changed = c.nextTurn(), disk.CoarseNow(), pathSet{}
		c.header.Started = time.Unix(0, c.started)
		c.marker.Turn, c.marker.Header = c.turn, c.header
	}
	m := c.marker
	c.mu.Unlock()
	if changed {
		failure = cmp.Or(failure, s.Objects.Sync(), s.Journals.Commit(turn))
	}
	if moveOn {
		failure = cmp.Or(failure, c.writeMarker(m))
	}
	return failure
}

// stepper returns what a call in steps does each second: it ends a step after two with no change.
func (c *Recording) stepper() func() error {
	const quietSeconds = 2
	seen, quiet := 0, 0
	return func() error {
		err := c.step(quiet >= quietSeconds)
		c.mu.Lock()
		defer c.mu.Unlock()
		quiet++
		if c.deliveries != seen {
			seen, quiet = c.deliveries, 0
		}
		return err
	}
}

// stepBackground brings the journals of all calls in the background up to the present.
func (s *Store) stepBackground() {
	s.mu.Lock()
	running := slices.Collect(maps.Keys(s.running))
	s.mu.Unlock()
	for _, c := range running {
		if c.inBackground() {
			_ = c.step(true) // a full disk must not stand in the way of an undo, and the call's end reports it
		}
	}
}
