package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// Request describes a call that is about to run.
type Request struct {
	Turn         uint64
	Conversation string
	// Label names the turn in lists: its prompt or its line.
	Label string
	// Project is the root of the turn's project, or empty.
	Project string
	// Paths are the absolute paths that the call writes, and Trees those that it deletes or writes
	// with all below them. They may lie in the project or outside it.
	Paths, Trees []string
	// Narrow says that the call can write nothing but Paths and Trees, so that it claims no other change.
	Narrow bool
	// Forgone are the trees that the user has agreed to lose.
	Forgone []string
	// Uncovered is the directory of a call that can write anywhere, and has no Project.
	Uncovered string
	// NextTurn, if set, has the call recorded in steps: each time the project falls quiet, what follows
	// belongs to a turn of that number.
	NextTurn func() uint64
	// Beyond names what the call does that no snapshot takes back, such as "upload (git push)".
	Beyond []string
	// BestEffort begins the call with whatever can be saved. It is for a call that the user approved
	// after its snapshot had failed.
	BestEffort bool
	// Progress, if set, is called about once a second while the snapshot takes long.
	Progress func(Progress)
}

// Progress is how far a snapshot has come. Total is 0 while the files are being counted.
type Progress struct{ Done, Total int }

// Recording is a running call. Whatever changes until End counts as its work.
type Recording struct {
	// Warnings are lines for the user about what the snapshot could not read.
	Warnings []string

	store  *Store
	number uint64
	claim  claim
	// nextTurn and forgone are those of the request.
	nextTurn func() uint64
	forgone  []string
	// marker is what was written when the call began.
	marker marker
	// stepping lets one step at a time be recorded, and none after the end.
	stepping sync.Mutex
	// live are the project's indexes, and named those of the paths outside it.
	live, named []*index.Index
	heartbeat   *ticker
	// lastAlive is set for a call that a crash cut short: the time when it was last known to run.
	lastAlive int64

	// mu guards the rest. No other lock is taken under it.
	mu sync.Mutex
	// turn and header change only for a call that is recorded in steps.
	turn   uint64
	header journal.Header
	// background marks a job, or a call in steps. It leaves to other calls what they claim.
	background bool
	// largeFiles are the files that snapshots leave out, by path, kept open so that a delete leaves their contents.
	largeFiles map[string]*os.File
	// linkedFiles are the files that have several names, by inode.
	linkedFiles map[uint64]*os.File
	// heartbeatErr is the first failure of a heartbeat. After a failed sync the kernel may have dropped the data.
	heartbeatErr error
	// kept counts the bytes of the deleted files that the store keeps, and deliveries the batches of changes.
	kept       int64
	deliveries int
	// started and ended are comparable with the times of files.
	started, ended int64
	changed        pathSet
	// wholes are the git directories and the stores in which the running capture has found a change of the call.
	wholes []string
	// overlapping are the calls of other conversations, and the undos, that ran at the same time.
	overlapping []*Recording
}

// Begin takes the snapshot before a call. After an error there is no call to end.
func (s *Store) Begin(ctx context.Context, req Request) (*Recording, error) {
	if s.Opts.Load().Disabled {
		return &Recording{}, nil
	}
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	if err := s.checkPresent(); err != nil {
		return nil, err
	}
	const maxLabel = 200
	label := strings.ToValidUTF8(req.Label[:min(len(req.Label), maxLabel)], "")
	c := s.newCall(req.Turn, journal.Header{Conversation: req.Conversation, Label: label, Project: realRoot(req.Project), Started: time.Unix(0, disk.CoarseNow())})
	c.claim, c.nextTurn, c.background = claimOf(req), req.NextTurn, req.NextTurn != nil
	c.forgone, c.live = req.Forgone, s.acquireProject(c.header.Project)
	if err := c.begin(ctx, req); err != nil {
		c.abandon()
		return nil, err
	}
	c.heartbeat = every(time.Second, c.newHeartbeat())
	for _, ix := range c.live {
		ix.AuditSoon(req.Turn)
	}
	return c, nil
}

func (s *Store) newCall(turn uint64, h journal.Header) *Recording {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCall++
	return &Recording{store: s, turn: turn, number: s.lastCall, header: h, started: disk.CoarseNow(), ended: math.MaxInt64}
}

func (c *Recording) begin(ctx context.Context, req Request) error {
	// Until the marker is written, no file names the objects of the paths outside the project.
	if release, err := c.store.Objects.Hold(); err == nil {
		defer release()
	}
	m := marker{Turn: c.turn, Call: c.number, Header: c.header, Claim: c.claim}
	how := index.Effort(req.BestEffort)
	take := func(ix *index.Index) error {
		if req.Progress != nil {
			defer every(time.Second, func(int) {
				done, total := ix.Progress()
				req.Progress(Progress{done, total})
			}).stop()
		}
		mark, err := ix.Follow(ctx, how, c)
		if mark != nil {
			m.Trees = append(m.Trees, *mark)
		}
		if req.BestEffort {
			return ctx.Err()
		}
		return err
	}
	for _, ix := range c.live {
		if err := take(ix); err != nil {
			return err
		}
		c.warnOfUnreadable(ix)
	}
	for _, ix := range c.acquireRepositories() {
		if err := take(ix); err != nil {
			return err
		}
	}
	named, refused := c.namedIndexes(ctx, req)
	for _, ix := range named {
		if err := take(ix); err != nil {
			return err
		}
		c.warnOfUnreadable(ix)
	}
	largeFiles, linkedFiles := c.openLargeFiles(), c.openLinkedFiles(named)
	c.mu.Lock()
	c.named, c.largeFiles, c.linkedFiles, c.marker, c.started = named, largeFiles, linkedFiles, m, disk.CoarseNow()
	c.mu.Unlock()
	c.store.enter(c)
	if err := c.writeMarker(m); err != nil && !req.BestEffort {
		return err
	}
	if beyond := slices.Concat(req.Beyond, refused); len(beyond) > 0 || req.Uncovered != "" {
		for i, what := range beyond {
			beyond[i] = strings.ToValidUTF8(what, "\uFFFD")
		}
		c.store.Journals.Add(c.turn, &c.header, journal.Entry{Beyond: beyond, Uncovered: req.Uncovered})
	}
	return ctx.Err()
}

