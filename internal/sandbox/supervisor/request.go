package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proctree"
)

// A request is one system call of a stopped thread, whose first argument is a socket.
type request struct {
	notification
	server *server

	// process is the thread's, and pidfd stands for it. alone says that it has no other thread.
	process, pidfd int
	alone          bool
	// socket is the supervisor's own descriptor of the caller's socket.
	socket, family, kind int
	opened               []int
}

func (r *request) close() {
	for _, fd := range r.opened {
		_ = unix.Close(fd)
	}
}

// keep notes a descriptor that is closed with the request.
func (r *request) keep(fd int, err error) (int, error) {
	if err == nil {
		r.opened = append(r.opened, fd)
	}
	return fd, err
}

func (r *request) open() error {
	status, err := proctree.StatusOf(int(r.thread))
	if err != nil {
		return err
	}
	r.process, r.alone = status.Process, status.Threads == 1
	if r.pidfd, err = r.keep(unix.PidfdOpen(r.process, 0)); err != nil {
		return err
	}
	// While the caller still waits, its id has not passed to another process.
	if err := ioctl(r.server.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &r.id); err != nil {
		return err
	}
	if r.socket, err = r.take(int32(r.arguments[0])); err != nil {
		return err
	}
	if r.family, err = unix.GetsockoptInt(r.socket, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil {
		return err
	}
	r.kind, err = unix.GetsockoptInt(r.socket, unix.SOL_SOCKET, unix.SO_TYPE)
	return err
}

// take copies one of the caller's descriptors.
func (r *request) take(fd int32) (int, error) { return r.keep(unix.PidfdGetfd(r.pidfd, int(fd), 0)) }

// read copies from the caller's memory.
func (r *request) read(address, size uint64) ([]byte, error) {
	data := make([]byte, size)
	return data, r.transfer(unix.ProcessVMReadv, address, data)
}

type transferCall func(pid int, local []unix.Iovec, remote []unix.RemoteIovec, flags uint) (int, error)

func (r *request) transfer(call transferCall, address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	n, err := call(int(r.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}

func (r *request) connect() error {
	address, err := r.address(r.arguments[1], uint32(r.arguments[2]))
	if err != nil {
		return err
	}
	_, err = uninterrupted(func() (uintptr, uintptr, unix.Errno) {
		return unix.Syscall(unix.SYS_CONNECT, uintptr(r.socket), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address)))
	})
	return err
}
