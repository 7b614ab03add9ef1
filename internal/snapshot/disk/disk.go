// Package disk looks at and changes a user's files for snapshots, and follows no link.
package disk

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// Everything here goes from a directory's descriptor to one name in it and follows no link, so that
// neither a snapshot nor an undo can be led out of the tree by what a call has planted.

var euid = uint32(os.Geteuid())

// Gone reports whether err says that nothing of the expected type is at a path.
func Gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENAMETOOLONG)
}

// CloseFD closes a descriptor that was not written to, so that its error tells nothing.
func CloseFD(fd int) { _ = unix.Close(fd) }

// Split divides an absolute path into a directory and a name in it.
func Split(path string) (dir, name string) {
	if path == "/" {
		return "/", "."
	}
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 1)], path[i+1:]
}

// Join is the path of a name in a directory.
func Join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}

// InParent calls f with the directory that holds path, and path's name in it.
func InParent(path string, f func(dir int, name string) error) error {
	parent, name := Split(path)
	dir, err := safepath.PinDir(parent)
	if err != nil {
		return err
	}
	defer CloseFD(dir)
	return f(dir, name)
}

// StatAt describes a name in dir, or dir itself if name is empty, and says if it has other hard links.
func StatAt(dir int, name string) (st Stat, linked bool, err error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
	var x unix.Statx_t
	if err := safepath.Retry(func() error { return unix.Statx(dir, name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x) }); err != nil {
		return Stat{}, false, err
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	st = Stat{Mode: uint32(x.Mode), Inode: x.Ino}
	if x.Mask&unix.STATX_BTIME != 0 {
		const spread = 0x9e3779b97f4a7c15
		st.Inode ^= uint64(nanos(x.Btime)) * spread
	}
	switch st.Kind() {
	case unix.S_IFREG, unix.S_IFLNK:
		st.Size, st.Mtime, st.Ctime = int64(x.Size), nanos(x.Mtime), nanos(x.Ctime)
	case unix.S_IFDIR, unix.S_IFIFO:
	default:
		st.Omit = Special
	}
	if name != "" && !mayRead(dir, name, st, x.Uid) {
		st.Omit = Unreadable
	}
	return st, st.IsFile() && x.Nlink > 1, nil
}

func mayRead(dir int, name string, st Stat, owner uint32) bool {
	need := uint32(unix.R_OK)
	if st.IsDir() {
		need |= unix.X_OK
	} else if !st.IsFile() {
		return true
	}
	return (owner == euid && st.Mode>>6&need == need) || unix.Faccessat(dir, name, need, 0) == nil
}

// StatPath describes an absolute path. One that lies behind a link is absent.
func StatPath(path string) (st Stat, err error) {
	err = InParent(path, func(dir int, name string) error {
		st, _, err = StatAt(dir, name)
		return err
	})
	if Gone(err) {
		return Stat{}, nil
	}
	return st, err
}

// ListDir returns the names in a directory that is open for reading.
func ListDir(dir int) ([]string, error) {
	var names []string
	var buf [8192]byte
	for {
		var n int
		err := safepath.Retry(func() (err error) {
			n, err = unix.ReadDirent(dir, buf[:])
			return err
		})
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// InDir calls f with the directory at path and the names in it.
func InDir(path string, f func(dir int, names []string)) error {
	return InParent(path, func(parent int, name string) error {
		dir, err := safepath.OpenAt(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer CloseFD(dir)
		names, err := ListDir(dir)
		if err == nil {
			f(dir, names)
		}
		return err
	})
}

// ReadAt fills buf from an offset of the file, or as much of it as the file has.
func ReadAt(fd int, buf []byte, offset int64) ([]byte, error) {
	for have := 0; have < len(buf); {
		var n int
		err := safepath.Retry(func() (err error) {
			n, err = unix.Pread(fd, buf[have:], offset+int64(have))
			return err
		})
		if err != nil || n == 0 {
			return buf[:have], err
		}
		have += n
	}
	return buf, nil
}

// RealName resolves the links in an absolute path whose last part is meant itself, even if it is a link.
func RealName(path string) string {
	return new(safepath.Disk).Resolve(filepath.Clean(path), false).Path
}

// SyncPath makes a file's contents, or a directory's names, survive a power cut.
func SyncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// CoarseNow is the clock that the kernel stamps files with: no later change gets an earlier time.
func CoarseNow() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // fails only for an unknown clock
	return now.Nano()
}

// Relative returns path without dir, which it lies in. It is empty for dir itself.
func Relative(dir, path string) string { return strings.TrimPrefix(path[len(dir):], "/") }

// HasAncestor reports whether f accepts one of the directories above path, the nearest first.
func HasAncestor(path string, f func(dir string) bool) bool {
	for path != "/" {
		path, _ = Split(path)
		if f(path) {
			return true
		}
	}
	return false
}

// DirCache keeps the directory last used open, for paths that come in order.
type DirCache struct {
	path string
	fd   int
}

// Open returns a directory's descriptor, which lasts until the next call.
func (c *DirCache) Open(path string) (int, error) {
	if path != c.path {
		c.Close()
		fd, err := safepath.PinDir(path)
		if err != nil {
			return -1, err
		}
		c.path, c.fd = path, fd
	}
	return c.fd, nil
}

// Close closes the directory that is open.
func (c *DirCache) Close() {
	if c.path != "" {
		CloseFD(c.fd)
		c.path = ""
	}
}

// Birth returns when a file was made. Where the file system keeps no such time, that of its contents stands
// in. What cannot be looked at is younger than everything.
func (c *DirCache) Birth(path string) int64 {
	parent, name := Split(path)
	dir, err := c.Open(parent)
	var x unix.Statx_t
	if err != nil || unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MTIME, &x) != nil {
		return math.MaxInt64
	}
	if x.Mask&unix.STATX_BTIME == 0 {
		x.Btime = x.Mtime
	}
	return x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
}

// Birth is [DirCache.Birth] for a single path.
func Birth(path string) int64 {
	var dirs DirCache
	defer dirs.Close()
	return dirs.Birth(path)
}

// ReadRegular returns a regular file's contents, or nil. Unlike [safepath.Read] it allocates once, since git's
// index may be large.
func ReadRegular(path string, limit int64) []byte {
	file, err := safepath.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > limit {
		return nil
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil
	}
	return data
}

// NumberedFiles lists, in order, the files of dir whose names are numbers.
func NumberedFiles(dir string) ([]uint64, error) {
	entries, err := os.ReadDir(dir)
	var numbers []uint64
	for _, e := range entries {
		if n, err := strconv.ParseUint(e.Name(), 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
