package helper

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// fileRights are the Landlock rights that a rule on something other than a directory may have.
const fileRights = ll.AccessFSExecute | ll.AccessFSWriteFile | ll.AccessFSReadFile | ll.AccessFSTruncate |
	ll.AccessFSIoctlDev | ll.AccessFSResolveUnix

// confineThread takes away this thread's rights, and so those of the command that it starts.
// go-landlock's own Restrict would confine the supervisor too.
func (c *command) confineThread(launch *wire.Launch, files []int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if err := dropCapabilities(uint32(launch.KeepCaps)); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if launch.Landlock.Handled != 0 {
		if err := applyLandlock(launch.Landlock, files); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	// The filters come last, since they refuse calls that the steps above make.
	if err := c.applyFilter(launch.Filter); err != nil {
		return fmt.Errorf("apply seccomp: %w", err)
	}
	if launch.Supervised != "" {
		listener, err := listen(launch.Supervised)
		if err != nil {
			return fmt.Errorf("start the supervisor: %w", err)
		}
		c.listener, c.sockets = listener, launch.Sockets
	}
	return nil
}

// applyFilter filters this thread. An init can do its own work under the sandbox's filter, so it
// takes that on for good, and the kernel compiles it only once.
func (c *command) applyFilter(filter string) (err error) {
	switch {
	case c.role != wire.Init:
		_, err = applySeccomp(filter, 0)
	case filter == "" || filter != c.filter:
		c.filter = filter
		_, err = applySeccomp(filter, unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	}
	return err
}

// listen filters this thread, and returns the file on which its supervised calls arrive. Once the
// supervisor has taken a call, only a fatal signal interrupts it: a restart would send a message twice.
func listen(filter string) (*os.File, error) {
	fd, err := applySeccomp(filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if err != nil {
		return nil, err
	}
	return os.NewFile(fd, "listener"), nil
}

// emptyBoundingSet keeps every program that this thread starts from having a capability.
func emptyBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			return nil // past the last one
		} else if err != nil {
			return fmt.Errorf("drop capabilities: %w", err)
		}
	}
}

func dropCapabilities(keep uint32) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	keep &= sets[0].Permitted
	sets = [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&header, &sets[0])
}

func applySeccomp(filter string, flags uintptr) (uintptr, error) {
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData([]byte(filter)))),
	}
	// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down.
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

type ruleset struct {
	fd      int
	handled int
}

func applyLandlock(rules wire.Ruleset, files []int) error {
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: uint64(rules.Handled), Scoped: uint64(rules.Scoped)}, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	set := ruleset{fd: fd, handled: rules.Handled}
	for _, rule := range rules.Rules {
		if rule.OfMask {
			set.allowMask(rule)
			continue
		}
		var except []string
		for _, path := range rule.Except {
			if below, ok := strings.CutPrefix(path, strings.TrimSuffix(rule.Path, "/")+"/"); ok {
				except = append(except, below)
			}
		}
		if err := set.allowPath(unix.AT_FDCWD, rule.Path, rule.Access, except); err != nil {
			return fmt.Errorf("%s: %w", rule.Path, err)
		}
	}
	for _, file := range files {
		set.allowReopening(file)
	}
	return ll.LandlockRestrictSelf(fd, 0)
}

// allowPath allows a path, less the relative paths in except. A link needs no rule: what counts is
// where it leads.
func (s ruleset) allowPath(dir int, path string, access int, except []string) error {
	fd, err := safepath.Pin(dir, path)
	if absent(err) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if len(except) > 0 && isDir(fd) {
		return s.allowEntries(fd, access, except)
	}
	return s.allow(fd, access)
}

func (s ruleset) allowEntries(dir, access int, except []string) error {
	whole, inside := map[string]bool{}, map[string][]string{}
	for _, path := range except {
		if name, rest, deeper := strings.Cut(path, "/"); deeper {
			inside[name] = append(inside[name], rest)
		} else {
			whole[name] = true
		}
	}
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	listing := os.NewFile(uintptr(fd), "directory")
	defer listing.Close()
	names, err := listing.Readdirnames(0)
	for _, name := range names {
		if whole[name] {
			continue
		}
		if err := s.allowPath(dir, name, access, inside[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return err
}

// allowMask puts a rule on the mask itself.
func (s ruleset) allowMask(rule wire.Rule) {
	if fd, err := safepath.Pin(unix.AT_FDCWD, rule.Path); err == nil {
		if isMask, _ := isMount(fd, ""); isMask {
			_ = s.allow(fd, rule.Access) // the mask then cannot be read either
		}
		_ = unix.Close(fd)
	}
}

// allowReopening makes /dev/stdout and its kin work, in the mode that the file is open in.
func (s ruleset) allowReopening(fd int) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || isDir(fd) {
		return
	}
	access := ll.AccessFSIoctlDev
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		access |= ll.AccessFSReadFile
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		access |= ll.AccessFSWriteFile | ll.AccessFSTruncate
	}
	_ = s.allow(fd, access) // pipes and sockets take no rule, and need none
}

func (s ruleset) allow(fd, access int) error {
	access &= s.handled
	if access&^fileRights != 0 && !isDir(fd) {
		access &= fileRights
	}
	if access == 0 {
		return nil
	}
	err := ll.LandlockAddPathBeneathRule(s.fd, &ll.PathBeneathAttr{AllowedAccess: uint64(access), ParentFd: fd}, 0)
	if errors.Is(err, unix.EBADFD) {
		return nil // a file of the kernel's own, such as a namespace
	}
	return err
}
