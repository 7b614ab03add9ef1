package helper

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// view is the file tree that a sandboxed call sees.
type view struct {
	// adopted says that bubblewrap made the mounts, and that this process cannot change them.
	adopted   bool
	namespace int
	// network is the call's network namespace if a supervisor has to enter it, else -1.
	network int
	// hostDev is the host's /dev, and stage a tmpfs that holds what masks are made of. Both lie
	// under the call's own /dev, out of its reach.
	hostDev, stage int
	staged         int
	// changes becomes ready when a mount of the view comes or goes.
	changes int
	covers  []wire.Mount
	// watched maps each inotify watch to its mask.
	watched map[int32]string
}

// makeBase turns this process's mounts into what every view starts from: the host's tree, read-only,
// with a /proc of its own. It returns their namespace.
func makeBase() (int, error) {
	const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("proc", "/proc", "proc", inert|unix.MS_RDONLY, ""); err != nil {
		return -1, fmt.Errorf("mount /proc: %w", err)
	}
	shut := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &shut); err != nil {
		return -1, fmt.Errorf("make / read-only: %w", err)
	}
	// Only a thread with a root directory of its own may change its mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return -1, os.NewSyscallError("unshare", err)
	}
	return openOwn("ns/mnt")
}

func adoptView() (*view, error) {
	changes, err := openOwn("mountinfo")
	return &view{adopted: true, changes: changes, network: -1}, err
}

// newView moves this thread into a copy of the base, with a /dev of its own.
func newView() (*view, error) {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWIPC); err != nil {
		return nil, os.NewSyscallError("make the call's namespaces", err)
	}
	v, err := adoptView()
	if err != nil {
		return nil, err
	}
	v.adopted = false
	if v.namespace, err = openOwn("ns/mnt"); err != nil {
		return nil, err
	}
	if err := v.makeDev(); err != nil {
		return nil, fmt.Errorf("make /dev: %w", err)
	}
	return v, nil
}

// enter moves this thread into the view, to look after it.
func (v *view) enter() error {
	if v.adopted {
		return nil
	}
	return os.NewSyscallError("enter the call's mounts", unix.Setns(v.namespace, unix.CLONE_NEWNS))
}

// leave moves this thread back to the base, which is the end of the view.
func (v *view) leave(base int) error {
	defer wire.CloseAll([]int{v.hostDev, v.stage, v.changes, v.namespace, v.network})
	return os.NewSyscallError("leave the call's mounts", unix.Setns(base, unix.CLONE_NEWNS))
}

