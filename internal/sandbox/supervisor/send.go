package supervisor

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxData bounds what one system call sends. A stream takes the rest with the next.
	maxData    = 16 << 20
	maxControl = 64 << 10
	// maxParts is the kernel's limit on the parts of a message, and on the messages of a sendmmsg.
	maxParts = 1024
)

// header and part are msghdr and iovec as they lie in the caller's memory.
type (
	header struct {
		Name                                   uint64
		NameSize, _                            uint32
		Parts, PartCount, Control, ControlSize uint64
		_                                      uint64
	}
	part struct{ Base, Size uint64 }
)

// send carries out sendto, sendmsg and sendmmsg.
func (r *request) send() (int64, error) {
	// Only a Unix datagram socket sends to a path, and a lone thread has nobody to swap its socket for one.
	// Left to the kernel, the message has the caller's own process id, which Chromium's zygote relies on.
	aimable := r.family == unix.AF_UNIX && r.kind == unix.SOCK_DGRAM
	if r.alone && !aimable {
		return 0, errLetRun
	}
	args := r.arguments
	switch r.number {
	case unix.SYS_SENDTO:
		return r.sendParts(header{Name: args[4], NameSize: uint32(args[5])}, []part{{args[1], args[2]}}, args[3])
	case unix.SYS_SENDMSG:
		return r.sendMessage(args[1], args[2])
	}
	return r.sendMessages(args[1], min(uint32(args[2]), maxParts), args[3])
}

// sendMessages sends a list of mmsghdr, each a header and then the count of bytes that were sent.
func (r *request) sendMessages(list uint64, count uint32, flags uint64) (int64, error) {
	headerSize := uint64(binary.Size(header{}))
	for i := range uint64(count) {
		at := list + i*(headerSize+8)
		sent, err := r.sendMessage(at, flags)
		if err == nil {
			err = r.transfer(unix.ProcessVMWritev, at+headerSize, binary.NativeEndian.AppendUint32(nil, uint32(sent)))
		}
		if err != nil && i == 0 {
			return 0, err
		} else if err != nil {
			return int64(i), nil
		}
	}
	return int64(count), nil
}

func (r *request) sendMessage(pointer, flags uint64) (int64, error) {
	headers, err := readAll[header](r, pointer, 1)
	if err != nil {
		return 0, err
	}
	h := headers[0]
	if h.PartCount > maxParts || h.ControlSize > maxControl {
		return 0, unix.EMSGSIZE
	}
	parts, err := readAll[part](r, h.Parts, h.PartCount)
	if err != nil {
		return 0, err
	}
	return r.sendParts(h, parts, flags)
}

func readAll[T any](r *request, address, count uint64) ([]T, error) {
	values := make([]T, count)
	data, err := r.read(address, uint64(binary.Size(values)))
	if err == nil {
		_, err = binary.Decode(data, binary.NativeEndian, values)
	}
	return values, err
}

func (r *request) sendParts(h header, parts []part, flags uint64) (int64, error) {
	if flags&unix.MSG_ZEROCOPY != 0 {
		return 0, unix.ENOBUFS // the kernel would keep the supervisor's memory
	}
	var address, data []byte
	var err error
	if h.Name != 0 {
		if address, err = r.address(h.Name, h.NameSize); err != nil {
			return 0, err
		}
	}
	for _, p := range parts {
		piece, err := r.read(p.Base, min(p.Size, uint64(maxData-len(data))))
		if err != nil {
			return 0, err
		}
		data = append(data, piece...)
	}
	control, err := r.control(h)
	if err != nil {
		return 0, err
	}
	content := unix.Iovec{Base: unsafe.SliceData(data)}
	content.SetLen(len(data))
	message := unix.Msghdr{Name: unsafe.SliceData(address), Namelen: uint32(len(address)), Iov: &content, Iovlen: 1, Control: unsafe.SliceData(control)}
	message.SetControllen(len(control))
	sent, err := uninterrupted(func() (uintptr, uintptr, unix.Errno) {
		return unix.Syscall(unix.SYS_SENDMSG, uintptr(r.socket), uintptr(unsafe.Pointer(&message)), uintptr(flags|unix.MSG_NOSIGNAL))
	})
	if errors.Is(err, unix.EPIPE) && flags&unix.MSG_NOSIGNAL == 0 {
		_ = unix.Tgkill(r.process, int(r.thread), unix.SIGPIPE) // as the kernel would have
	}
	return sent, err
}

// control builds a message's control data anew. The caller's numbers of descriptors would name the
// supervisor's own, so each is taken from the caller. Credentials can only be the supervisor's.
func (r *request) control(h header) ([]byte, error) {
	given, err := r.read(h.Control, h.ControlSize)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(given)
	if err != nil {
		return nil, err
	}
	var control []byte
	for _, m := range messages {
		switch {
		case m.Header.Level != unix.SOL_SOCKET:
		case m.Header.Type == unix.SCM_CREDENTIALS:
			continue
		case m.Header.Type == unix.SCM_RIGHTS:
			for number := m.Data; len(number) >= 4; number = number[4:] {
				own, err := r.take(int32(binary.NativeEndian.Uint32(number)))
				if err != nil {
					return nil, err
				}
				binary.NativeEndian.PutUint32(number, uint32(own))
			}
		}
		if control, err = binary.Append(control, binary.NativeEndian, m.Header); err != nil {
			return nil, err
		}
		padding := unix.CmsgSpace(len(m.Data)) - unix.CmsgLen(len(m.Data))
		control = slices.Concat(control, m.Data, make([]byte, padding))
	}
	return control, nil
}
