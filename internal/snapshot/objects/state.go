package objects

import (
	"encoding/binary"
	"errors"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// ID is the BLAKE3 hash that names an object.
type ID [32]byte

// State is a path at one moment.
type State struct {
	disk.Stat
	// ID names the contents of a file or the target of a link.
	ID ID
	// Gist is set for git's index: a hash of what is staged. A mere `git status` rewrites that file,
	// which must count neither as a turn's change nor as the user's.
	Gist uint64
}

// Stored reports whether the state refers to an object.
func (s State) Stored() bool { return s.HoldsData() && s.Omit == disk.Covered }

// SameContent reports whether two states differ in nothing but their modes.
func (s State) SameContent(other State) bool {
	switch {
	case s.Kind() != other.Kind():
		return false
	case !s.HoldsData():
		return true
	case !s.Stored() || !other.Stored():
		return s.SameFile(other.Stat)
	}
	return s.ID == other.ID || (s.Gist != 0 && s.Gist == other.Gist)
}

// Same reports whether undo would tell two states apart by nothing.
func (s State) Same(other State) bool { return s.Mode == other.Mode && s.SameContent(other) }

const stateSize = 4 + 1 + 1 + 5*8 + len(ID{})

// MarshalBinary writes the stored form: empty for an absent path, else of a fixed size.
func (s State) MarshalBinary() ([]byte, error) {
	if s.Absent() {
		return []byte{}, nil
	}
	return s.appendTo(make([]byte, 0, stateSize)), nil
}

func (s State) appendTo(b []byte) []byte {
	var racy byte
	if s.Racy {
		racy = 1
	}
	b = binary.LittleEndian.AppendUint32(b, s.Mode)
	b = append(b, byte(s.Omit), racy)
	for _, n := range [...]uint64{uint64(s.Size), uint64(s.Mtime), uint64(s.Ctime), s.Inode, s.Gist} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return append(b, s.ID[:]...)
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (s *State) UnmarshalBinary(b []byte) error {
	*s = State{}
	if len(b) == 0 {
		return nil
	}
	if len(b) != stateSize {
		return errors.New("a path's state has the wrong size")
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(b[6+8*i:]) }
	s.Mode, s.Omit, s.Racy = binary.LittleEndian.Uint32(b), disk.Omission(b[4]), b[5] != 0
	s.Size, s.Mtime, s.Ctime = int64(number(0)), int64(number(1)), int64(number(2))
	s.Inode, s.Gist = number(3), number(4)
	s.ID = ID(b[stateSize-len(s.ID):])
	return nil
}

// Change is what happened to one absolute path.
type Change struct {
	Path          string
	Before, After State
}

// Visible reports whether the path is known to differ.
func (c Change) Visible() bool { return !c.Before.Same(c.After) }

// Matters reports whether undo needs to know of the change. A path that can no longer be read may
// have changed unseen.
func (c Change) Matters() bool {
	if c.Before.Omit == disk.Excluded || c.After.Omit == disk.Excluded {
		return false
	}
	if (c.Before.Omit == disk.Special && c.After.Absent()) || (c.Before.Absent() && c.After.Omit == disk.Special) {
		return false
	}
	return c.Visible() || (c.Before.Omit == disk.Covered && c.After.Omit == disk.Unreadable)
}
