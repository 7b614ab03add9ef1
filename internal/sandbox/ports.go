package sandbox

import (
	"net"
	"slices"

	"github.com/efr-dev/efr/internal/proctree"
)

// Ports lists the TCP ports on which the call's processes listen.
func (p *Process) Ports() ([]int, error) {
	sockets, err := p.sockets()
	var ports []int
	for _, s := range sockets {
		if s.Listening {
			ports = append(ports, s.Local)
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
	return ok && ok2 && slices.Contains(sockets, proctree.TCPSocket{Local: theirs.Port, Remote: ours.Port})
}

// sockets lists the TCP sockets that the call's processes have open.
func (p *Process) sockets() ([]proctree.TCPSocket, error) {
	p.owning.Lock()
	defer p.owning.Unlock()
	if p.released {
		return nil, nil // the helper may run another call by now
	}
	pids, err := proctree.Descendants(p.helperPID)
	return proctree.TCPSockets(pids), err
}
