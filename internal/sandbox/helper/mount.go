package helper

import (
	"errors"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// cloneTree returns a copy of the mounts at and below a path, not yet attached anywhere.
func cloneTree(dir int, path string) (int, error) {
	fd, err := safepath.Pin(dir, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	return cloneOpen(fd)
}

func cloneOpen(fd int) (int, error) {
	return unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
}

func setAttr(tree int, flags uint, attr unix.MountAttr) error {
	return unix.MountSetattr(tree, "", flags|unix.AT_EMPTY_PATH, &attr)
}

// attach mounts a tree on the mount's target, and closes it.
func attach(tree int, m wire.Mount) error {
	defer unix.Close(tree)
	var target int
	var err error
	if m.Make {
		target, err = makeMountPoint(m.Target, isDir(tree))
	} else {
		target, err = safepath.Pin(unix.AT_FDCWD, m.Target)
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return moveMount(tree, target)
}

func moveMount(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// makeMountPoint makes a path and opens it. In a private directory an earlier call may have left a link or a
// file of the wrong sort on the way, which is put aside.
func makeMountPoint(path string, directory bool) (int, error) {
	fd, lack := safepath.Pin(unix.AT_FDCWD, path)
	if lack == nil && isDir(fd) != directory {
		_ = unix.Close(fd)
		lack = unix.ENOTDIR
	}
	if lack == nil || path == filepath.Dir(path) {
		return fd, lack
	}
	parent, err := makeMountPoint(filepath.Dir(path), true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	name := filepath.Base(path)
	// What was in the way may have been further up, and be gone now.
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
		if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFLNK || (kind == unix.S_IFDIR) != directory {
			_ = unix.Renameat(parent, name, parent, name+"~"+strconv.FormatUint(stat.Ino, 10)) // else the mount fails
		}
	}
	if directory {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG|0o600, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) { // a parallel call was first
		return -1, err
	}
	return safepath.Pin(parent, name)
}

func makeFolder(path string) error {
	fd, err := makeMountPoint(path, true)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func makeLink(m wire.Mount) error {
	dir, err := makeMountPoint(filepath.Dir(m.Target), true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name, target := filepath.Base(m.Target), make([]byte, unix.PathMax)
	if n, err := unix.Readlinkat(dir, name, target); err == nil && string(target[:n]) != m.Data {
		_ = unix.Unlinkat(dir, name, 0) // an earlier call's, which the user has since pointed elsewhere
	}
	if err := unix.Symlinkat(m.Data, dir, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil // an earlier call made it
}

// isMount reports whether a mount lies on a name in a directory. It opens nothing, so it trips no watch.
func isMount(dir int, name string) (bool, error) {
	var stat unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, err
}