func (v *view) makeDev() (err error) {
	if v.hostDev, err = safepath.Pin(unix.AT_FDCWD, "/dev"); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	if v.stage, err = safepath.Pin(unix.AT_FDCWD, "/dev"); err != nil {
		return err
	}
	dev, err := v.stageCover(wire.Mount{Kind: wire.HideDir})
	if err != nil {
		return err
	}
	if err := attach(dev, wire.Mount{Target: "/dev"}); err != nil {
		return err
	}
	for _, path := range wire.Devices {
		device := wire.Mount{Kind: wire.Device, Source: path, Target: path, Make: true}
		tree, err := v.cloneSource(device)
		if err == nil {
			err = attach(tree, device)
		}
		if err != nil && !absent(err) {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return errors.Join(
		unix.Symlink("/proc/self/fd", "/dev/fd"),
		unix.Symlink("/proc/self/fd/0", "/dev/stdin"),
		unix.Symlink("/proc/self/fd/1", "/dev/stdout"),
		unix.Symlink("/proc/self/fd/2", "/dev/stderr"),
		unix.Symlink("pts/ptmx", "/dev/ptmx"),
		unix.Mkdir("/dev/pts", 0o755),
		unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"),
	)
}

func (v *view) build(mounts []wire.Mount) error {
	for _, m := range mounts {
		if m.Kind.Covers() {
			v.covers = append(v.covers, m)
		}
	}
	if v.adopted {
		return nil
	}
	// Every source is taken before the first mount can hide it.
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		if m.Source != "" {
			var err error
			trees[i], err = v.cloneSource(m)
			if m.Kind == wire.Expose && absent(err) {
				trees[i] = -1 // it has just gone, and is missing for the call too
			} else if err != nil {
				return fmt.Errorf("mount %s: %w", m.Source, err)
			}
		}
	}
	// These stay writable until the mount points in them are made.
	hiders := []string{"/dev"}
	for i, m := range mounts {
		var err error
		switch {
		case m.Kind == wire.Pin:
			err = v.pin(m.Target)
		case m.Kind == wire.Folder:
			err = makeFolder(m.Target)
		case m.Kind == wire.Link:
			err = makeLink(m)
		case trees[i] < 0:
		case m.Source != "":
			err = attach(trees[i], m)
		case (m.Kind == wire.HideDir || m.Kind == wire.Closed) && i+1 < len(mounts) && strings.HasPrefix(mounts[i+1].Target, m.Target+"/"):
			hiders = append(hiders, m.Target)
			err = v.cover(m, false)
		default:
			if err = v.cover(m, true); absent(err) {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("mount on %s: %w", m.Target, err)
		}
	}
	for _, path := range hiders {
		if err := unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}

// mend puts back the covers that are gone. When the host replaces a file by rename, as editors and
// git do, the kernel silently drops every mount on it.
func (v *view) mend() error {
	for _, m := range v.covers {
		inPlace, err := isMount(unix.AT_FDCWD, m.Target)
		if inPlace || absent(err) {
			continue
		}
		if !v.adopted && v.cover(m, true) == nil {
			continue
		}
		return fmt.Errorf("the call was stopped, because %s was made or replaced while it ran, and could not be covered", m.Target)
	}
	return nil
}

func (v *view) cover(m wire.Mount, readOnly bool) (err error) {
	var tree int
	if m.Kind == wire.Protect {
		tree, err = cloneTree(unix.AT_FDCWD, m.Target)
	} else {
		tree, err = v.stageCover(m)
	}
	if err != nil {
		return err
	}
	if readOnly {
		if err := setAttr(tree, unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			_ = unix.Close(tree)
			return err
		}
	}
	return attach(tree, m)
}

func (v *view) stageCover(m wire.Mount) (int, error) {
	v.staged++
	name := strconv.Itoa(v.staged)
	var err error
	switch m.Kind {
	case wire.HideDir, wire.Closed:
		err = unix.Mkdirat(v.stage, name, 0o755)
	case wire.SealFile:
		err = unix.Mknodat(v.stage, name, unix.S_IFREG, 0)
	default:
		var fd int
		if fd, err = unix.Openat(v.stage, name, unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o600); err == nil {
			_, err = unix.Write(fd, []byte(m.Data))
			_ = unix.Close(fd)
		}
	}
	if err != nil {
		return -1, err
	}
	return cloneTree(v.stage, name)
}

// onHost returns how to reach a path of the host's before any mount of the plan is made.
func (v *view) onHost(path string) (dir int, below string) {
	if below, ok := strings.CutPrefix(path, "/dev/"); ok {
		return v.hostDev, below
	}
	return unix.AT_FDCWD, path
}

func (v *view) pin(path string) error {
	fd, err := safepath.Pin(v.onHost(path))
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	tree, err := cloneOpen(fd)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return moveMount(tree, fd)
}

func (v *view) cloneSource(m wire.Mount) (int, error) {
	tree, err := cloneTree(v.onHost(m.Source))
	if err != nil || m.Kind == wire.Expose {
		return tree, err
	}
	lift := unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
	if m.Kind == wire.Device {
		lift.Attr_clr = unix.MOUNT_ATTR_NODEV
	}
	if m.NoLinks {
		if err := setAttr(tree, unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSYMFOLLOW}); err != nil {
			return -1, errors.Join(err, unix.Close(tree))
		}
	}
	// What the host itself has mounted read-only cannot be lifted, and rightly stays so.
	if setAttr(tree, unix.AT_RECURSIVE, lift) != nil {
		_ = setAttr(tree, 0, lift)
	}
	return tree, nil
}
