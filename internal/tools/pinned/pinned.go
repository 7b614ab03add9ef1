// Package pinned reads and changes files at paths that have already been resolved and judged.
//
//	file, err := pinned.Open("/home/me/app/main.go")
//	err = pinned.Commit([]pinned.Change{{Path: path, Content: text}})
//
// It follows no link. A link on the way was put there after the
// path was judged, and fails the call with [ErrSwapped]. It never opens a device, a FIFO or a socket.
package pinned

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// ErrSwapped is the error for a path with a link in it.
var ErrSwapped = errors.New("the path leads through a link that efr has not judged")

// explained says what a link on the way means.
func explained(err error) error {
	if errors.Is(err, safepath.ErrLink) {
		return ErrSwapped
	}
	return err
}

// entry is a name in a directory that is held open, so that no later change of the path can move it.
type entry struct {
	dir  int
	name string
}

// A folderMaker makes missing directories, and lists them.
type folderMaker struct {
	umask *fs.FileMode
	made  []string
}

func (m *folderMaker) make(path string) error {
	at, err := locate(path, m)
	if err != nil {
		return err
	}
	defer at.close()
	if err := unix.Mkdirat(at.dir, at.name, 0o777&^closed(m.umask)); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot make the directory %s: %w", at.name, err)
	}
	m.made = append(m.made, path)
	if dir, err := safepath.OpenAt(at.dir, at.name, unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
		_ = followUmask(dir, 0o777, m.umask) // it is then only stricter
		unix.Close(dir)
	}
	return nil
}

func closed(umask *fs.FileMode) uint32 {
	if umask == nil {
		return 0
	}
	return uint32(umask.Perm())
}

// followUmask gives back to something new the rights that efrd's own umask has taken from it.
func followUmask(fd int, widest uint32, umask *fs.FileMode) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || umask == nil {
		return err
	}
	return unix.Fchmod(fd, stat.Mode&unix.S_ISGID|widest&^closed(umask))
}

// locate opens the directory of an absolute, clean path. If maker is not nil, it makes what is missing.
func locate(path string, maker *folderMaker) (entry, error) {
	if !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return entry{}, fmt.Errorf("%q is not a resolved path", path)
	}
	parent := filepath.Dir(path)
	dir, err := safepath.PinDir(parent)
	if maker != nil && errors.Is(err, fs.ErrNotExist) {
		if err = maker.make(parent); err == nil {
			dir, err = safepath.PinDir(parent)
		}
	}
	return entry{dir, filepath.Base(path)}, explained(err)
}

func (e entry) close() { unix.Close(e.dir) }

func (e entry) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(e.dir, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func (e entry) open(access int) (*os.File, unix.Stat_t, error) {
	file, err := safepath.OpenRegularAt(e.dir, e.name, access|unix.O_NOFOLLOW)
	if err != nil {
		stat, _ := e.stat() // the error says what is wrong
		return nil, stat, explained(err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, stat, errors.Join(err, file.Close())
	}
	return file, stat, nil
}

// Stamp changes whenever a file does.
type Stamp struct {
	Size int64
	Mode fs.FileMode
	// Links counts its names.
	Links   int
	inode   uint64
	changed unix.Timespec
}

func stampOf(stat unix.Stat_t) Stamp {
	return Stamp{Size: stat.Size, Links: int(stat.Nlink), Mode: fs.FileMode(stat.Mode).Perm(), inode: stat.Ino, changed: stat.Ctim}
}

// Glance returns the stamp of whatever a path reaches now, or the zero stamp. It is quick and follows
// links, so it can only tell that a file need not be opened again.
func Glance(path string) Stamp {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return Stamp{}
	}
	return stampOf(stat)
}

// Open opens a regular file for reading.
func Open(path string) (*os.File, Stamp, error) {
	at, err := locate(path, nil)
	if err != nil {
		return nil, Stamp{}, err
	}
	defer at.close()
	file, stat, err := at.open(unix.O_RDONLY)
	return file, stampOf(stat), err
}
