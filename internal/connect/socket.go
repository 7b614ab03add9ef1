package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// NotListening reports whether err says that the socket is missing or dead.
func NotListening(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED)
}

// dialSocket goes through a descriptor of the socket's file, since its path may be longer than the
// 108 bytes of an address.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	file, err := os.OpenFile(filepath.Clean(path), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	// Every request carries the terminal's environment, keys included.
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, err
	}
	if int(stat.Uid) != os.Geteuid() {
		return nil, fmt.Errorf("%s belongs to user %d, not to you; check HOME, XDG_RUNTIME_DIR and EFR_HOME", path, stat.Uid)
	}

	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", safepath.OfFD(int(file.Fd())))
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return nil, &os.PathError{Op: "connect to", Path: path, Err: errno}
	}
	return conn, err
}
