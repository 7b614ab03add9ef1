package tools

import (
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// No grant opens a socket in efr's own folders, and in /tmp a command could remove its mount point.
const (
	socketParent = "/var/tmp"
	socketPrefix = "efr-bwrap-"
)

// An agentSocket is what a wrapped agent's stand-in for bubblewrap connects to. It lies in a folder of its own, beside a
// file that is locked for as long as its efrd lives.
type agentSocket struct {
	*net.UnixListener
	dir  string
	lock *os.File
}

func listenForAgent(parent string) (s *agentSocket, err error) {
	removeDeadSockets(parent)
	s = &agentSocket{}
	if s.dir, err = os.MkdirTemp(parent, socketPrefix); err != nil {
		return nil, err
	}
	if s.lock, err = lockSocketDir(s.dir, os.O_CREATE); err == nil {
		s.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: s.dir + "/socket"})
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *agentSocket) remove() {
	_ = os.RemoveAll(s.dir) // nothing can be done about one that stays
	_ = s.lock.Close()      // nothing was written
}

func lockSocketDir(dir string, flag int) (*os.File, error) {
	lock, err := os.OpenFile(dir+"/lock", os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close() // nothing was written
		return nil, err
	}
	return lock, nil
}

// RemoveDeadSockets removes the sockets of wrapped agents that a killed efrd has left behind.
func RemoveDeadSockets() { removeDeadSockets(socketParent) }

func removeDeadSockets(parent string) {
	sockets, _ := filepath.Glob(filepath.Join(parent, socketPrefix+"*", "socket")) // a folder without one is just being made
	for _, socket := range sockets {
		dir := filepath.Dir(socket)
		if !hostfs.IsDir(dir) || !hostfs.IsOwn(dir) {
			continue
		}
		if lock, err := lockSocketDir(dir, 0); err == nil {
			(&agentSocket{dir: dir, lock: lock}).remove()
		}
	}
}
