package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/config"
)

const (
	pollPause = 3 * time.Millisecond
	// relaunchPause is how long the holder of the lock gets to listen before another efrd is tried:
	// the holder may have been on its way out.
	relaunchPause = 250 * time.Millisecond
	maxComplaint  = 4096
)

// startDaemon starts efrd and waits for its socket. Many may do so at once: efrd takes a lock, and the
// losers exit with success.
func startDaemon(ctx context.Context, paths config.Paths) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	poll := time.NewTicker(pollPause)
	defer poll.Stop()

	var exited <-chan error
	relaunch := time.After(0)
	for {
		select {
		case <-relaunch:
			var err error
			if exited, err = launch(paths); err != nil {
				return nil, err
			}
		case err := <-exited:
			if err != nil {
				return nil, err
			}
			relaunch = time.After(relaunchPause)
		case <-poll.C:
			if conn, err := dialSocket(ctx, paths.Socket()); (!NotListening(err) && !errors.Is(err, ctx.Err())) || err == nil {
				return conn, err
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("it did not listen on %s within %v; efr daemon logs may say why", paths.Socket(), startTimeout)
		}
	}
}

// launch starts efrd apart from this terminal. If it fails, the channel gets what it wrote to the log.
func launch(paths config.Paths) (<-chan error, error) {
	program, err := FindDaemon()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(paths.State, 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(paths.Log(), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	start, _ := log.Seek(0, io.SeekEnd) // at worst the complaint starts with older lines

	// A pipe that efr inherited would stay open as long as efrd runs, and its reader would wait.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	cmd := exec.Command(program)
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}

	exited := make(chan error, 1)
	go func() {
		defer log.Close()
		err := cmd.Wait()
		if err != nil {
			complaint, _ := io.ReadAll(io.NewSectionReader(log, start, maxComplaint))
			err = fmt.Errorf("it failed to start (%w): %s", err, strings.TrimSpace(string(complaint)))
		}
		exited <- err
	}()
	return exited, nil
}

// FindDaemon returns the efrd beside this program, or else the one on PATH.
func FindDaemon() (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "efrd")); err == nil {
			return beside, nil
		}
	}
	program, err := exec.LookPath("efrd")
	if err != nil {
		return "", errors.New("there is no efrd beside efr or on PATH; install both in one directory")
	}
	return program, nil
}
