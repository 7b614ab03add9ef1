package snapshot

import (
	"encoding/binary"
	"errors"
)

// id is the BLAKE3 hash that names an object.
type id [32]byte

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
