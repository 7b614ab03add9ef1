package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// firstFreePort is where ports are counted from when there is no lasting namespace to pick one.
const firstFreePort = 29000

// A socketSource makes TCP sockets in one network namespace. A socket stays in its namespace
// wherever it is handed, so the daemon listens and dials in a box with no relay in between.
type socketSource func(family int) (int, error)

// network is a box's loopback. Under the keeper it is one namespace. With a fresh bubblewrap each
// call has its own, and every listener has a socket in each.
type network struct {
	mu        sync.Mutex
	keeper    *keeper // the one that made ns
	ns        int
	listeners map[int]*listener
	closed    bool
}

// namespace returns a new descriptor of the box's network namespace.
func (n *network) namespace(k *keeper) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.join(k); err != nil {
		return -1, err
	}
	return unix.FcntlInt(uintptr(n.ns), unix.F_DUPFD_CLOEXEC, 0)
}

// join makes the namespace at first use, and again if the keeper had to be restarted.
func (n *network) join(k *keeper) error {
	if n.closed {
		return errClosed
	}
	if n.keeper == k {
		return nil
	}
	ns, err := k.ask(wire.Order{Op: wire.NewNetwork})
	if err != nil {
		return err
	}
	n.leave()
	n.keeper, n.ns = k, ns
	for _, l := range n.listeners {
		err = errors.Join(err, l.attach(n.socket, k.exited))
	}
	return err
}

func (n *network) leave() {
	if n.keeper != nil {
		_ = unix.Close(n.ns)
		n.keeper = nil
	}
}

func (n *network) socket(family int) (int, error) {
	return n.keeper.ask(wire.Order{Op: wire.Socket, Number: family}, n.ns)
}

// serve puts the listeners into the namespace of a call that has its own and has not started yet.
func (n *network) serve(p *Process) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.listeners {
		if err := l.attach(p.socketBeforeStart, p.done); err != nil {
			return err
		}
	}
	return nil
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.leave()
	for _, l := range n.listeners {
		l.stop()
	}
}

// Listen listens on 127.0.0.1 inside the box, for the calls that start from now on. Port 0 picks a
// free one.
func (b *Box) Listen(port int) (net.Listener, error) {
	launcher, err := b.manager.ready()
	if err != nil {
		return nil, err
	}
	n := &b.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := newListener(n, port)
	if k, ok := launcher.(*keeper); ok {
		if err = n.join(k); err == nil {
			err = l.attach(n.socket, k.exited)
		}
	} else if port == 0 {
		for l.port = firstFreePort; n.listeners[l.port] != nil; {
			l.port++
		}
	} else if n.listeners[port] != nil {
		err = syscall.EADDRINUSE
	}
	if err != nil {
		l.stop()
		return nil, fmt.Errorf("listen on port %d in the sandbox: %w", port, err)
	}
	if n.listeners == nil {
		n.listeners = map[int]*listener{}
	}
	n.listeners[l.port] = l
	return l, nil
}

// Dial connects to a port of the box's loopback, on 127.0.0.1 or ::1.
func (b *Box) Dial(ctx context.Context, port int) (net.Conn, error) {
	sources := []socketSource{func(family int) (int, error) {
		b.network.mu.Lock()
		defer b.network.mu.Unlock()
		if b.network.keeper == nil {
			return -1, syscall.ECONNREFUSED
		}
		return b.network.socket(family)
	}}
	for _, p := range b.manager.running(b) {
		if p.ownNetwork {
			sources = append(sources, p.socket)
		}
	}
	var err error
	for _, source := range sources {
		var conn net.Conn
		if conn, err = dialLoopback(ctx, source, port); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("connect to port %d in the sandbox: %w", port, err)
}

func dialLoopback(ctx context.Context, source socketSource, port int) (net.Conn, error) {
	conn, err := connect(ctx, source, unix.AF_INET, &unix.SockaddrInet4{Addr: loopback, Port: port})
	if err != nil {
		if conn, err := connect(ctx, source, unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: port}); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

func connect(ctx context.Context, source socketSource, family int, address unix.Sockaddr) (net.Conn, error) {
	fd, err := source(family)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	// Asking again tells how a connection that was in progress has ended.
	if raw.Write(func(fd uintptr) bool {
		err = unix.Connect(int(fd), address)
		return !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EALREADY)
	}) != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return nil, err
	}
	return net.FileConn(file)
}
