package disk

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// These are the only functions that change a user's files. None follows a link, and only [Overwrite] writes
// into a file that exists.

// Errors for a file that is no longer as it was when the undo looked at it.
var (
	ErrRaced = errors.New("it changed while the undo ran")
	ErrInUse = errors.New("a program has it open for writing")
)

// checkUnchanged is the last look before a name is replaced or removed. Nothing is a state too.
func checkUnchanged(dir int, name string, expected Stat) error {
	st, _, err := StatAt(dir, name)
	switch {
	case Gone(err) && expected.Absent():
		return nil
	case Gone(err), err == nil && !st.SameFile(expected):
		return ErrRaced
	}
	return err
}

// Create makes a file, a link, a FIFO or a directory at a path that is free, and describes it. A directory is
// for its owner alone, until it has been filled.
func Create(path string, want Stat, fill func(io.Writer) error) (made Stat, err error) {
	err = InParent(path, func(dir int, name string) error {
		if err := create(dir, name, want, fill); err != nil {
			return err
		}
		made, _, err = StatAt(dir, name)
		return err
	})
	return made, err
}

func create(dir int, name string, want Stat, fill func(io.Writer) error) error {
	switch want.Kind() {
	case unix.S_IFDIR:
		return unix.Mkdirat(dir, name, 0o700)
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
		return chmodAt(dir, name, want.Perm())
	}
	fd, err := safepath.OpenAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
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

// inParents is [InParent] for two paths.
func inParents(from, to string, f func(fromDir int, fromName string, toDir int, toName string) error) error {
	return InParent(from, func(fromDir int, fromName string) error {
		return InParent(to, func(toDir int, toName string) error { return f(fromDir, fromName, toDir, toName) })
	})
}

// Link gives the expected file one more name.
func Link(path string, expected Stat, other string) error {
	return inParents(path, other, func(dir int, name string, otherDir int, otherName string) error {
		if err := checkUnchanged(dir, name, expected); err != nil {
			return err
		}
		return unix.Linkat(dir, name, otherDir, otherName, 0)
	})
}

// Overwrite gives the expected file new contents, under all of its names.
func Overwrite(path string, expected, want Stat, fill func(io.Writer) error) error {
	return InParent(path, func(dir int, name string) error {
		held, err := safepath.OpenAt(dir, name, unix.O_PATH)
		if err != nil {
			return err
		}
		defer CloseFD(held)
		if err := checkUnchanged(held, "", expected); err != nil {
			return err
		}
		_ = unix.Chmod(safepath.OfFD(held), expected.Perm()|0o200) // a file of someone else's may be writable as it is
		file, err := os.OpenFile(safepath.OfFD(held), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		// A disk that is too full then fails before the first byte has changed.
		if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, want.Size); errors.Is(err, unix.ENOSPC) {
			return err
		}
		return cmp.Or(fill(file), file.Truncate(want.Size), file.Sync(), chmodAt(dir, name, want.Perm()))
	})
}

// Rename gives what is expected at one path the other. What is expected there, if anything, gets the first.
func Rename(from string, moved Stat, to string, replaced Stat) error {
	return inParents(from, to, func(fromDir int, fromName string, toDir int, toName string) error {
		if err := cmp.Or(checkUnchanged(fromDir, fromName, moved), checkUnchanged(toDir, toName, replaced)); err != nil {
			return err
		}
		if (moved.IsFile() && TestAt(fromDir, fromName, HasWriter)) || (replaced.IsFile() && TestAt(toDir, toName, HasWriter)) {
			return ErrInUse
		}
		flag := uint(unix.RENAME_EXCHANGE)
		if replaced.Absent() {
			flag = unix.RENAME_NOREPLACE
		}
		if err := unix.Renameat2(fromDir, fromName, toDir, toName, flag); !errors.Is(err, unix.EINVAL) {
			return err
		}
		// Network file systems take no flag.
		if replaced.Absent() {
			return unix.Renameat(fromDir, fromName, toDir, toName)
		}
		aside := fromName + "~"
		if err := unix.Renameat(toDir, toName, fromDir, aside); err != nil {
			return err
		}
		if err := unix.Renameat(fromDir, fromName, toDir, toName); err != nil {
			return errors.Join(err, unix.Renameat(fromDir, aside, toDir, toName))
		}
		return unix.Renameat(fromDir, aside, fromDir, fromName)
	})
}

// Remove removes the expected file, link or empty directory. It may be gone already.
func Remove(path string, expected Stat) error {
	err := InParent(path, func(dir int, name string) error {
		st, _, err := StatAt(dir, name)
		switch {
		case err != nil:
			return err
		case st.IsDir() && st.Inode == expected.Inode:
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		case st.SameFile(expected):
			return unix.Unlinkat(dir, name, 0)
		}
		return ErrRaced
	})
	if Gone(err) {
		return nil
	}
	return err
}

// RemoveAll removes what an undo has made, with all below it.
func RemoveAll(path string) error {
	return InParent(path, func(dir int, name string) error { return os.RemoveAll(safepath.OfFD(dir) + "/" + name) })
}

// Chmod sets the mode of the file or the directory with an inode.
func Chmod(path string, inode uint64, mode uint32) error {
	return InParent(path, func(dir int, name string) error {
		if st, _, err := StatAt(dir, name); err != nil || st.Inode != inode {
			return cmp.Or(err, ErrRaced)
		}
		return chmodAt(dir, name, mode)
	})
}

// chmodAt goes through a descriptor, since before Linux 6.6 chmod itself always follows a link.
func chmodAt(dir int, name string, mode uint32) error {
	fd, err := safepath.OpenAt(dir, name, unix.O_PATH)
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
	return unix.Chmod(safepath.OfFD(fd), mode)
}

// CheckWritable says why the entries of a directory cannot be changed. Its owner can open it up for that.
func CheckWritable(path string) error {
	return InParent(path, func(dir int, name string) error {
		var st unix.Stat_t
		err := unix.Faccessat(dir, name, unix.W_OK|unix.X_OK, 0)
		if errors.Is(err, unix.EACCES) && unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Uid == euid {
			return nil
		}
		return err
	})
}

// Sync makes what was written to some files and directories survive a power cut. For many, one sync of each
// file system costs less. What cannot be opened is passed over.
func Sync(paths []string) (failure error) {
	const many = 64
	synced := map[uint64]bool{}
	for _, path := range paths {
		Test(path, func(fd int) bool {
			var st unix.Stat_t
			switch {
			case unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFIFO || synced[st.Dev]:
			case len(paths) < many:
				failure = cmp.Or(failure, unix.Fsync(fd))
			default:
				synced[st.Dev], failure = true, cmp.Or(failure, unix.Syncfs(fd))
			}
			return true
		})
	}
	return failure
}
