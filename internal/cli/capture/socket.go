package capture

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds a request, so that a relay which is stuck holds up no prompt.
const patience = time.Second

// addressOf names the socket of a terminal. It is abstract, so it goes with its processes.
func addressOf(terminal *os.File) (*net.UnixAddr, error) {
	device, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGDEV)
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@efr-capture-%d-%d", os.Geteuid(), device)}, err
}

// ownPeer returns the process at the other end, if it is this user's.
func ownPeer(conn *net.UnixConn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var peerErr error
	err = raw.Control(func(fd uintptr) { peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, peerErr); err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() || peer.Pid == 0 {
		return 0, errors.New("the other end is not this user's")
	}
	return int(peer.Pid), nil
}

// serve hands the outputs to processes of the shell's own session. No tool call is among those.
func serve(listener *net.UnixListener, session int, kept *recorder) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		if inSession(conn, session) {
			send(conn, kept)
		}
		_ = conn.Close() // the other end reports what it has missed
	}
}

func inSession(conn *net.UnixConn, session int) bool {
	pid, err := ownPeer(conn)
	if err != nil {
		return false
	}
	peerSession, err := unix.Getsid(pid)
	return err == nil && peerSession == session
}

func send(conn *net.UnixConn, kept *recorder) {
	// After a prompt that was typed ahead, the end of the last output may still be on its way.
	outputs, all := kept.ended()
	for limit := time.Now().Add(patience / 4); !all && time.Now().Before(limit); outputs, all = kept.ended() {
		time.Sleep(5 * time.Millisecond)
	}
	if conn.SetDeadline(time.Now().Add(patience)) == nil {
		_ = json.NewEncoder(conn).Encode(outputs) // likewise
	}
}

// dial connects to the relay of this process's terminal.
func dial() (*net.UnixConn, error) {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return nil, err
	}
	defer terminal.Close()
	address, err := addressOf(terminal)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return nil, err
	}
	if _, err := ownPeer(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Active reports whether this process's terminal is a relay's.
func Active() bool {
	conn, err := dial()
	return err == nil && conn.Close() == nil
}

// Outputs returns what the last commands of this terminal printed, as plain text, by the ids of their marks.
func Outputs() (map[string]string, error) {
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	var outputs []output
	if err := json.NewDecoder(conn).Decode(&outputs); err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, o := range outputs {
		texts[o.ID] = o.text()
	}
	return texts, nil
}
