package sandbox

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/proctree"
)

// tcpListen is the state of a listening socket in /proc/net/tcp.
const tcpListen = "0A"

type tcpSocket struct {
	local, remote int // ports
	listening     bool
}

// Ports lists the TCP ports on which the call's processes listen.
func (p *Process) Ports() ([]int, error) {
	sockets, err := p.sockets()
	var ports []int
	for _, s := range sockets {
		if s.listening {
			ports = append(ports, s.local)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports), err
}

// Owns reports whether a connection accepted from [Box.Listen] comes from this call. It takes some
// milliseconds.
func (p *Process) Owns(conn net.Conn) bool {
	theirs, ok := conn.RemoteAddr().(*net.TCPAddr)
	ours, ok2 := conn.LocalAddr().(*net.TCPAddr)
	sockets, _ := p.sockets() // none are found after an error
	return ok && ok2 && slices.Contains(sockets, tcpSocket{local: theirs.Port, remote: ours.Port})
}

// sockets lists the TCP sockets that the call's processes have open.
func (p *Process) sockets() ([]tcpSocket, error) {
	p.owning.Lock()
	defer p.owning.Unlock()
	if p.released {
		return nil, nil // the helper may run another call by now
	}
	pids, err := proctree.Descendants(p.helperPID)
	if err != nil {
		return nil, err
	}
	open, holder := map[string]bool{}, 0
	for _, pid := range pids {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		entries, _ := os.ReadDir(dir) // it has just ended
		for _, entry := range entries {
			if link, _ := os.Readlink(dir + entry.Name()); strings.HasPrefix(link, "socket:[") {
				open[strings.Trim(link, "socket:[]")] = true
				if holder == 0 {
					holder = pid
				}
			}
		}
	}
	if holder == 0 {
		return nil, nil
	}
	var sockets []tcpSocket
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", holder, name)) // IPv6 may be off
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 9 && open[f[9]] {
				sockets = append(sockets, tcpSocket{hexPort(f[1]), hexPort(f[2]), f[3] == tcpListen})
			}
		}
	}
	return sockets, nil
}

func hexPort(address string) int {
	_, digits, _ := strings.Cut(address, ":")
	port, _ := strconv.ParseUint(digits, 16, 16) // the kernel wrote it
	return int(port)
}
