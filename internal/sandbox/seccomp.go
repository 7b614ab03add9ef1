package sandbox

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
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

const (
	// lastKnownCall is mseal. Later ones are refused unseen: several change a file's attributes.
	lastKnownCall = 462
	// The offsets in seccomp_data of the call's number, its architecture and the low half of its
	// second argument, on a little-endian machine.
	numberAt, archAt, secondArgumentAt = 0, 4, 24
	// fsIocFSSetXattr is FS_IOC_FSSETXATTR.
	fsIocFSSetXattr = 0x401c5820
)

// typing are the ioctls that put input into a terminal.
var typing = []uint32{unix.TIOCSTI, unix.TIOCLINUX}

var sandboxFilter = sync.OnceValue(func() string {
	return assemble(forbidden, typing, socketsBut(unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK))
})

// heldFilters holds the filter without Unix sockets and the one with them. Landlock's TCP rules miss
// Multipath TCP, so the network is shut here, by family.
var heldFilters = map[bool]func() string{
	false: sync.OnceValue(func() string {
		// A datagram socket can be aimed at any path, even one of a pair.
		datagrams := seccomp.NameWithConditions{Name: "socketpair", Conditions: seccomp.ArgumentConditions{
			{Argument: 1, Operation: seccomp.BitsSet, Value: unix.SOCK_DGRAM},
		}}
		return assembleHeld(socketsBut(unix.AF_NETLINK), datagrams)
	}),
	true: sync.OnceValue(func() string { return assembleHeld(socketsBut(unix.AF_NETLINK, unix.AF_UNIX)) }),
}

// heldFilter allows Unix sockets only where Landlock decides what they reach.
func heldFilter(unixSockets bool) string { return heldFilters[unixSockets]() }

func assembleHeld(conditional ...seccomp.NameWithConditions) string {
	return assemble(forbidden+" "+changing, slices.Concat(typing, []uint32{unix.FS_IOC_SETFLAGS, fsIocFSSetXattr}), conditional...)
}

func socketsBut(families ...uint64) seccomp.NameWithConditions {
	call := seccomp.NameWithConditions{Name: "socket"}
	for _, family := range families {
		call.Conditions = append(call.Conditions, seccomp.Condition{Operation: seccomp.NotEqual, Value: family})
	}
	return call
}

// assemble returns a filter as the kernel takes it. Its inputs are constants, so it panics on an error.
func assemble(refused string, ioctls []uint32, conditional ...seccomp.NameWithConditions) string {
	machine := must(arch.GetInfo(""))
	present := func(names string) []string {
		return slices.DeleteFunc(strings.Fields(names), func(name string) bool {
			_, ok := machine.SyscallNames[name]
			return !ok
		})
	}
	for _, name := range []string{"clone", "unshare"} {
		conditional = append(conditional, seccomp.NameWithConditions{Name: name, Conditions: seccomp.ArgumentConditions{
			{Operation: seccomp.BitsSet, Value: unix.CLONE_NEWUSER},
		}})
	}
	// The limits of the call's helper would pass to the next call.
	conditional = append(conditional, seccomp.NameWithConditions{Name: "prlimit64", Conditions: seccomp.ArgumentConditions{
		{Argument: 0, Operation: seccomp.NotEqual}, {Argument: 2, Operation: seccomp.NotEqual},
	}})
	policy := seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{
		{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: present(missing)},
		{Action: seccomp.ActionErrno, Names: present(refused), NamesWithCondtions: conditional},
	}}
	program := slices.Concat(preamble(uint32(machine.ID), ioctls), must(policy.Assemble()))
	return string(must(binary.Append(nil, binary.NativeEndian, must(bpf.Assemble(program)))))
}

// preamble does what the library cannot. That would let another architecture's calls pass, and
// compares all 64 bits of an ioctl's request, of which the kernel reads 32.
func preamble(machine uint32, ioctls []uint32) []bpf.Instruction {
	unknown := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: machine, SkipTrue: 1},
		unknown,
		bpf.LoadAbsolute{Off: numberAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: lastKnownCall, SkipTrue: 1},
		unknown,
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.SYS_IOCTL, SkipTrue: uint8(1 + 2*len(ioctls))},
		bpf.LoadAbsolute{Off: secondArgumentAt, Size: 4},
	}
	for _, request := range ioctls {
		program = append(program,
			bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: request, SkipTrue: 1},
			bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	return program
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
