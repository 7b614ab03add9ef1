package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// acceptPause is how long a listener waits when the daemon is out of descriptors.
const acceptPause = 50 * time.Millisecond

var loopback = [4]byte{127, 0, 0, 1}

// listener accepts the connections to one port, in all the namespaces of a box.
type listener struct {
	network *network
	port    int
	conns   chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
	sockets sync.WaitGroup
}

func newListener(n *network, port int) *listener {
	l := &listener{network: n, port: port, conns: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// attach listens in one more namespace, until that is gone.
func (l *listener) attach(source socketSource, gone <-chan struct{}) error {
	fd, err := source(unix.AF_INET)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback, Port: l.port}); err != nil {
		return err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return err
	}
	socket, err := net.FileListener(file)
	if err != nil {
		return err
	}
	if address, ok := socket.Addr().(*net.TCPAddr); ok && l.port == 0 {
		l.port = address.Port
	}
	go l.accept(socket)
	l.sockets.Go(func() {
		select {
		case <-gone:
		case <-l.ctx.Done():
		}
		_ = socket.Close()
	})
	return nil
}

func (l *listener) accept(socket net.Listener) {
	for {
		conn, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		select {
		case l.conns <- conn:
		case <-l.ctx.Done():
			_ = conn.Close()
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return &net.TCPAddr{IP: loopback[:], Port: l.port} }

// Close returns once the port is free.
func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.port] == l {
		delete(l.network.listeners, l.port)
	}
	l.stop()
	l.sockets.Wait()
	return nil
}
