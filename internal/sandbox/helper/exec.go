package helper

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// exec starts the command from the thread that has been confined.
func (c *call) exec(launch *wire.Launch, fds []int) error {
	if err := unix.Access(launch.Dir, unix.X_OK); err != nil {
		return &os.PathError{Op: "enter", Path: launch.Dir, Err: err}
	}
	start := func(path string, argv []string, allFiles bool) (err error) {
		files := make([]uintptr, len(fds))
		for i, fd := range fds {
			if files[i] = uintptr(fd); !allFiles && i > unix.Stderr && i != launch.Terminal {
				files[i] = ^uintptr(0) // closed
			}
		}
		c.pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{
			Dir:   launch.Dir,
			Env:   launch.Env,
			Files: files,
			Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: launch.Terminal >= 0, Ctty: launch.Terminal, PidFD: &c.pidfd},
		})
		return err
	}
	short := launch.Shortcut
	found := slices.IndexFunc(short.Paths, func(path string) bool { return unix.Access(path, unix.X_OK) == nil })
	if found >= 0 && start(short.Paths[found], short.Argv, false) == nil {
		return nil
	}
	if err := start(launch.Argv[0], launch.Argv, true); err != nil {
		return &os.PathError{Op: "start", Path: launch.Argv[0], Err: err}
	}
	return nil
}
