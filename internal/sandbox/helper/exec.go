package helper

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// exec starts the command from the thread that has been confined.
func (c *command) exec(launch *wire.Launch, fds []int) error {
	if err := unix.Access(launch.Dir, unix.X_OK); err != nil {
		return &os.PathError{Op: "enter", Path: launch.Dir, Err: err}
	}
	files := make([]uintptr, len(fds))
	for i, fd := range fds {
		files[i] = uintptr(fd)
	}
	if launch.Umask >= 0 {
		defer unix.Umask(unix.Umask(launch.Umask))
	}
	var err error
	c.pid, err = syscall.ForkExec(launch.Argv[0], launch.Argv, &syscall.ProcAttr{
		Dir:   launch.Dir,
		Env:   launch.Env,
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: launch.Terminal >= 0, Ctty: launch.Terminal, PidFD: &c.pidfd},
	})
	if err != nil {
		return &os.PathError{Op: "start", Path: launch.Argv[0], Err: err}
	}
	return nil
}
