package plan

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// An action is what the kernel does with a system call.
type action uint32

const (
	pass      action = unix.SECCOMP_RET_ALLOW
	refuse    action = unix.SECCOMP_RET_ERRNO | action(unix.EPERM)
	feign     action = unix.SECCOMP_RET_ERRNO // nothing is done, and 0 is returned
	unknown   action = unix.SECCOMP_RET_ERRNO | action(unix.ENOSYS)
	supervise action = unix.SECCOMP_RET_USER_NOTIF
)

// A step applies to a system call if all its tests hold. The first step that applies decides, and a
// call to which none does passes.
type step struct {
	call  string
	tests []test
	then  action
}

// A test compares the masked bits of one word of seccomp_data. It takes 32 bits at a time, as the
// kernel does for an int: a comparison of all 64 is passed by junk in the upper half.
type test struct{ offset, mask, value uint32 }

const (
	// lastKnownCall is mseal. Later ones are refused unseen: several change a file's attributes.
	lastKnownCall = 462
	// The offsets in seccomp_data of the call's number, its architecture and its arguments.
	numberAt, archAt, argumentsAt = 0, 4, 16
	allBits                       = 1<<32 - 1
)

// lowHalf is where the low 32 bits of an argument lie, on a little-endian machine.
func lowHalf(argument int) uint32 { return argumentsAt + 8*uint32(argument) }

func is(argument int, value uint32) test { return test{lowHalf(argument), allBits, value} }
func has(argument int, bits uint32) test { return test{lowHalf(argument), bits, bits} }
func isNull(argument int) []test         { return []test{is(argument, 0), {lowHalf(argument) + 4, allBits, 0}} }

func each(calls string, then action) (steps []step) {
	for call := range strings.FieldsSeq(calls) {
		steps = append(steps, step{call, nil, then})
	}
	return steps
}

func whenIs(call string, argument int, then action, values ...uint32) (steps []step) {
	for _, value := range values {
		steps = append(steps, step{call, []test{is(argument, value)}, then})
	}
	return steps
}

// assemble returns a filter as the kernel takes it. Its inputs are constants, so it panics on an error.
func assemble(steps ...[]step) string {
	machine := must(arch.GetInfo(""))
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(machine.ID), SkipTrue: 1},
		bpf.RetConstant{Val: uint32(unknown)},
		bpf.LoadAbsolute{Off: numberAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: lastKnownCall, SkipTrue: 1},
		bpf.RetConstant{Val: uint32(unknown)},
	}
	for _, s := range slices.Concat(steps...) {
		if number, onThisMachine := machine.SyscallNames[s.call]; onThisMachine {
			body := s.body()
			program = append(program, bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: uint32(number), SkipTrue: uint8(len(body))})
			program = append(program, body...)
		}
	}
	program = append(program, bpf.RetConstant{Val: uint32(pass)})
	return string(must(binary.Append(nil, binary.NativeEndian, must(bpf.Assemble(program)))))
}

// body returns the step's action, or ends with the call's number loaded again, for the next step.
func (s step) body() (body []bpf.Instruction) {
	const perTest = 3
	for i, t := range s.tests {
		laterTests := len(s.tests) - 1 - i
		body = append(body,
			bpf.LoadAbsolute{Off: t.offset, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: t.mask},
			bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: t.value, SkipTrue: uint8(perTest*laterTests + 1)})
	}
	body = append(body, bpf.RetConstant{Val: uint32(s.then)})
	if len(s.tests) > 0 {
		body = append(body, bpf.LoadAbsolute{Off: numberAt, Size: 4})
	}
	return body
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
