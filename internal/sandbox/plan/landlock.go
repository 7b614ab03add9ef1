package plan

import (
	"github.com/efr-dev/efr/internal/sandbox/wire"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// The Landlock ABIs that first hold a promise by themselves. Below each, the filter and the supervisor do.
const (
	referABI    = 2
	truncateABI = 3
	ioctlABI    = 5
	signalABI   = 6
	// SocketABI is the first that knows Unix sockets.
	SocketABI = 9
)

// The Landlock rights, as efr groups them. Listing and executing are never restricted.
const (
	readRights  = ll.AccessFSReadFile
	writeRights = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock |
		ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	deviceRights  = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	connectRights = ll.AccessFSResolveUnix
)

// ruleset returns one with no rules that handles all that a Landlock ABI can.
func ruleset(abi, scoped int) wire.Ruleset {
	if abi < 1 {
		return wire.Ruleset{}
	}
	set := wire.Ruleset{Handled: writeRights | deviceRights | connectRights | ll.AccessFSMakeChar | ll.AccessFSMakeBlock}
	for since, right := range map[int]int{
		referABI: ll.AccessFSRefer, truncateABI: ll.AccessFSTruncate, ioctlABI: ll.AccessFSIoctlDev, SocketABI: connectRights,
	} {
		if abi < since {
			set.Handled &^= right
		}
	}
	if abi >= signalABI {
		set.Scoped = scoped
	}
	return set
}

func allow(set *wire.Ruleset, access int, paths ...string) {
	for _, path := range paths {
		set.Rules = append(set.Rules, wire.Rule{Path: path, Access: access})
	}
}
