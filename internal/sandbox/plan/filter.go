package plan

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// forbidden are the system calls that no confined call needs: they reach the user's keyring, or open
// parts of the kernel that are common ways out of a sandbox. Mounting and joining a namespace take a
// capability, which a call neither has nor can get from a user namespace of its own.
const forbidden = `add_key keyctl request_key bpf perf_event_open userfaultfd open_by_handle_at syslog
	kexec_load kexec_file_load init_module finit_module delete_module swapon swapoff reboot acct`

// missing are answered as an old kernel would, so that programs fall back. A filter cannot see the
// flags of clone3, nor the calls that io_uring makes.
const missing = "clone3 io_uring_setup io_uring_enter io_uring_register"

// changing are the calls that change a file or another process in ways that Landlock does not see.
// In the sandbox, read-only mounts and namespaces stop them.
const changing = `chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat
	setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr truncate
	setns ptrace process_vm_readv process_vm_writev pidfd_getfd
	shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open mq_unlink`

// signalling are the calls that send a signal to the process that their first argument names.
const signalling = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"

// fsIocFSSetXattr is FS_IOC_FSSETXATTR.
const fsIocFSSetXattr = 0x401c5820

// confined is what holds for every confined call.
func confined() []step {
	return slices.Concat(
		each(missing, unknown), each(forbidden, refuse),
		// These put input into a terminal.
		whenIs("ioctl", 1, refuse, unix.TIOCSTI, unix.TIOCLINUX),
		[]step{
			{"clone", []test{has(0, unix.CLONE_NEWUSER)}, refuse},
			{"unshare", []test{has(0, unix.CLONE_NEWUSER)}, refuse},
			// The limits of the call's helper would pass to the next call.
			{"prlimit64", []test{is(0, 0)}, pass},
			{"prlimit64", isNull(2), pass},
			{"prlimit64", nil, refuse},
		},
	)
}

// onlyFamilies refuses every other kind of socket. Landlock's TCP rules miss Multipath TCP, so a call
// with no network namespace is kept from the network here.
func onlyFamilies(families ...uint32) []step {
	steps := append(whenIs("socket", 0, pass, families...), step{"socket", nil, refuse})
	if slices.Contains(families, unix.AF_UNIX) {
		return steps
	}
	// A datagram socket can be aimed at any path, even one of a pair. SOCK_RAW makes one too.
	const typeMask = 0xf
	for _, connected := range []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		steps = append(steps, step{"socketpair", []test{{lowHalf(1), typeMask, connected}}, pass})
	}
	return append(steps, step{"socketpair", nil, refuse})
}

var (
	sandboxFilter = sync.OnceValue(func() string {
		return assemble(confined(), onlyFamilies(unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK))
	})
	sandboxFilterWithoutUnix = sync.OnceValue(func() string {
		return assemble(confined(), onlyFamilies(unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK))
	})
)

// OfflineFilter keeps a command inside the sandbox from the proxy too.
func OfflineFilter() string { return assemble(onlyFamilies(unix.AF_UNIX, unix.AF_NETLINK)) }

// socketCalls hands the supervisor every call that can name a socket's address.
var socketCalls = sync.OnceValue(func() string {
	return assemble(each("connect sendmsg sendmmsg", supervise), []step{
		{"sendto", isNull(4), pass},
		{"sendto", nil, supervise},
		// The supervisor relies on this: a process with one thread shares its descriptors with nobody.
		{"clone", []test{{lowHalf(0), unix.CLONE_FILES | unix.CLONE_THREAD, unix.CLONE_FILES}}, refuse},
	})
})

// signalCalls hands the supervisor every call that signals a process.
var signalCalls = sync.OnceValue(func() string { return assemble(each(signalling, supervise)) })

func heldFilter(k Kernel, feignChmod bool) string {
	var feigned []step
	if feignChmod {
		feigned = each("fchmodat", feign)
	}
	steps := slices.Concat(confined(), feigned, each(changing, refuse), whenIs("ioctl", 1, refuse, unix.FS_IOC_SETFLAGS, fsIocFSSetXattr))
	if k.ABI >= SocketABI {
		steps = append(steps, onlyFamilies(unix.AF_NETLINK, unix.AF_UNIX)...)
	} else {
		steps = append(steps, onlyFamilies(unix.AF_NETLINK)...)
	}
	if k.ABI < signalABI {
		steps = append(steps, noSignals(k)...)
	}
	if k.ABI < truncateABI {
		steps = append(steps, noTruncation()...)
	}
	return assemble(steps)
}

// noSignals shuts the ways to signal a process that the supervisor does not see: through a pidfd, and
// by making it the owner of a file, which is then signalled when the file is ready.
func noSignals(k Kernel) []step {
	const fioSetOwn = 0x8901
	steps := slices.Concat(
		each("pidfd_send_signal", unknown),
		whenIs("fcntl", 1, refuse, unix.F_SETOWN, unix.F_SETOWN_EX),
		whenIs("ioctl", 1, refuse, fioSetOwn, unix.SIOCSPGRP),
	)
	if k.Supervisor {
		return steps
	}
	// Process 0 is the caller's own group, which lies in the call's own session.
	return slices.Concat(steps, whenIs("kill", 0, pass, 0), each(signalling, refuse))
}

// noTruncation lets O_TRUNC pass only with a mode that writes, which Landlock then judges.
func noTruncation() []step {
	steps := each("openat2", unknown) // its flags lie in memory
	for _, open := range []struct {
		call  string
		flags int
	}{{"open", 1}, {"openat", 2}} {
		for _, writesNothing := range []uint32{unix.O_RDONLY, unix.O_ACCMODE} {
			truncates := test{lowHalf(open.flags), unix.O_TRUNC | unix.O_ACCMODE, unix.O_TRUNC | writesNothing}
			steps = append(steps, step{open.call, []test{truncates}, refuse})
		}
	}
	return steps
}
