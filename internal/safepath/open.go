package safepath

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The reasons why a path is not opened or read.
var (
	// ErrLink is the kernel's own answer to a link that may not be followed.
	ErrLink     error = unix.ELOOP
	ErrFolder         = errors.New("it is a directory")
	ErrSpecial        = errors.New("it is a device, a FIFO or a socket, not a regular file")
	ErrTooLarge       = errors.New("it is too large")
)

// OfFD is a path that leads to what a descriptor has open, whatever has become of its name.
func OfFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Retry repeats a system call that a signal cut short, as happens on network file systems.
func Retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// OpenAt opens a name in a directory, unless it is a link. A file that it makes is the user's alone.
func OpenAt(dir int, name string, flags int) (int, error) {
	return openAt(dir, name, flags|unix.O_NOFOLLOW)
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = Retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0o600)
		return err
	})
	return fd, err
}

// Pin returns a descriptor that stands for a path and reads nothing. It follows no link in any part of the path.
func Pin(dir int, path string) (int, error) { return pin(dir, path, 0) }

func pin(dir int, path string, flags uint64) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// PinDir is [Pin] for the directory at an absolute path, for use with the *at calls.
func PinDir(path string) (int, error) {
	fd, err := pin(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	// Step by step works past PATH_MAX, and where an old kernel or a container refuses openat2.
	if !errors.Is(err, unix.ENAMETOOLONG) && !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) {
		return fd, err
	}
	const flags = unix.O_PATH | unix.O_DIRECTORY
	fd, err = OpenAt(unix.AT_FDCWD, "/", flags)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := fd
		fd, err = OpenAt(parent, name, flags)
		if errors.Is(err, unix.ENOTDIR) && errors.Is(CheckRegular(parent, name), ErrLink) {
			err = ErrLink
		}
		_ = unix.Close(parent) // it was not written to
	}
	return fd, err
}

// CheckRegular says why a name in a directory is no regular file, or returns nil.
func CheckRegular(dir int, name string) error {
	return checkRegular(dir, name, unix.AT_SYMLINK_NOFOLLOW)
}

func checkRegular(dir int, name string, flags int) error {
	var stat unix.Stat_t
	if err := Retry(func() error { return unix.Fstatat(dir, name, &stat, flags) }); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFLNK:
		return ErrLink
	case unix.S_IFDIR:
		return ErrFolder
	}
	return ErrSpecial
}

// OpenRegularAt opens a regular file, and through a link only if the flags lack O_NOFOLLOW. It looks before it
// opens, since opening a device can act on it. It looks again after, since a FIFO may have taken the file's place.
func OpenRegularAt(dir int, name string, flags int) (*os.File, error) {
	looking := 0
	if flags&unix.O_NOFOLLOW != 0 {
		looking = unix.AT_SYMLINK_NOFOLLOW
	}
	if err := checkRegular(dir, name, looking); err != nil {
		return nil, err
	}
	fd, err := openAt(dir, name, flags|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	if err := checkRegular(fd, "", unix.AT_EMPTY_PATH); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

// OpenRegular opens the regular file that a path leads to, for reading.
func OpenRegular(path string) (*os.File, error) { return openRegular(path, 0) }

func openRegular(path string, flags int) (*os.File, error) {
	file, err := OpenRegularAt(unix.AT_FDCWD, path, unix.O_RDONLY|flags)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return file, nil
}

// Read returns all of the regular file that a path leads to. For one of more than limit bytes it returns nothing.
func Read(path string, limit int64) (string, error) { return read(path, limit, 0) }

// ReadNoLink is [Read] for a file that a call may have made: the end of the path must not be a link.
func ReadNoLink(path string, limit int64) (string, error) { return read(path, limit, unix.O_NOFOLLOW) }

func read(path string, limit int64, flags int) (string, error) {
	file, err := openRegular(path, flags)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("read %s: %w: the limit is %d bytes", path, ErrTooLarge, limit)
	}
	if err != nil {
		return "", err
	}
	return string(data), nil
}
