package connect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
)

// Stop ends efrd and waits until its process is gone. It reports whether one ran.
func Stop(ctx context.Context, paths config.Paths) (ran bool, err error) {
	pid, err := askToStop(ctx, Existing(paths))
	if NotListening(err) {
		if !locked(paths) {
			return false, nil
		}
		// One runs whose socket was deleted. Starting another has it listen again.
		pid, err = askToStop(ctx, AnyVersion(paths))
	}
	if err != nil {
		return false, err
	}

	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return true, nil //nolint:nilerr // It is gone already.
	}
	defer unix.Close(process)
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline) && ctx.Err() == nil; {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, 100); n > 0 {
			return true, nil
		}
	}
	return true, errors.Join(ctx.Err(), fmt.Errorf("efrd (pid %d) has not stopped yet; efr daemon logs may say why", pid))
}

func askToStop(ctx context.Context, conn *Conn) (pid int, err error) {
	defer conn.Close()
	response, err := efrv1.NewDaemonServiceClient(conn).Stop(ctx, &efrv1.StopRequest{})
	return int(response.GetPid()), err
}

// locked reports whether a daemon holds the lock.
func locked(paths config.Paths) bool {
	lock, err := os.Open(paths.Lock())
	if err != nil {
		return false
	}
	defer lock.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}
