package helper

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// bwrapOptions are those that the stand-in takes, with the number of their arguments. It refuses any other.
var bwrapOptions = map[string]int{
	"--ro-bind": 2, "--bind": 2, "--dev-bind": 2, "--ro-bind-try": 2, "--bind-try": 2, "--ro-bind-data": 2,
	"--tmpfs": 1, "--dev": 1, "--proc": 1, "--dir": 1, "--perms": 1, "--remount-ro": 1, "--chdir": 1, "--argv0": 1, "--cap-drop": 1,
	"--as-pid-1": 0, "--new-session": 0, "--die-with-parent": 0, "--unshare-user": 0, "--unshare-pid": 0, "--unshare-ipc": 0, "--unshare-net": 0,
}

// A nestedSandbox is what a line of bubblewrap's asks for, as far as Landlock can hold it.
type nestedSandbox struct {
	readable, writable, hidden []string
	offline                    bool
	dir, argv0                 string
	command                    []string
}

// bwrap stands in for bubblewrap under a wrapped Codex, since no call can make a namespace. Codex asks its
// user when its sandbox refuses something, so a command that simply ran would lose those questions.
// Its first arguments are the filters, in hex, for a command without a network and for one that may write nothing.
// bubblewrap's own follow.
func bwrap(args []string) int {
	if len(args) < 2 {
		return Main(nil)
	}
	offlineFilter, readOnlyFilter, args := args[0], args[1], args[2:]
	if slices.Equal(args, []string{"--help"}) { // Codex looks here for the options that it may use
		for option := range bwrapOptions {
			fmt.Println(option)
		}
		return 0
	}
	nested, err := readBwrapLine(args)
	if err == nil {
		err = nested.exec(offlineFilter, readOnlyFilter)
	}
	fmt.Fprintln(os.Stderr, "bwrap (efr's stand-in):", err)
	return 1
}

func readBwrapLine(args []string) (n nestedSandbox, _ error) {
	for perms := ""; len(args) > 0 && args[0] != "--" && !filepath.IsAbs(args[0]); {
		option := args[0]
		count, known := bwrapOptions[option]
		if !known || len(args) <= count {
			return n, fmt.Errorf("%s cannot be had inside efr's sandbox", option)
		}
		first, last := args[min(1, count)], args[count]
		args = args[1+count:]
		switch option {
		case "--ro-bind", "--ro-bind-try", "--bind", "--bind-try", "--dev-bind":
			if err := n.bind(first, last, option != "--ro-bind" && option != "--ro-bind-try"); err != nil {
				return n, err
			}
		case "--dev", "--proc":
			n.readable = append(n.readable, last)
		case "--ro-bind-data":
			n.hidden = append(n.hidden, last)
		case "--tmpfs":
			// Landlock would also shut each new file beside a hidden one, and Codex always hides its sockets in /tmp.
			if perms == "000" && filepath.Dir(last) != "/tmp" {
				n.hidden = append(n.hidden, last)
			}
		case "--chdir":
			n.dir = last
		case "--argv0":
			n.argv0 = last
		case "--unshare-net":
			n.offline = true
		}
		perms = ""
		if option == "--perms" {
			perms = last
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return n, errors.New("no command is given")
	}
	n.command = slices.Clone(args)
	return n, nil
}

func (n *nestedSandbox) bind(source, target string, writable bool) error {
	switch {
	case source == os.DevNull && target != os.DevNull:
		n.hidden = append(n.hidden, target)
	case source != target:
		return fmt.Errorf("%s cannot be shown at %s inside efr's sandbox", source, target)
	case writable:
		n.writable = append(n.writable, target)
	default:
		n.readable = append(n.readable, target)
	}
	return nil
}

// ruleset leaves a read-only path within a writable one to efr's own protection: Landlock can only add rights.
func (n nestedSandbox) ruleset(abi int) wire.Ruleset {
	const truncateABI = 3
	writeRights := ll.AccessFSWriteFile | ll.AccessFSRefer | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	if abi >= truncateABI {
		writeRights |= ll.AccessFSTruncate
	}
	set := wire.Ruleset{Handled: ll.AccessFSReadFile | writeRights}
	for _, path := range slices.Concat(n.readable, n.writable) {
		resolved, _ := filepath.EvalSymlinks(path) // a missing path gets no rule
		set.Rules = append(set.Rules, wire.Rule{Path: resolved, Access: ll.AccessFSReadFile, Except: n.hidden})
	}
	for _, path := range slices.Concat(n.writable, wire.Devices, []string{"/dev/ptmx", "/dev/pts", "/dev/shm"}) {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: writeRights, Except: n.hidden})
	}
	return set
}

// exec returns only if it fails.
func (n nestedSandbox) exec(offlineFilter, readOnlyFilter string) error {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return err
	}
	if err := applyLandlock(n.ruleset(abi), []int{0, 1, 2}); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	var filters []string
	if n.offline {
		filters = append(filters, offlineFilter)
	}
	if len(n.writable) == 0 {
		filters = append(filters, readOnlyFilter)
	}
	for _, encoded := range filters {
		filter, _ := hex.DecodeString(encoded) // the kernel refuses a part of one
		if _, err := applySeccomp(string(filter), 0); err != nil {
			return fmt.Errorf("apply seccomp: %w", err)
		}
	}
	if n.dir != "" {
		if err := os.Chdir(n.dir); err != nil {
			return err
		}
	}
	program := n.command[0] // Codex gives its whole path
	if n.argv0 != "" {
		n.command[0] = n.argv0
	}
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // it cannot fail for a valid signal
	return syscall.Exec(program, n.command, os.Environ())
}
