package disk

import (
	"bytes"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// HasWriter asks for a read lease, which the kernel refuses while a file is open or mapped for writing.
func HasWriter(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing the file would end it too
	}
	return errors.Is(err, unix.EAGAIN) && FileSystemOf(fd) == LocalFS
}

// HasWriteLock reports whether a process holds a lock that only a writer takes. Unlike a lease, that also
// shows for a file of another user's, and on a network file system.
func HasWriteLock(fd int) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// TimeNextWrite writes a file's mapped pages back, so that the next write to one of them sets the file's
// times again. It reports whether that worked, which it cannot where the pages are the only copy.
func TimeNextWrite(fd int) bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false
	}
	known := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}
	return slices.Contains(known, uint32(fs.Type)) && unix.Fdatasync(fd) == nil
}

// programMagics are how compiled code starts: ELF, a static library, WebAssembly, Windows's and macOS's.
var programMagics = []string{"\x7fELF", "!<arch>\n", "\x00asm", "MZ\x90\x00", "\xcf\xfa\xed\xfe"}

// IsCompiled reports whether an open file holds compiled code.
func IsCompiled(fd int) bool {
	start, _ := ReadAt(fd, make([]byte, 8), 0) // then it starts with nothing
	return slices.ContainsFunc(programMagics, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
}

// TestAt reports whether a name in a directory can be opened for reading, and passes a test.
func TestAt(dir int, name string, test func(fd int) bool) bool {
	fd, err := safepath.OpenAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return false
	}
	defer CloseFD(fd)
	return test(fd)
}

// Test is [TestAt] for an absolute path.
func Test(path string, test func(fd int) bool) (passed bool) {
	_ = InParent(path, func(dir int, name string) error { // what cannot be reached does not pass
		passed = TestAt(dir, name, test)
		return nil
	})
	return passed
}