// acquireRepositories adds an index for each repository in a build folder of the project, and returns those.
func (c *Recording) acquireRepositories() (added []*index.Index) {
	if len(c.live) == 0 {
		return nil
	}
	for _, path := range c.live[0].Repositories() {
		added = append(added, c.store.acquireInner(path))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = append(c.live, added...)
	return added
}

// warnOfUnreadable tells each conversation once of what a snapshot had to go without.
func (c *Recording) warnOfUnreadable(ix *index.Index) {
	list := slices.DeleteFunc(ix.UnreadablePaths(), func(path string) bool { return !c.store.firstWarning(c.header.Conversation, path) })
	if len(list) > 0 {
		what := list[0]
		if len(list) > 1 {
			what += " and " + journal.Count(len(list)-1, "more path")
		}
		c.Warnings = append(c.Warnings, fmt.Sprintf("the snapshot cannot read %s, which efr undo cannot bring back", what))
	}
}

func (s *Store) firstWarning(conversation, path string) bool {
	const maxConversations = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warned[conversation] == nil {
		if len(s.warned) >= maxConversations {
			clear(s.warned)
		}
		s.warned[conversation] = map[string]bool{}
	}
	first := !s.warned[conversation][path]
	s.warned[conversation][path] = true
	return first
}

// End records what the call changed. Its error is for the user to see; the call is over in any case.
func (c *Recording) End() error {
	s := c.store
	if s == nil {
		return nil
	}
	c.heartbeat.stop()
	c.stepping.Lock()
	defer c.stepping.Unlock()
	defer c.closeFiles()
	var failure error
	for _, ix := range c.sources() {
		failure = cmp.Or(failure, ix.Retire(s.Life, c, c.endedCopy))
	}
	if err := s.Life.Err(); err != nil {
		return fmt.Errorf("efrd is stopping; it will record the call's changes when it starts again: %w", err)
	}
	changed := c.leave()
	recordErr := s.Journals.Flush()
	if changed {
		recordErr = cmp.Or(s.Objects.Sync(), s.Journals.Commit(c.turn))
	}
	// A marker that stays has the next daemon record what this one could not write.
	if recordErr == nil {
		c.dropMarker()
	}
	s.release(c.live...)
	s.collectSoon()
	if err := cmp.Or(failure, recordErr, c.heartbeatErr); err != nil {
		return fmt.Errorf("the snapshot after the call is incomplete: %w", err)
	}
	return nil
}

// WentBeyond adds to [Request.Beyond] while the call runs.
func (c *Recording) WentBeyond(what string) {
	if c == nil || c.store == nil {
		return
	}
	c.mu.Lock()
	turn, h := c.turn, c.header
	c.mu.Unlock()
	c.store.Journals.Add(turn, &h, journal.Entry{Beyond: []string{strings.ToValidUTF8(what, "\uFFFD")}})
}

// Kept returns a line that says how much disk the call's deletes have not freed, or "" if that is little.
func (c *Recording) Kept() string {
	const worthTelling = 64 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept < worthTelling {
		return ""
	}
	return fmt.Sprintf("efr keeps a copy of the %s that this deleted, for efr undo; the user frees that disk with efr gc --yes", disk.FormatSize(c.kept))
}

func (c *Recording) sources() []*index.Index { return slices.Concat(c.live, c.named) }

// endedCopy keeps a call's times, for the changes that are found after its end.
func (c *Recording) endedCopy() index.Follower {
	return &Recording{
		store: c.store, turn: c.turn, number: c.number, header: c.header, started: c.started, ended: time.Now().UnixNano(),
		claim: c.claim, background: c.isJob(),
	}
}

// abandon takes back a Begin that failed.
func (c *Recording) abandon() {
	// The call gets no more changes, so its place in the lists can wait for a long capture to end.
	c.mu.Lock()
	c.started, c.ended = 0, 0
	c.mu.Unlock()
	for _, ix := range c.live {
		c.store.Spawn(func(ctx context.Context) { ix.Unfollow(ctx, c) })
	}
	c.leave()
	c.closeFiles()
	c.dropMarker()
	c.store.release(c.live...)
	c.store.collectSoon()
}

// Changed reports whether the call has changed a file that its snapshot covers. Without snapshots it may have.
func (c *Recording) Changed() bool {
	if c == nil || c.store == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.changed.isEmpty()
}

// Cancel takes the place of End for a call that never ran. What has changed meanwhile is not its work.
func (c *Recording) Cancel() {
	if c == nil || c.store == nil {
		return
	}
	c.heartbeat.stop()
	c.abandon()
}
