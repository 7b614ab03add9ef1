package helper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// keep serves the daemon until it goes. The keeper is process 1 of a namespace that holds every
// sandboxed call, so its end, also by a kill -9 of the daemon, is theirs.
func keep(conn *wire.Conn) error {
	signal.Ignore(unix.SIGCHLD) // the kernel reaps the inits
	home, err := openOwn("ns/net")
	if err != nil {
		return err
	}
	for {
		var order wire.Order
		fds, err := conn.Receive(&order)
		if err != nil {
			return err
		}
		err = obey(conn, order, fds, home)
		wire.CloseAll(fds)
		if err != nil {
			return err
		}
	}
}

func obey(conn *wire.Conn, order wire.Order, fds []int, home int) error {
	var err error
	switch order.Op {
	case wire.Spawn:
		spawn(fds[0])
		return nil
	case wire.NewNetwork:
		return errors.Join(answer(conn, newNetwork), enterNetwork(home))
	case wire.Socket:
		return errors.Join(answer(conn, func() (int, error) {
			if err := enterNetwork(fds[0]); err != nil {
				return -1, err
			}
			return tcpSocket(order.Number)
		}), enterNetwork(home))
	case wire.Overlay:
		err = mountOverlay(order.Paths[:3], order.Paths[3])
	case wire.Unmount:
		err = unix.Unmount(order.Paths[0], unix.MNT_DETACH)
	case wire.Refresh:
		// A remount drops the names that the kernel has cached, and writes nothing to the disk.
		err = unix.Mount("", order.Paths[0], "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV, "")
	default:
		err = fmt.Errorf("the keeper has no order %d", order.Op)
	}
	if err != nil {
		return conn.Send(failure(err))
	}
	return conn.Send(&wire.Report{Event: wire.Done})
}

// spawn starts an init. Whoever waits on the other end of control hears of a failure.
func spawn(control int) {
	_, err := syscall.ForkExec("/proc/self/exe", []string{"efr-sandbox", string(wire.Init)}, &syscall.ProcAttr{
		Dir:   "/",
		Files: []uintptr{0, 1, 1, uintptr(control)},
		Sys:   &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID},
	})
	if err == nil {
		return
	}
	if own, dupErr := unix.Dup(control); dupErr == nil {
		conn := wire.Open(own)
		defer conn.Close()
		_ = conn.Send(failure(fmt.Errorf("make the call's namespaces: %w", err)))
	}
}

func enterNetwork(fd int) error {
	return os.NewSyscallError("enter the network namespace", unix.Setns(fd, unix.CLONE_NEWNET))
}

// newNetwork moves this thread into a new network namespace that has only a loopback.
func newNetwork() (int, error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return -1, os.NewSyscallError("make a network namespace", err)
	}
	socket, err := tcpSocket(unix.AF_INET)
	if err != nil {
		return -1, err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return -1, err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return -1, os.NewSyscallError("bring up the loopback", err)
	}
	return openOwn("ns/net")
}

// mountOverlay names its layers by descriptor, since a comma or colon in a path would be read as
// part of the options.
func mountOverlay(layers []string, target string) error {
	options := "userxattr"
	for i, key := range []string{"lowerdir", "upperdir", "workdir"} {
		fd, err := safepath.Pin(unix.AT_FDCWD, layers[i])
		if err != nil {
			return &os.PathError{Op: "open", Path: layers[i], Err: err}
		}
		defer unix.Close(fd)
		options += "," + key + "=/proc/self/fd/" + strconv.Itoa(fd)
	}
	return os.NewSyscallError("mount an overlay", unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options))
}
