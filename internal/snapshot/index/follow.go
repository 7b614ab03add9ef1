package index

import (
	"context"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A Follower is a call that is told of what captures find.
type Follower interface {
	Deliver(from *Index, found Findings)
}

// Findings are a part of what a capture found.
type Findings struct {
	// Moves happened at one time, before all changes that are delivered after them.
	Moves []objects.Move
	// Unreported had no event, and may be old.
	Changes, Unreported []objects.Change
	// Origins says, by path, where the new files and folders of Changes came from.
	Origins map[string]Origin
	// Forerunners leads from the inode of a new file to that of the renamed one which it has replaced.
	Forerunners map[uint64]uint64
	// Links are files that did not change, and are other names of files that did.
	Links []objects.Change
	// Companions are files that did not change, and belong together with files that did, as a database does with its log.
	Companions []objects.Change
	// Opened are the wholes in which the capture has found changes so far. They come again as Closed at its end.
	Opened, Closed []objects.TreeChange
	// Built are the build folders in which something changed.
	Built []string
}

// MarkedTree is a snapshot that a call began with.
type MarkedTree struct {
	Path                  string
	Live, GitDir, Shallow bool
	// Serial is the frame of a live index's log. Records are the whole snapshot of any other.
	Serial  uint64
	Records []record
}

// NewLiveIndex returns the index of a tree that is watched, and kept between calls.
func (s *Shared) NewLiveIndex(path string, gitDir bool) *Index {
	ix := s.NewIndex(path)
	ix.live, ix.GitDir = true, gitDir
	return ix
}

// Snapshot takes its turn to capture, and calls then, if set, before the next capture can start.
func (ix *Index) Snapshot(ctx context.Context, how Effort, then func(error)) error {
	unlock, err := ix.lockSaving(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	err = ix.capture(ctx, how)
	if then != nil {
		then(err)
	}
	return err
}

// Follow captures the tree, and tells a follower of each change from then on. The mark is nil if the capture
// did not come to every path: each file would then look like the follower's work.
func (ix *Index) Follow(ctx context.Context, how Effort, f Follower) (mark *MarkedTree, err error) {
	err = ix.Snapshot(ctx, how, func(error) {
		if !ix.complete {
			return
		}
		ix.followers = append(ix.followers, f)
		mark = &MarkedTree{Path: ix.Path, Live: ix.live, GitDir: ix.GitDir, Shallow: ix.Shallow, Serial: ix.log.serial}
		if !ix.live {
			for records := range ix.SavedRecords {
				mark.Records = append(mark.Records, records...)
			}
		}
	})
	return mark, err
}

// FollowAgain puts a follower back where a crash left it, and reports whether it could. Against a log that has
// lost frames, files that were always there would look like its work. told are the moves that it knows of.
func (ix *Index) FollowAgain(mark MarkedTree, f Follower, told [][]objects.Move) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if !mark.Live {
		ix.Shallow = mark.Shallow
		ix.restore(mark.Records)
	} else if ix.load() != nil || ix.log.serial < mark.Serial {
		return false
	}
	for _, moves := range told {
		ix.logFrame(Frame{Moves: ix.restoreMoves(moves)})
	}
	ix.followers = append(ix.followers, f)
	return true
}

// Retire captures the tree for a follower once more. Changes that are found late then go to what ended returns.
func (ix *Index) Retire(ctx context.Context, f Follower, ended func() Follower) error {
	const keep = 32
	return ix.Snapshot(ctx, HashWhenFull, func(error) {
		if i := slices.Index(ix.followers, f); i >= 0 {
			ix.followers = slices.Delete(ix.followers, i, i+1)
			ix.Retired = append(ix.Retired[max(0, len(ix.Retired)+1-keep):], ended())
		}
	})
}

// Unfollow forgets a follower, once the running capture has ended.
func (ix *Index) Unfollow(ctx context.Context, f Follower) {
	if unlock, err := ix.lockSaving(ctx); err == nil {
		ix.followers = slices.DeleteFunc(ix.followers, func(other Follower) bool { return other == f })
		unlock()
	}
}
