package supervisor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxAddress is the size of sockaddr_storage, and familySize that of the field with which it starts.
	maxAddress = 128
	familySize = 2
)

// address copies a socket address from the caller. If that names a socket file which the call may reach,
// it returns an address that leads to this very file, whatever becomes of its name. Any other sort of
// address is looked up in the call's own network namespace, and passes as it is.
func (r *request) address(pointer uint64, size uint32) ([]byte, error) {
	if size > maxAddress {
		return nil, unix.EINVAL
	}
	address, err := r.read(pointer, uint64(size))
	if err != nil || r.family != unix.AF_UNIX || len(address) <= familySize {
		return address, err
	}
	path := unix.ByteSliceToString(address[familySize:])
	if path == "" {
		return address, nil // an abstract name
	}
	file, err := r.keep(unix.Open(r.asCallerSees(path), unix.O_PATH|unix.O_CLOEXEC, 0))
	if err != nil {
		return nil, err
	}
	if err := r.mayReach(file); err != nil {
		return nil, err
	}
	return fmt.Appendf(address[:familySize], "/proc/self/fd/%d\x00", file), nil
}

// asCallerSees spells a path so that it means to the supervisor what it does to the caller. Safety does
// not rest on it: what is judged is the file that was opened.
func (r *request) asCallerSees(path string) string {
	own := fmt.Sprintf("/proc/%d/", r.thread)
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		return own + rest
	}
	if !filepath.IsAbs(path) {
		return own + "cwd/" + path
	}
	return path
}

type fileID struct {
	major, minor uint32
	inode        uint64
}

func idOf(stat *unix.Statx_t) fileID { return fileID{stat.Dev_major, stat.Dev_minor, stat.Ino} }

const wanted = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_MNT_ID

// granted holds the sockets of [Options.Sockets].
type granted struct {
	files  []fileID
	mounts []uint64
}

func grantedIn(paths []string) (g granted) {
	for _, path := range paths {
		var stat unix.Statx_t
		switch err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &stat); {
		case err != nil:
		case stat.Mode&unix.S_IFMT == unix.S_IFSOCK:
			g.files = append(g.files, idOf(&stat))
		case stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
			g.mounts = append(g.mounts, stat.Mnt_id)
		}
	}
	return g
}

func (r *request) mayReach(file int) error {
	var stat unix.Statx_t
	var mount unix.Statfs_t
	if err := errors.Join(unix.Statx(file, "", unix.AT_EMPTY_PATH, wanted, &stat), unix.Fstatfs(file, &mount)); err != nil {
		return err
	}
	granted := r.server.granted
	switch {
	case stat.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return unix.ECONNREFUSED
	case slices.Contains(granted.files, idOf(&stat)), slices.Contains(granted.mounts, stat.Mnt_id):
		return nil
	case mount.Flags&unix.ST_RDONLY != 0:
		return unix.EACCES // no call can have bound one here
	}
	own, err := r.ownSockets()
	if err != nil || !slices.Contains(own, idOf(&stat)) {
		return unix.EACCES
	}
	return nil
}

// The messages of sock_diag(7) for Unix sockets.
type (
	diagRequest struct {
		unix.NlMsghdr
		family, _       uint8
		_               uint16
		states, _, show uint32 // the second is an inode
		_               [2]uint32
	}
	diagFile struct{ Inode, Device uint32 }
)

const (
	diagShowFile, diagFileAttribute = 2, 1
	diagMessageSize                 = 16
)

// ownSockets lists the files of the sockets that are bound in the call's network namespace. The kernel
// names each by 32 bits of its inode and by its file system's device. So one with a larger inode, or in
// a btrfs subvolume, matches nothing, and is refused.
func (r *request) ownSockets() (files []fileID, err error) {
	diag, err := r.keep(unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG))
	if err != nil {
		return nil, err
	}
	question := diagRequest{family: unix.AF_UNIX, states: math.MaxUint32, show: diagShowFile}
	question.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(question)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	data, err := binary.Append(nil, binary.NativeEndian, question)
	if err != nil {
		return nil, err
	}
	if _, err := unix.Write(diag, data); err != nil {
		return nil, err
	}
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Read(diag, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return files, nil
			}
			if file, bound := fileOf(message.Data); bound {
				files = append(files, file)
			}
		}
	}
}

// fileOf reads a socket's first attribute, which is its file if it has one.
func fileOf(message []byte) (fileID, bool) {
	var first struct {
		_ [diagMessageSize]byte
		unix.RtAttr
		File diagFile
	}
	if _, err := binary.Decode(message, binary.NativeEndian, &first); err != nil || first.Type != diagFileAttribute {
		return fileID{}, false
	}
	const minorBits = 20 // in the kernel's own dev_t
	return fileID{first.File.Device >> minorBits, first.File.Device & (1<<minorBits - 1), uint64(first.File.Inode)}, true
}
