package proctree

import (
	"cmp"
	"os"
	"strconv"
	"strings"
)

// TCPSocket is a socket by its two ports.
type TCPSocket struct {
	Local, Remote int
	Listening     bool
}

// TCPSockets lists the TCP sockets that some processes of one network namespace have open.
func TCPSockets(pids []int) (sockets []TCPSocket) {
	open, holder := map[string]bool{}, 0
	for _, pid := range pids {
		entries, _ := os.ReadDir(File(pid, "fd")) // it has just ended
		for _, entry := range entries {
			link, _ := os.Readlink(File(pid, "fd/"+entry.Name())) // it has just been closed
			if inode, isSocket := strings.CutPrefix(link, "socket:["); isSocket {
				open[strings.TrimSuffix(inode, "]")] = true
				holder = cmp.Or(holder, pid)
			}
		}
	}
	if holder == 0 {
		return nil
	}
	const local, remote, state, inode, listening = 1, 2, 3, 9, "0A" // see proc_net(5)
	for _, name := range []string{"net/tcp", "net/tcp6"} {
		table, _ := os.ReadFile(File(holder, name)) // IPv6 may be off
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > inode && open[f[inode]] {
				sockets = append(sockets, TCPSocket{hexPort(f[local]), hexPort(f[remote]), f[state] == listening})
			}
		}
	}
	return sockets
}

func hexPort(address string) int {
	_, digits, _ := strings.Cut(address, ":")
	port, _ := strconv.ParseUint(digits, 16, 16) // the kernel wrote it
	return int(port)
}
