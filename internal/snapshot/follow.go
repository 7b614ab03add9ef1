package snapshot

import (
	"context"
	"slices"
)

// A follower is a call that is told of the changes that captures find. Surprises had no event, and may be old.
type follower interface {
	Deliver(from *index, changes, surprises []change)
}

// markedTree is a snapshot that a call began with.
type markedTree struct {
	Path                  string
	Live, GitDir, Shallow bool
	// Serial is the frame of a live index's log. Records are the whole snapshot of any other.
	Serial  uint64
	Records []record
}

// newLiveIndex returns the index of a tree that is watched, and kept between calls.
func (s *shared) newLiveIndex(path string, gitDir bool) *index {
	ix := s.newIndex(path)
	ix.live, ix.gitDir = true, gitDir
	return ix
}

// snapshot takes its turn to capture, and calls then, if set, before the next capture can start.
func (ix *index) snapshot(ctx context.Context, how effort, then func(error)) error {
	unlock, err := ix.lockSaving(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err = ix.capture(ctx, how); then != nil {
		then(err)
	}
	return err
}

// follow captures the tree, and tells a follower of each change from then on. The mark is nil if the capture
// did not come to every path: each file would then look like the follower's work.
func (ix *index) follow(ctx context.Context, how effort, f follower) (mark *markedTree, err error) {
	err = ix.snapshot(ctx, how, func(error) {
		if !ix.complete {
			return
		}
		ix.followers = append(ix.followers, f)
		mark = &markedTree{Path: ix.path, Live: ix.live, GitDir: ix.gitDir, Shallow: ix.shallow, Serial: ix.log.serial}
		if !ix.live {
			for records := range ix.savedRecords {
				mark.Records = append(mark.Records, records...)
			}
		}
	})
	return mark, err
}

// followAgain puts a follower back where a crash left it, and reports whether it could. Against a log that has
// lost frames, files that were always there would look like its work.
func (ix *index) followAgain(mark markedTree, f follower) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if !mark.Live {
		ix.shallow = mark.Shallow
		ix.restore(mark.Records)
	} else if ix.load() != nil || ix.log.serial < mark.Serial {
		return false
	}
	ix.followers = append(ix.followers, f)
	return true
}

// retire captures the tree for a follower once more. Changes that are found late then go to its stand-in.
func (ix *index) retire(ctx context.Context, f follower, standIn func() follower) error {
	const keep = 32
	return ix.snapshot(ctx, hashWhenFull, func(error) {
		if i := slices.Index(ix.followers, f); i >= 0 {
			ix.followers = slices.Delete(ix.followers, i, i+1)
			ix.retired = append(ix.retired[max(0, len(ix.retired)+1-keep):], standIn())
		}
	})
}

// unfollow forgets a follower, once the running capture has ended.
func (ix *index) unfollow(ctx context.Context, f follower) {
	if unlock, err := ix.lockSaving(ctx); err == nil {
		ix.followers = slices.DeleteFunc(ix.followers, func(other follower) bool { return other == f })
		unlock()
	}
}
