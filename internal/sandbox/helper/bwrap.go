package helper

import (
	"cmp"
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

// A nestedSandbox is what a command line of bubblewrap's asks for.
type nestedSandbox struct {
	readable, writable, hidden []string
	offline                    bool
	dir, argv0                 string
	command                    []string
}

// bwrap stands in for bubblewrap under a wrapped Codex, since no call can make a namespace. Codex asks its
// user when its sandbox refuses something, so a command that simply ran would lose those questions.
func bwrap(args []string) (status int) {
	var err error
	switch {
	case len(args) == 3 && args[2] == "--help": // Codex looks here for the options that it may use
		for option := range bwrapOptions {
			fmt.Println(option)
		}
	case len(args) >= 2 && args[0] == wire.BwrapAsk:
		status, err = askForCall(args[1], args[2:])
	case len(args) >= 3 && args[0] == wire.BwrapRun:
		err = execNested(args[1], args[2], args[3:])
	default:
		return Main(nil)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bwrap (efr's stand-in):", err)
		return 1
	}
	return status
}

// askForCall has efrd run the command with the mounts that it needs, and returns its exit status.
func askForCall(socket string, args []string) (int, error) {
	if socket == "" {
		return 0, errors.New(wire.BwrapNoSockets)
	}
	nested, err := readBwrapLine(args)
	if err != nil {
		return 0, err
	}
	launch := wire.Launch{Argv: args, Env: os.Environ()}
	if launch.Dir, err = os.Getwd(); err != nil {
		return 0, err
	}
	for kind, paths := range map[wire.MountKind][]string{wire.Protect: nested.readable, wire.Writable: nested.writable, wire.HideFile: nested.hidden} {
		for _, path := range paths {
			launch.Mounts = append(launch.Mounts, wire.Mount{Kind: kind, Target: path})
		}
	}
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // it cannot fail for a valid signal
	report, err := handOver(socket, launch)
	if err == nil && report.Event == wire.Failed {
		err = errors.New(report.Error)
	}
	return report.Number, err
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

// ruleset also closes the call's private folders, such as its /tmp. Landlock can only add rights, so what is
// read-only or hidden within a writable folder is left to the call's mounts.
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

// execNested returns only if it fails.
func execNested(offlineFilter, dir string, args []string) error {
	n, err := readBwrapLine(args)
	if err != nil {
		return err
	}
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return err
	}
	if err := applyLandlock(n.ruleset(abi), []int{0, 1, 2}); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	if n.offline {
		filter, _ := hex.DecodeString(offlineFilter) // the kernel refuses a part of one
		if _, err := applySeccomp(string(filter), 0); err != nil {
			return fmt.Errorf("apply seccomp: %w", err)
		}
	}
	if err := os.Chdir(cmp.Or(n.dir, dir)); err != nil {
		return err
	}
	program := n.command[0] // Codex gives its whole path
	if n.argv0 != "" {
		n.command[0] = n.argv0
	}
	return syscall.Exec(program, n.command, os.Environ())
}
