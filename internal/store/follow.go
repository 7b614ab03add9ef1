package store

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A follower that falls behind loses live events, a command's output first, and reads the stored ones
// from the file. So a client that stops reading costs bounded memory and holds up no turn.
const (
	maxQueuedOutput = 1 << 20
	maxQueued       = 4 << 20
)

// Feed is a conversation's events from some seq on, stored and live ones in order.
type Feed struct {
	store        *Store
	conversation string
	after        uint64
	wake         chan struct{}

	mu     sync.Mutex
	queue  []*efrv1.Event
	queued int
	behind bool // the file has events that the queue lacks
}

// Follow starts a feed of the events after a seq. The caller closes it.
func (s *Store) Follow(conversation string, after uint64) *Feed {
	f := &Feed{store: s, conversation: conversation, after: after, wake: make(chan struct{}, 1), behind: true}
	s.followers.add(f)
	return f
}

// FollowNew starts a feed of the events to come. The caller closes it.
func (s *Store) FollowNew(conversation string) (*Feed, error) {
	s.appending.Lock()
	defer s.appending.Unlock()
	last, err := s.LastSeq()
	if err != nil {
		return nil, err
	}
	f := &Feed{store: s, conversation: conversation, after: last, wake: make(chan struct{}, 1)}
	s.followers.add(f)
	return f, nil
}

// Close ends the feed.
func (f *Feed) Close() { f.store.followers.remove(f) }

// Until hands events to show until stop is closed and all events before that are shown. A nil stop
// never closes.
func (f *Feed) Until(ctx context.Context, stop <-chan struct{}, show func(*efrv1.Event) error) error {
	for {
		if err := f.Drain(show); err != nil {
			return err
		}
		select {
		case <-f.wake:
		case <-stop:
			return f.Drain(show)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Drain hands the events that there are to show, and waits for none.
func (f *Feed) Drain(show func(*efrv1.Event) error) error {
	f.mu.Lock()
	queue, behind := f.queue, f.behind
	f.queue, f.queued, f.behind = nil, 0, false
	f.mu.Unlock()

	// What the last read of the file has passed is stale, with the live events that led up to it.
	for i, event := range slices.Backward(queue) {
		if event.Seq != 0 && event.Seq <= f.after {
			queue = queue[i+1:]
			break
		}
	}
	deliver := func(event *efrv1.Event) error {
		f.after = max(f.after, event.Seq)
		return show(event)
	}
	for _, event := range queue {
		if err := deliver(event); err != nil {
			return err
		}
	}
	if !behind {
		return nil
	}
	for event, err := range f.store.After(f.conversation, f.after) {
		if err == nil {
			err = deliver(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) offer(event *efrv1.Event) {
	f.mu.Lock()
	switch {
	case f.behind, f.queued > maxQueuedOutput && event.GetCallOutput() != nil:
	case f.queued > maxQueued:
		f.behind = true
	default:
		f.queue, f.queued = append(f.queue, event), f.queued+proto.Size(event)
	}
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

type followers struct {
	mu    sync.Mutex
	feeds []*Feed
}

func (fs *followers) add(f *Feed) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.feeds = append(fs.feeds, f)
}

func (fs *followers) remove(f *Feed) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.feeds = slices.DeleteFunc(fs.feeds, func(other *Feed) bool { return other == f })
}

func (fs *followers) publish(events ...*efrv1.Event) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, event := range events {
		for _, f := range fs.feeds {
			if f.conversation == event.Conversation {
				f.offer(event)
			}
		}
	}
}
