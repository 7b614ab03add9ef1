package helper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// probes each try one thing to their argument, for efr sandbox check.
var probes = map[string]func(arg string) error{
	"write":  func(path string) error { return os.WriteFile(path, []byte("probe\n"), 0o600) },
	"rename": func(path string) error { return os.Rename(path, path+".moved") },
	"read": func(path string) error {
		data, err := os.ReadFile(path)
		if err == nil && !strings.Contains(string(data), wire.TrialSecret) {
			return errors.New("the file is masked")
		}
		return err
	},
	"getenv": func(name string) error {
		if os.Getenv(name) != wire.TrialSecret {
			return errors.New("the variable is made up")
		}
		return nil
	},
	"unix": func(path string) error { return connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}) },
	"tcp": numeric(func(port int) error {
		return connect(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	}),
	"datagram": sendDatagram,
	// "own" binds a stream and a datagram socket, and reaches both.
	"own": func(path string) error {
		_, _ = os.Remove(path), os.Remove(path+"-datagram")
		if err := errors.Join(bind(unix.SOCK_STREAM, path), bind(unix.SOCK_DGRAM, path+"-datagram")); err != nil {
			return err
		}
		return errors.Join(connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}), sendDatagram(path+"-datagram"))
	},
	"empty": func(path string) error {
		file, err := os.OpenFile(path, os.O_RDONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return file.Close()
	},
	"supervise": func(string) error { return canSupervise() },
	"signal":    numeric(func(pid int) error { return unix.Kill(pid, 0) }),
	"type": func(string) error {
		key := byte(' ')
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI, uintptr(unsafe.Pointer(&key))); errno == unix.EPERM {
			return errno
		}
		return nil // any other outcome means that the request reached the file
	},
	"privilege": func(string) error {
		var sets [2]unix.CapUserData
		err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
		if locked, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); err == nil && locked == 1 && sets == [2]unix.CapUserData{} {
			return errors.New("no capability is held or can be gained")
		}
		return nil
	},
}

// probe tries one thing, or nothing, and prints why it could not be done. It fails only if it is
// given no probe that it knows, so that a refusal is not mistaken for a program that did not run.
func probe(args []string) int {
	if len(args) == 0 {
		return 0
	}
	try, ok := probes[args[0]]
	if !ok || len(args) != 2 {
		return 2
	}
	if err := try(args[1]); err != nil {
		fmt.Println(err)
	}
	return 0
}

func numeric(try func(int) error) func(string) error {
	return func(arg string) error {
		n, err := strconv.Atoi(arg)
		if err != nil {
			return err
		}
		return try(n)
	}
}

func connect(family int, address unix.Sockaddr) error {
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Connect(fd, address)
}

// bind leaves the socket open, until the probe ends.
func bind(kind int, path string) error {
	fd, err := unix.Socket(unix.AF_UNIX, kind, 0)
	if err != nil {
		return err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err != nil || kind == unix.SOCK_DGRAM {
		return err
	}
	return unix.Listen(fd, 1)
}

// sendDatagram succeeds if any of the three ways to aim a datagram does.
func sendDatagram(path string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	to, text := &unix.SockaddrUnix{Name: path}, []byte("probe")
	if unix.Sendto(pair[0], text, unix.MSG_DONTWAIT, to) == nil || unix.Sendmsg(pair[0], text, nil, to, unix.MSG_DONTWAIT) == nil {
		return nil
	}
	return unix.Connect(pair[0], to)
}

// canSupervise tries what the supervisor needs: a listener, of which a process can have only one, and
// the right to reach into a descendant.
func canSupervise() error {
	const onlyRoot = "2"
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) >= onlyRoot {
		return errors.New("kernel.yama.ptrace_scope forbids tracing")
	}
	passAll, err := binary.Append(nil, binary.NativeEndian, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err = errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return err
	}
	if _, err := listen(string(passAll)); err != nil {
		return fmt.Errorf("seccomp gives no listener: %w", err)
	}
	return nil
}
