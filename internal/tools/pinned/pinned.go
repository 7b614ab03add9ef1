// Package pinned reads and changes files at paths that have already been resolved and judged.
//
//	file, err := pinned.Open("/home/me/app/main.go")
//	err = pinned.Commit([]pinned.Change{{Path: path, Content: text}})
//
// It walks each path one name at a time and follows no link. A link on the way was put there after the
// path was judged, and fails the call with [ErrSwapped]. It never opens a device, a FIFO or a socket.
package pinned

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Errors for a path that holds no regular file.
var (
	ErrSwapped = errors.New("the path leads through a link that efr has not judged")
	ErrFolder  = errors.New("it is a directory")
	ErrSpecial = errors.New("it is a device, a FIFO or a socket, not a regular file")
)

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

func (m *folderMaker) make(at entry, path string) {
	if unix.Mkdirat(at.dir, at.name, 0o777&^closed(m.umask)) != nil {
		return // entering it says why
	}
	m.made = append(m.made, path)
	if dir, err := unix.Openat(at.dir, at.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		_ = followUmask(dir, 0o777, m.umask) // it is then only stricter
		unix.Close(dir)
	}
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
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_DIRECTORY | unix.O_CLOEXEC
	if !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return entry{}, fmt.Errorf("%q is not a resolved path", path)
	}
	dir, err := unix.Open("/", flags, 0)
	if err != nil {
		return entry{}, err
	}
	walked := ""
	for name := range strings.FieldsFuncSeq(filepath.Dir(path), func(r rune) bool { return r == '/' }) {
		at := entry{dir, name}
		walked += "/" + name
		if _, missing := at.stat(); maker != nil && missing != nil {
			maker.make(at, walked)
		}
		dir, err = unix.Openat(dir, name, flags, 0)
		if err != nil {
			err = at.explain(err, maker != nil)
		}
		at.close()
		if err != nil {
			return entry{}, err
		}
	}
	return entry{dir, filepath.Base(path)}, nil
}

// explain says why the entry could not be entered as a directory.
func (e entry) explain(err error, triedToMake bool) error {
	stat, statErr := e.stat()
	switch {
	case statErr == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return ErrSwapped
	case triedToMake && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot make the directory %s: %w", e.name, fs.ErrPermission)
	}
	return err
}

func (e entry) close() { unix.Close(e.dir) }

func (e entry) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(e.dir, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func regular(stat unix.Stat_t) error {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFLNK:
		return ErrSwapped
	case unix.S_IFDIR:
		return ErrFolder
	}
	return ErrSpecial
}

// open looks before it opens, since opening a device can act on it, and again after.
func (e entry) open(access int) (*os.File, unix.Stat_t, error) {
	stat, err := e.stat()
	if err == nil {
		err = regular(stat)
	}
	if err != nil {
		return nil, stat, err
	}
	fd, err := unix.Openat(e.dir, e.name, access|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, stat, err
	}
	file := os.NewFile(uintptr(fd), e.name)
	if err := errors.Join(unix.Fstat(fd, &stat), regular(stat)); err != nil {
		file.Close()
		return nil, stat, err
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
