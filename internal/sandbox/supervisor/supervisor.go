// Package supervisor keeps the promises that a kernel's Landlock is too old for. A seccomp filter stops
// each system call that names a socket's address, or signals a process, and hands it to this package.
//
// Another thread of the caller can change its memory and its descriptors at any time. So the supervisor
// copies the address, takes the socket, judges those copies and makes the system call itself.
package supervisor

import (
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proctree"
)

// Options is what the supervisor knows of the call that it serves.
type Options struct {
	// Sockets may be reached beside those of the call's own network namespace: socket files, and
	// directories that stand for all on their mount.
	Sockets []string
	// Prepare is run first on each thread that acts for the call.
	Prepare func() error
}

// notification and response are seccomp_notif and seccomp_notif_resp; see seccomp_unotify(2).
type (
	notification struct {
		id        uint64
		thread    uint32
		_         uint32
		number    int32
		_         uint32
		_         uint64
		arguments [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// errLetRun is the answer that has the kernel run the system call itself. The kernel then reads the
// caller's memory and descriptors again, so it is given only where nothing can have changed them.
var errLetRun = errors.New("let the kernel run it")

// Serve answers a listener in the background until the call's processes are gone, and then closes it.
// It looks the call's sockets up in the mounts of the thread that calls it.
func Serve(listener *os.File, call Options) {
	s := &server{listener: int(listener.Fd()), prepare: call.Prepare, granted: grantedIn(call.Sockets)}
	s.workers.Go(s.work)
	go func() {
		s.workers.Wait()
		_ = listener.Close()
	}()
}

type server struct {
	listener int
	prepare  func() error
	granted  granted

	workers sync.WaitGroup
	// receiving is held by the one worker that waits for the next system call.
	receiving sync.Mutex
	// idle counts the workers that wait, or queue to.
	idle atomic.Int32
}

// work serves system calls on a thread of its own. One may block, so a worker that takes the last idle
// place starts another first.
func (s *server) work() {
	runtime.LockOSThread() // for good: the thread is changed, and ends with this goroutine
	var unfit error
	for prepared := false; ; prepared = true {
		n, err := s.receive()
		if err != nil {
			return
		}
		if !prepared {
			unfit = s.prepare()
		}
		value, err := int64(0), unfit
		if err == nil {
			value, err = s.carryOut(&request{notification: n, server: s})
		}
		s.respond(n.id, value, err)
	}
}

func (s *server) receive() (n notification, err error) {
	s.idle.Add(1)
	s.receiving.Lock()
	defer s.receiving.Unlock()
	for {
		// Before Linux 6.11 the ioctl would wait for ever once the call is gone. Only poll tells of that.
		watched := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(watched, -1); err != nil {
			continue // a signal
		}
		if watched[0].Revents&unix.POLLIN == 0 {
			return n, io.EOF
		}
		if ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) != nil {
			continue // the caller was interrupted
		}
		if s.idle.Add(-1) == 0 {
			s.workers.Go(s.work)
		}
		return n, nil
	}
}

func (s *server) carryOut(r *request) (int64, error) {
	switch r.number {
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO:
		return 0, r.signal()
	}
	defer r.close()
	if err := r.open(); err != nil {
		return 0, err
	}
	switch r.number {
	case unix.SYS_CONNECT:
		return 0, r.connect()
	case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		return r.send()
	}
	return 0, unix.ENOSYS
}

func (s *server) respond(id uint64, value int64, err error) {
	answer := response{id: id, value: value}
	if errors.Is(err, errLetRun) {
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		answer.value, answer.errno = 0, -int32(cmp.Or(errno, unix.EACCES))
	}
	_ = ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer) // it fails if the caller was killed
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	_, err := uninterrupted(func() (uintptr, uintptr, unix.Errno) {
		return unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	})
	return err
}

// uninterrupted makes a system call again if one of this process's own signals cut it short.
func uninterrupted(call func() (uintptr, uintptr, unix.Errno)) (int64, error) {
	for {
		if result, _, errno := call(); errno == 0 {
			return int64(result), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// signal lets a call signal only its own processes, which all descend from this one. The target is in a
// register, which no other thread can change.
func (r *request) signal() error {
	target := int(int32(r.arguments[0]))
	switch target {
	case 0:
		return errLetRun // the caller's own group, in the call's own session
	case -1:
		return unix.EPERM // every process of the user's
	}
	// A group has the id of the process that made it, and lies in that one's session.
	stat, err := proctree.StatOf(max(target, -target))
	if err != nil {
		return unix.ESRCH
	}
	for ; err == nil; stat, err = proctree.StatOf(stat.Parent) {
		if stat.Parent == os.Getpid() {
			return errLetRun
		}
	}
	return unix.EPERM
}
