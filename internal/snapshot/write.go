package snapshot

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

// tempName is where a file is written before it takes its place. It is the same each time, so that a
// second try finds what the first left.
func tempName(turn uint64) string { return fmt.Sprintf(".efr-undo-%d", turn) }

// checkUnchanged is the last look before a name is replaced or removed.
func checkUnchanged(dir int, name string, expected stat) error {
	st, _, err := statAt(dir, name)
	if gone(err) {
		return nil
	}
	if err == nil && !st.sameFile(expected) {
		return errRaced
	}
	return err
}

// replace puts a new file, link or FIFO in the place of the expected one, in one step.
func replace(path, temp string, expected, want stat, fill func(io.Writer) error) error {
	return inParent(path, func(dir int, name string) error {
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

func create(dir int, name string, want stat, fill func(io.Writer) error) error {
	switch want.kind() {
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
		return chmodAt(dir, name, want.perm())
	}
	fd, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	sparse := &sparseWriter{file: file}
	return cmp.Or(fill(sparse), file.Truncate(sparse.size), unix.Fchmod(fd, want.perm()), file.Close())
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

func removeFile(path string, expected stat) error {
	return inParent(path, func(dir int, name string) error {
		if err := checkUnchanged(dir, name, expected); err != nil {
			return err
		}
		return unlessGone(unix.Unlinkat(dir, name, 0))
	})
}

func unlink(path string, flags int) error {
	return inParent(path, func(dir int, name string) error { return unlessGone(unix.Unlinkat(dir, name, flags)) })
}

func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// makeDir makes a directory for its owner alone; it gets its mode when it is filled.
func makeDir(path string) error {
	return inParent(path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) })
}

func move(from, to string) error {
	return inParent(from, func(fromDir int, fromName string) error {
		return inParent(to, func(toDir int, toName string) error {
			if err := checkUnchanged(toDir, toName, stat{}); err != nil {
				return err
			}
			return unix.Renameat(fromDir, fromName, toDir, toName)
		})
	})
}

func chmod(path string, mode uint32) error {
	return inParent(path, func(dir int, name string) error { return chmodAt(dir, name, mode) })
}

// chmodAt goes through a descriptor, since before Linux 6.6 chmod itself always follows a link.
func chmodAt(dir int, name string, mode uint32) error {
	fd, err := openAt(dir, name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	switch st, _, err := statAt(fd, ""); {
	case err != nil || st.perm() == mode:
		return err
	case st.isLink():
		return errRaced
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

// errRaced says that a file is no longer the one that was looked at.
var errRaced = errors.New("it changed while the undo ran")
