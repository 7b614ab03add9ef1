package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// These are the only functions that change a user's files. None follows a link or writes into a file
// that exists, which may be a hard link to any other.

// TempName is where a file is written before it takes its place. It is the same each time, so that a
// second try finds what the first left.
func TempName(turn uint64) string { return fmt.Sprintf(".efr-undo-%d", turn) }

// checkUnchanged is the last look before a name is replaced or removed.
func checkUnchanged(dir int, name string, expected Stat) error {
	st, _, err := StatAt(dir, name)
	if Gone(err) {
		return nil
	}
	if err == nil && !st.SameFile(expected) {
		return ErrRaced
	}
	return err
}

// Replace puts a new file, link or FIFO in the place of the expected one, in one step.
func Replace(path, temp string, expected, want Stat, fill func(io.Writer) error) error {
	return InParent(path, func(dir int, name string) error {
		err := create(dir, temp, want, fill)
		if errors.Is(err, unix.EEXIST) && unix.Unlinkat(dir, temp, 0) == nil {
			err = create(dir, temp, want, fill)
		}
		if err == nil {
			err = checkUnchanged(dir, name, expected)
		}
		if err == nil {
			err = unix.Renameat(dir, temp, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, temp, 0) // it may never have been made
		}
		return err
	})
}

func create(dir int, name string, want Stat, fill func(io.Writer) error) error {
	switch want.Kind() {
	case unix.S_IFLNK:
		var target strings.Builder
		if err := fill(&target); err != nil {
			return err
		}
		return unix.Symlinkat(target.String(), dir, name)
	case unix.S_IFIFO:
		if err := unix.Mkfifoat(dir, name, 0o600); err != nil {
			return err
		}
		return ChmodAt(dir, name, want.Perm())
	}
	fd, err := OpenAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	sparse := &sparseWriter{file: file}
	return cmp.Or(fill(sparse), file.Truncate(sparse.size), unix.Fchmod(fd, want.Perm()), file.Close())
}

// A sparseWriter leaves a hole for each long run of zeros, so that a sparse file comes back as one.
type sparseWriter struct {
	file *os.File
	size int64
}

func (w *sparseWriter) Write(data []byte) (int, error) {
	const hole = 32 << 10
	for block := range slices.Chunk(data, hole) {
		if len(bytes.TrimLeft(block, "\x00")) > 0 {
			if _, err := w.file.WriteAt(block, w.size); err != nil {
				return 0, err
			}
		}
		w.size += int64(len(block))
	}
	return len(data), nil
}

// RemoveFile removes a file or a link, if it is still the expected one.
func RemoveFile(path string, expected Stat) error {
	return InParent(path, func(dir int, name string) error {
		if err := checkUnchanged(dir, name, expected); err != nil {
			return err
		}
		return unlessGone(unix.Unlinkat(dir, name, 0))
	})
}

// Unlink removes a name, which may be gone already.
func Unlink(path string, flags int) error {
	return InParent(path, func(dir int, name string) error { return unlessGone(unix.Unlinkat(dir, name, flags)) })
}

func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// MakeDir makes a directory for its owner alone; it gets its mode when it is filled.
func MakeDir(path string) error {
	return InParent(path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) })
}

// Move renames a path to one that is free.
func Move(from, to string) error {
	return InParent(from, func(fromDir int, fromName string) error {
		return InParent(to, func(toDir int, toName string) error {
			if err := checkUnchanged(toDir, toName, Stat{}); err != nil {
				return err
			}
			return unix.Renameat(fromDir, fromName, toDir, toName)
		})
	})
}

// Chmod sets the mode of what is no link.
func Chmod(path string, mode uint32) error {
	return InParent(path, func(dir int, name string) error { return ChmodAt(dir, name, mode) })
}

// ChmodAt goes through a descriptor, since before Linux 6.6 chmod itself always follows a link.
func ChmodAt(dir int, name string, mode uint32) error {
	fd, err := OpenAt(dir, name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer CloseFD(fd)
	switch st, _, err := StatAt(fd, ""); {
	case err != nil || st.Perm() == mode:
		return err
	case st.IsLink():
		return ErrRaced
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

// ErrRaced says that a file is no longer the one that was looked at.
var ErrRaced = errors.New("it changed while the undo ran")
