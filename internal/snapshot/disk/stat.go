package disk

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Omission says why a snapshot holds no more of a path than that it was there. The values are stored.
type Omission uint8

// The omissions.
const (
	Covered     Omission = iota
	TooLarge             // a file above its limit
	Rebuildable          // an ignored folder that a build makes again
	Unreadable
	Excluded // efr's own directories, secrets and the kernel's file systems
	Special  // a socket or a device
	Unnamed  // a directory outside the project, of which the call names no more than itself
	Compiled // a large, ignored program or library
)

// Stat is what can be known of a path without reading it. Its zero value stands for an absent path.
type Stat struct {
	Mode uint32 // st_mode, type bits included
	Omit Omission
	// Racy marks a file that was read so soon after a change that another change could have got the
	// same times. No stat from the disk equals it, so the next look at the file reads it again.
	Racy bool
	// Size and the times are zero for a directory, whose entries speak for themselves.
	Size, Mtime, Ctime int64
	// Inode mixes the inode's number with its birth time, since file systems reuse numbers at once.
	Inode uint64
}

// Kind is the type bits of the mode.
func (s Stat) Kind() uint32 { return s.Mode & unix.S_IFMT }

// Perm is the other bits.
func (s Stat) Perm() uint32 { return s.Mode &^ unix.S_IFMT }

// Absent reports whether nothing is there.
func (s Stat) Absent() bool { return s.Mode == 0 }

// IsDir reports whether it is a directory.
func (s Stat) IsDir() bool { return s.Kind() == unix.S_IFDIR }

// IsFile reports whether it is a regular file.
func (s Stat) IsFile() bool { return s.Kind() == unix.S_IFREG }

// IsLink reports whether it is a symbolic link.
func (s Stat) IsLink() bool { return s.Kind() == unix.S_IFLNK }

// HoldsData reports whether it has contents or a target.
func (s Stat) HoldsData() bool { return s.IsFile() || s.IsLink() }

// SameFile reports whether both describe one file that was not written in between.
func (s Stat) SameFile(other Stat) bool {
	return s.Kind() == other.Kind() && s.Inode == other.Inode && s.Size == other.Size && s.Mtime == other.Mtime
}

// IsBuilt reports whether snapshots leave it out because a build makes it again.
func (s Stat) IsBuilt() bool { return s.Omit == Rebuildable || s.Omit == Compiled }

// Bare returns the stat as the kernel gave it.
func (s Stat) Bare() Stat {
	s.Omit, s.Racy = Covered, false
	return s
}

// Why completes a sentence about a path that was left out.
func (s Stat) Why() string {
	switch s.Omit {
	case TooLarge:
		return fmt.Sprintf("is too large for a snapshot (%s)", FormatSize(s.Size))
	case Rebuildable:
		return "is a build folder, which snapshots leave out"
	case Compiled:
		return fmt.Sprintf("is a compiled program (%s), which snapshots leave out", FormatSize(s.Size))
	case Unreadable:
		return "cannot be read"
	case Special:
		return "is a socket or a device"
	default:
		return "is left out of snapshots"
	}
}

// FormatSize words a number of bytes.
func FormatSize(n int64) string {
	size, units := float64(n), []string{"bytes", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}
