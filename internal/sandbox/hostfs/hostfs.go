// Package hostfs reads and changes the host's files for the sandbox, in places that a call can write too.
package hostfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// Exists reports whether anything is at a path, a broken link too.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether a directory is at a path, and not a link to one.
func IsDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// IsOwn reports whether what is at a path belongs to the user, who can then change its mode.
func IsOwn(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && int(stat.Uid) == os.Getuid()
}

// ShutAnyway reports whether a path is another user's and closed to this one, as /etc/shadow is. To
// leave it out saves a mount, and a Landlock rule for each of its hundreds of siblings.
func ShutAnyway(path string) bool {
	return !IsOwn(path) && errors.Is(unix.Access(path, unix.R_OK), unix.EACCES) && errors.Is(unix.Access(path, unix.X_OK), unix.EACCES)
}

// UserCanWrite reports whether the user, with no sandbox, could make, change or replace what is at a path.
func UserCanWrite(path string) bool {
	dir := filepath.Dir(path)
	for !Exists(dir) {
		dir = filepath.Dir(dir)
	}
	return unix.Access(path, unix.W_OK) == nil || unix.Access(dir, unix.W_OK) == nil
}

// OpenDir opens a directory that can be both listed and searched, and follows no link to it.
func OpenDir(path string) (*os.File, error) {
	if err := unix.Access(path, unix.R_OK|unix.X_OK); err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
}

// ShowsNoNames reports whether a directory is empty, or is another user's and closed to this one.
func ShowsNoNames(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return ShutAnyway(dir)
	}
	defer file.Close()
	_, err = file.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// InParent acts on a name in its directory, reached through no link. The daemon acts with the user's
// rights in places where a running call can swap a directory for one.
func InParent(path string, act func(parent *os.Root, name string) error) error {
	dir := filepath.Dir(path)
	fd, err := safepath.PinDir(dir)
	if err != nil {
		return &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	parent, err := os.OpenRoot(safepath.OfFD(fd))
	if err != nil {
		return err
	}
	defer parent.Close()
	return act(parent, filepath.Base(path))
}

// RemoveAll also removes read-only directories, such as those of Go's module cache. What it cannot
// remove, stays.
func RemoveAll(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// FreeSpace is how many bytes the user may still write on a directory's disk, or 0 if that is not known.
func FreeSpace(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bavail) * stat.Bsize
}

// EntriesOf lists the paths of one type in a directory that is not itself a link. What cannot be listed has none.
func EntriesOf(dir string, kind fs.FileMode) (paths []string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == kind {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// ReadDir lists a directory even if a call has taken the permission away to hide what is in it.
func ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && Unlock(dir) == nil {
		return os.ReadDir(dir)
	}
	return entries, err
}

// Unlock gives the user back their rights on a directory.
func Unlock(dir string) error {
	return InParent(dir, func(parent *os.Root, name string) error {
		info, err := parent.Lstat(name)
		if err != nil || !info.IsDir() {
			return errors.Join(err, fs.ErrInvalid)
		}
		return parent.Chmod(name, info.Mode().Perm()|0o700)
	})
}

// Mask returns a file's mask, or a directory's if that is what is there, and whether anything is.
func Mask(m wire.Mount) (wire.Mount, bool) {
	info, err := os.Lstat(m.Target)
	if err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return m, false
	}
	if info.IsDir() {
		m.Kind = wire.HideDir
	}
	return m, true
}

// Size is what a tree takes on the disk.
func Size(dir string) int64 { return WrittenSince(dir, time.Time{}) }

// WrittenSince is what those files of a tree take on the disk that have changed since a time.
func WrittenSince(dir string, since time.Time) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && changedSince(&stat, since) {
			size += stat.Blocks * 512
		}
		return nil
	})
	return size
}

// ChangedSince reports whether a file, or the list of a directory, has changed since a time.
func ChangedSince(path string, since time.Time) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && changedSince(&stat, since)
}

// MadeSince reports whether a file was made since a time. Where the disk does not record that, any change counts.
func MadeSince(path string, since time.Time) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ChangedSince(path, since)
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Add(tick).After(since)
}

// tick is how far the clock that stamps files may lag.
const tick = 4 * time.Millisecond

func changedSince(stat *syscall.Stat_t, since time.Time) bool {
	return time.Unix(stat.Ctim.Unix()).Add(tick).After(since)
}
