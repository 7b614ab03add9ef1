package snapshot

import (
	"fmt"

	"golang.org/x/sys/unix"
)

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

// why completes a sentence about a path that was left out.
func (s stat) why() string {
	switch s.omit {
	case tooLarge:
		return fmt.Sprintf("is too large for a snapshot (%s)", formatSize(s.size))
	case rebuildable:
		return "is a build folder, which snapshots leave out"
	case unreadable:
		return "cannot be read"
	case special:
		return "is a socket or a device"
	default:
		return "is left out of snapshots"
	}
}

func formatSize(n int64) string {
	size, units := float64(n), []string{"bytes", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}
