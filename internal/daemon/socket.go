package daemon

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/efr-dev/efr/internal/config"
)

// listenAgain asks the running daemon to make its socket anew if it has been deleted.
const listenAgain = syscall.SIGUSR1

// runningError says that another efrd has the lock.
type runningError struct {
	pid    int
	socket string
}

func (e *runningError) Error() string { return fmt.Sprintf("efrd is already running (pid %d)", e.pid) }

// takeLock makes this process the one daemon of a data directory, until the file is closed. Only the
// holder touches the socket, so twenty daemons that start at once cannot remove each other's.
func takeLock(paths config.Paths) (*os.File, error) {
	file, err := os.OpenFile(paths.Lock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// Unlike flock, a record lock can say who holds it, and no child inherits it.
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &lock); errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		defer file.Close()
		socket, err := io.ReadAll(file)
		if err := errors.Join(err, syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)); err != nil {
			return nil, err
		}
		return nil, &runningError{pid: int(lock.Pid), socket: string(socket)}
	} else if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", paths.Lock(), err), file.Close())
	}
	// The path only helps another terminal find the socket, so a full disk need not stop the daemon.
	if n, err := file.WriteAt([]byte(paths.Socket()), 0); err == nil {
		_ = file.Truncate(int64(n))
	}
	return file, nil
}

// lead helps a client that started this efrd, having found no socket, to the one that runs. Its socket
// may have been deleted, or lie elsewhere because that terminal has another XDG_RUNTIME_DIR.
func (e *runningError) lead(paths config.Paths) error {
	if e.pid > 0 {
		_ = syscall.Kill(e.pid, listenAgain) // if it has just ended, the client starts another
	}
	theirs, err := os.Stat(filepath.Dir(e.socket))
	if ours, ourErr := os.Stat(paths.Run); err != nil || ourErr != nil || !filepath.IsAbs(e.socket) || os.SameFile(ours, theirs) {
		return ourErr
	}
	if target, _ := os.Readlink(paths.Socket()); target == e.socket {
		return nil
	}
	_ = os.Remove(paths.Socket()) // the link fails if something stays there
	if err := os.Symlink(e.socket, paths.Socket()); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// socket is the daemon's listener, and the file that it made.
type socket struct {
	*net.UnixListener
	path string
	file os.FileInfo
}

func listen(paths config.Paths) (*socket, error) {
	if err := os.MkdirAll(paths.Run, 0o700); err != nil {
		return nil, err
	}
	// An address holds 108 bytes, and a path through the directory's descriptor always fits.
	dir, err := os.Open(paths.Run)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	s := &socket{path: paths.Socket()}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	address := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(s.path))
	if s.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address}); err != nil {
		return nil, fmt.Errorf("listen on %s: %w", s.path, err)
	}
	s.SetUnlinkOnClose(false)
	if s.file, err = os.Lstat(s.path); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, os.Chmod(s.path, 0o600)
}

// reachable reports whether the socket's path still leads to this listener.
func (s *socket) reachable() bool {
	now, err := os.Lstat(s.path)
	return err == nil && os.SameFile(now, s.file)
}

func (s *socket) remove() error {
	if !s.reachable() {
		return nil
	}
	return os.Remove(s.path)
}
