package snapshot

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// id is the BLAKE3 hash that names an object.
type id [32]byte

// omission says why a snapshot holds no more of a path than that it was there. The values are stored.
type omission uint8

const (
	covered     omission = iota
	tooLarge             // a file above its limit
	rebuildable          // an ignored folder that a build makes again
	unreadable
	excluded // efr's own directories, secrets and the kernel's file systems
	special  // a socket or a device
	unnamed  // a directory outside the project, of which the call names no more than itself
)

// stat is what can be known of a path without reading it. Its zero value stands for an absent path.
type stat struct {
	mode uint32 // st_mode, type bits included
	omit omission
	// racy marks a file that was read so soon after a change that another change could have got the
	// same times. No stat from the disk equals it, so the next look at the file reads it again.
	racy bool
	// size and the times are zero for a directory, whose entries speak for themselves.
	size, mtime, ctime int64
	// inode mixes the inode's number with its birth time, since file systems reuse numbers at once.
	inode uint64
}

func (s stat) kind() uint32    { return s.mode & unix.S_IFMT }
func (s stat) perm() uint32    { return s.mode &^ unix.S_IFMT }
func (s stat) absent() bool    { return s.mode == 0 }
func (s stat) isDir() bool     { return s.kind() == unix.S_IFDIR }
func (s stat) isFile() bool    { return s.kind() == unix.S_IFREG }
func (s stat) isLink() bool    { return s.kind() == unix.S_IFLNK }
func (s stat) holdsData() bool { return s.isFile() || s.isLink() }

// sameFile reports whether both describe one file that was not written in between.
func (s stat) sameFile(other stat) bool {
	return s.kind() == other.kind() && s.inode == other.inode && s.size == other.size && s.mtime == other.mtime
}

// bare returns the stat as the kernel gave it.
func (s stat) bare() stat {
	s.omit, s.racy = covered, false
	return s
}

// state is a path at one moment.
type state struct {
	stat
	// id names the contents of a file or the target of a link.
	id id
	// gist is set for git's index: a hash of what is staged. A mere `git status` rewrites that file,
	// which must count neither as a turn's change nor as the user's.
	gist uint64
}

// stored reports whether the state refers to an object.
func (s state) stored() bool { return s.holdsData() && s.omit == covered }

func (s state) sameContent(other state) bool {
	switch {
	case s.kind() != other.kind():
		return false
	case !s.holdsData():
		return true
	case !s.stored() || !other.stored():
		return s.sameFile(other.stat)
	}
	return s.id == other.id || s.gist != 0 && s.gist == other.gist
}

func (s state) same(other state) bool { return s.mode == other.mode && s.sameContent(other) }

const stateSize = 4 + 1 + 1 + 5*8 + len(id{})

// MarshalBinary writes the stored form: empty for an absent path, else of a fixed size.
func (s state) MarshalBinary() ([]byte, error) {
	if s.absent() {
		return []byte{}, nil
	}
	var racy byte
	if s.racy {
		racy = 1
	}
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, stateSize), s.mode)
	b = append(b, byte(s.omit), racy)
	for _, n := range [...]uint64{uint64(s.size), uint64(s.mtime), uint64(s.ctime), s.inode, s.gist} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return append(b, s.id[:]...), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (s *state) UnmarshalBinary(b []byte) error {
	*s = state{}
	if len(b) == 0 {
		return nil
	}
	if len(b) != stateSize {
		return errors.New("a path's state has the wrong size")
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(b[6+8*i:]) }
	s.mode, s.omit, s.racy = binary.LittleEndian.Uint32(b), omission(b[4]), b[5] != 0
	s.size, s.mtime, s.ctime = int64(number(0)), int64(number(1)), int64(number(2))
	s.inode, s.gist = number(3), number(4)
	s.id = id(b[stateSize-len(s.id):])
	return nil
}

// change is what happened to one absolute path.
type change struct {
	Path          string
	Before, After state
}

// visible reports whether the path is known to differ.
func (c change) visible() bool { return !c.Before.same(c.After) }

// matters reports whether undo needs to know of the change. A path that can no longer be read may
// have changed unseen.
func (c change) matters() bool {
	if c.Before.omit == excluded || c.After.omit == excluded {
		return false
	}
	if c.Before.omit == special && c.After.absent() || c.Before.absent() && c.After.omit == special {
		return false
	}
	return c.visible() || c.Before.omit == covered && c.After.omit == unreadable
}
