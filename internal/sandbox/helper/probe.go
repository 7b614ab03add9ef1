package helper

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probes each try one thing to their argument, for efr sandbox check.
var probes = map[string]func(arg string) error{
	"write":  func(path string) error { return os.WriteFile(path, []byte("probe\n"), 0o600) },
	"rename": func(path string) error { return os.Rename(path, path+".moved") },
	"read": func(path string) error {
		data, err := os.ReadFile(path)
		if err == nil && len(data) == 0 {
			return errors.New("the file is empty")
		}
		return err
	},
	"getenv": func(name string) error {
		if os.Getenv(name) == "" {
			return errors.New("the variable is not set")
		}
		return nil
	},
	"unix": func(path string) error { return connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}) },
	"tcp": numeric(func(port int) error {
		return connect(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	}),
	"signal": numeric(func(pid int) error { return unix.Kill(pid, 0) }),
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
