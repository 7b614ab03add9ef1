package tools

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/blake3"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

const (
	// maxEditable is the largest file that is read whole, to change or to compare it.
	maxEditable = 16 << 20
	// readPatience ends a read of the few files under /proc and /sys that look regular and block.
	readPatience = 10 * time.Second
)

// fileState is a file at one moment. The zero value is a file that does not exist.
type fileState struct {
	exists bool
	stamp  pinned.Stamp
	// whole says that content is all of the file; a larger one is not read.
	whole   bool
	content string
}

func loadFile(onHost string) (fileState, error) {
	file, stamp, err := pinned.Open(onHost)
	if errors.Is(err, fs.ErrNotExist) {
		return fileState{}, nil
	}
	if err != nil {
		return fileState{}, err
	}
	defer file.Close()
	state := fileState{exists: true, stamp: stamp}
	if stamp.Size > maxEditable {
		return state, nil
	}
	_ = file.SetReadDeadline(time.Now().Add(readPatience)) // only files that can block take one
	data, err := io.ReadAll(io.LimitReader(file, maxEditable+1))
	state.whole = len(data) <= maxEditable
	if state.whole {
		state.content = string(data)
	}
	return state, err
}

// fileVersion is what is kept of a fileState.
type fileVersion struct {
	stamp pinned.Stamp
	whole bool
	sum   [32]byte
}

func (f fileState) version() fileVersion {
	return fileVersion{f.stamp, f.whole, blake3.Sum256([]byte(f.content))}
}

// same compares contents where it can, so that a touch or a save with no change is no change.
func (v fileVersion) same(other fileVersion) bool {
	if v.whole && other.whole {
		return v.sum == other.sum
	}
	return v.stamp == other.stamp
}

// Seen remembers the files that a conversation's model has read or written, so that the file tools do
// not overwrite a change that it knows nothing of. The zero value is ready for use, and a nil one
// remembers nothing.
type Seen struct {
	mu sync.Mutex
	// files is keyed by the path on the host.
	files map[string]seenFile
}

type seenFile struct {
	path string // as calls see it
	fileVersion
	noted time.Time
}

func (s *Seen) note(path cmdline.Path, state fileState) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = make(map[string]seenFile)
	}
	s.files[path.OnHost] = seenFile{path.Path, state.version(), time.Now()}
	if !state.exists {
		delete(s.files, path.OnHost)
	}
}

// ForgetSince is for a rewind, after which the model no longer knows what it read or wrote from a moment on.
func (s *Seen) ForgetSince(moment time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.files, func(_ string, file seenFile) bool { return file.noted.After(moment) })
}

// stale reports whether a file is no longer as the model knows it. One that it never saw is not.
func (s *Seen) stale(path cmdline.Path, now fileState) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.files[path.OnHost]
	return ok && !known.same(now.version())
}

// Watch is called before a call runs, and what it returns after. A file that the call could write and
// that changed meanwhile was changed by the agent itself, as by a formatter, and stays writable.
func (s *Seen) Watch(effects []rules.Effect) (done func()) {
	watched := s.current(effects)
	return func() {
		for onHost, before := range watched {
			if pinned.Glance(onHost) == before.stamp {
				continue
			}
			if now, err := loadFile(onHost); err == nil {
				s.note(cmdline.Path{Found: safepath.Found{Path: before.path}, OnHost: onHost}, now)
			}
		}
	}
}

// current returns the files that effects may write and that are still as the model knows them.
func (s *Seen) current(effects []rules.Effect) map[string]seenFile {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	files := make(map[string]seenFile)
	for onHost, known := range s.files {
		if !slices.ContainsFunc(effects, func(e rules.Effect) bool { return mayChange(e, known.path) }) {
			continue
		}
		if pinned.Glance(onHost) == known.stamp {
			files[onHost] = known
		} else if now, err := loadFile(onHost); err == nil && known.same(now.version()) {
			files[onHost] = known
		}
	}
	return files
}

func mayChange(e rules.Effect, path string) bool {
	switch {
	case e.Source == rules.FromFileTool:
		return false // they note what they write
	case e.Writes():
		return e.Path == "" || rules.Within(path, e.Path)
	case e.Kind == rules.Execute && e.Command != nil:
		return !e.Command.ReadOnly && !e.Command.FullyRead && !e.Command.Wrapper
	case e.Kind == rules.UseTool:
		return !e.Traits.ReadOnly
	}
	return e.Kind == rules.Unknown || e.Kind == rules.Unread || e.Kind == rules.Unparsed
}
