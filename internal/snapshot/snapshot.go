// Package snapshot records what calls change, and takes it back.
package snapshot

import (
	"context"
	"errors"
	"time"
)

// Options are the store's limits. A zero limit stands for its default.
type Options struct {
	// Disabled makes Begin record nothing. Notable and Tracked still work.
	Disabled bool
	// Larger files are left out: those that git ignores, and those that it does not track.
	MaxIgnoredFile, MaxUntrackedFile int64
	// Turns go when they are older than MaxAge, or when newer ones hold MaxSize bytes.
	MaxAge  time.Duration
	MaxSize int64
	// MinFree is the free disk that the store leaves alone.
	MinFree int64
	// Exclude lists real, absolute paths that are never read or entered: efr's directories and secrets.
	Exclude []string
	// Home is where the user's own git ignore rules are found.
	Home string
}

// Store holds the snapshots of all projects.
type Store struct{}

var errUnfinished = errors.New("snapshots are not built yet")

// Open opens or creates the store in dir.
func Open(dir string, opts Options) (*Store, error) { return &Store{}, nil }

// SetOptions takes effect with the next snapshot. It is cheap when nothing changed.
func (s *Store) SetOptions(opts Options) {}

// Close stops all background work.
func (s *Store) Close() error { return nil }

// Warm starts the first snapshot of a project in the background.
func (s *Store) Warm(root string) {}

// Found is a path of a project.
type Found struct {
	// Rel is relative to the project's root, with slashes.
	Rel string
	// Dir and Link say what the path itself is.
	Dir, Link bool
	// Tracked says that git's index lists the path, or something below it.
	Tracked bool
}

// Notable returns the project's paths that match, sorted, as they are on disk now. It remembers the
// matches under key, so it takes time only for what changed; equal keys must mean equal functions.
// It looks into git directories, but neither into ignored build folders nor into excluded paths.
func (s *Store) Notable(ctx context.Context, root, key string, match func(rel string) bool) ([]Found, error) {
	return nil, errUnfinished
}

// Tracked reports whether git tracks the file at the absolute path, which lies in the project.
func (s *Store) Tracked(ctx context.Context, root, path string) (bool, error) {
	return false, errUnfinished
}

// Revertible returns nil if undo could bring back the absolute path, and all below it, after a call
// that names it has deleted or overwritten it. Otherwise its error says why not. A path that does not
// exist and a folder that a build makes again count as revertible. root is the turn's project, or empty.
func (s *Store) Revertible(ctx context.Context, root, path string) error { return errUnfinished }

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
	// Beyond names what the call does that no snapshot takes back, such as "upload (git push)".
	Beyond []string
	// BestEffort begins the call with whatever can be saved. It is for a call that the user approved
	// after its snapshot had failed.
	BestEffort bool
	// Progress, if set, is called about once a second while the snapshot takes long.
	Progress func(Progress)
}

// Progress is how far a snapshot has come.
type Progress struct{ Done, Total int }

// Call is a running call. Whatever changes until End counts as its work.
type Call struct {
	// Warnings are lines for the user about what the snapshot could not read.
	Warnings []string
}

// Begin takes the snapshot before a call. After an error there is no call to end.
func (s *Store) Begin(ctx context.Context, req Request) (*Call, error) { return nil, errUnfinished }

// End records what the call changed. Its error is for the user to see; the call is over in any case.
func (c *Call) End() error { return errUnfinished }

// Summary is what a turn changed.
type Summary struct {
	// Files are the absolute paths that changed, less git's own files.
	Files []string
	// Git says that the state of a repository changed.
	Git bool
}

// String is the line that closes a turn. It is empty if nothing changed.
func (s Summary) String() string { return "" }

// Changed sums up a turn.
func (s *Store) Changed(turn uint64) (Summary, error) { return Summary{}, errUnfinished }
