package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 4
	// maxMessage is far above the kernel's limit on a command's arguments and environment.
	maxMessage = 64 << 20
	maxFiles   = 32
)

// Conn carries messages over a Unix socket. Any goroutine may send; one at a time may receive.
type Conn struct {
	file    *os.File
	sending sync.Mutex
	// Sender is the process id behind the last message, as the receiver's namespace knows it. Only
	// the end that [Pair] returns as a Conn learns it.
	Sender int
}

// Pair returns efrd's end of a new connection, and the file for efr-sandbox.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	err = errors.Join(unix.SetNonblock(fds[0], true), unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1))
	if err != nil {
		CloseAll(fds[:])
		return nil, nil, err
	}
	return Open(fds[0]), os.NewFile(uintptr(fds[1]), "control"), nil
}

// Open takes over a descriptor.
func Open(fd int) *Conn { return &Conn{file: os.NewFile(uintptr(fd), "control")} }

// Adopt takes over a socket that has been accepted, and closes that.
func Adopt(socket interface {
	File() (*os.File, error)
	Close() error
},
) (*Conn, error) {
	defer socket.Close()
	file, err := socket.File()
	return &Conn{file: file}, err
}

// Close closes the connection.
func (c *Conn) Close() error { return c.file.Close() }

// CloseWrite lets the other end read the end of the stream, which kills a call.
func (c *Conn) CloseWrite() {
	if raw, err := c.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
}

// Quiet reports whether the other end is there and has said nothing.
func (c *Conn) Quiet() (quiet bool) {
	if raw, err := c.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			quiet = ready == 0 && err == nil
		})
	}
	return quiet
}

// Send sends a message and copies of the descriptors.
func (c *Conn) Send(m Message, fds ...int) error {
	data := encode(make([]byte, headerSize, 512), m)
	binary.NativeEndian.PutUint32(data, uint32(len(data)-headerSize))
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	raw, err := c.file.SyscallConn()
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	var sent int
	err = retry(raw.Write, func(fd int) (err error) {
		sent, err = unix.SendmsgN(fd, data, rights, nil, unix.MSG_NOSIGNAL)
		return err
	})
	if err == nil && sent < len(data) {
		_, err = c.file.Write(data[sent:])
	}
	return err
}

// Receive fills in the next message and returns its descriptors, which the caller must close. It
// returns [io.EOF] when the other end has gone.
func (c *Conn) Receive(m Message) ([]int, error) {
	raw, err := c.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var header [headerSize]byte
	control := make([]byte, unix.CmsgSpace(4*maxFiles)+unix.CmsgSpace(unix.SizeofUcred))
	var n, controlSize, flags int
	err = retry(raw.Read, func(fd int) (err error) {
		n, controlSize, flags, _, err = unix.Recvmsg(fd, header[:], control, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if errors.Is(err, unix.ECONNRESET) || (err == nil && n == 0) {
		return nil, io.EOF
	} else if err != nil {
		return nil, err
	}
	fds := c.readControl(control[:controlSize])
	size := binary.NativeEndian.Uint32(header[:])
	switch {
	case flags&unix.MSG_CTRUNC != 0:
		err = unix.EMFILE
	case n != headerSize || size > maxMessage:
		err = errGarbled
	default:
		data := make([]byte, size)
		if _, err = io.ReadFull(c.file, data); err == nil {
			err = decode(data, m)
		}
	}
	if err != nil {
		CloseAll(fds)
		return nil, err
	}
	return fds, nil
}

func (c *Conn) readControl(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for i := range messages {
		if rights, err := unix.ParseUnixRights(&messages[i]); err == nil {
			fds = append(fds, rights...)
		} else if sender, err := unix.ParseUnixCredentials(&messages[i]); err == nil {
			c.Sender = int(sender.Pid)
		}
	}
	return fds
}

// retry makes a system call through the runtime's poller until it neither would block nor was
// interrupted.
func retry(poll func(func(uintptr) bool) error, call func(fd int) error) error {
	var err error
	if pollErr := poll(func(fd uintptr) bool {
		for err = call(int(fd)); errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
		return !errors.Is(err, unix.EAGAIN)
	}); pollErr != nil {
		return pollErr
	}
	return err
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
