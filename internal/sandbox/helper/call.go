package helper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/sandbox/supervisor"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// tickMillis is how often orphans are reaped and covers are looked at when nothing says to.
const tickMillis = 250

// command supervises one command and all that it starts.
type command struct {
	conn *wire.Conn
	role wire.Role
	view *view // nil for a reaper
	// filter is the seccomp program that this whole process is under.
	filter string
	// turn brings the filter once the call before this one is over.
	turn    chan string
	started chan error

	pid, pidfd int
	// listener is where the supervised system calls arrive, or nil.
	listener *os.File
	// sockets are [wire.Launch.Sockets].
	sockets []string
	outlive bool
	status  *unix.WaitStatus // set once the command has ended
	// last says that this process takes no call after this one.
	last bool
}

// runCalls serves one call after another, since starting this program costs more than all the rest
// of a short one. Nothing of a call is left for the next: its processes are gone, and its mounts,
// its IPC objects and its confinement were made for it alone.
func runCalls(conn *wire.Conn, role wire.Role) error {
	if err := becomeReaper(); err != nil {
		return err
	}
	home := -1
	if role == wire.Init {
		var err error
		if home, err = makeBase(); err != nil {
			return err
		}
	}
	for next, filter := newCall(conn, role), ""; ; {
		c := next
		c.turn <- filter
		if err := <-c.started; err != nil {
			return err
		}
		next, filter = newCall(conn, role), c.filter
		if err := c.run(); err != nil || c.last {
			return err
		}
		_ = unix.Close(c.pidfd)
		if c.view != nil {
			if err := c.view.leave(home); err != nil {
				return err
			}
		}
	}
}

func becomeReaper() error {
	// Catching these also gives the command their default action if the daemon ignores them.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		<-stop
		_ = unix.Shutdown(wire.ControlFD, unix.SHUT_RD)
	}()
	if err := errors.Join(
		proctree.Mark(),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		// This process keeps rights that the command loses, so its memory must be out of reach.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	); err != nil {
		return fmt.Errorf("become the call's subreaper: %w", err)
	}
	return nil
}

func newCall(conn *wire.Conn, role wire.Role) *command {
	c := &command{conn: conn, role: role, turn: make(chan string, 1), started: make(chan error)}
	go func() {
		runtime.LockOSThread() // for good: the thread that is confined ends with this goroutine
		c.started <- c.start()
	}()
	return c
}

// run sees a started command to its end.
func (c *command) run() error {
	// Not from the thread that started the command: its messages would wait for the supervisor.
	_ = c.conn.Send(&wire.Report{Event: wire.Started, Number: c.pid}) // supervise sees a lost daemon
	err := c.supervise()
	stays := c.outlive && c.status != nil
	if !stays {
		c.killAll()
	}
	if err != nil {
		return err
	}
	report := wire.Report{Event: wire.Exited, Number: int(unix.SIGKILL)}
	if c.status != nil {
		report.Number = int(*c.status)
	}
	c.last = c.last || c.role == wire.BwrapInit || c.reap(unix.WNOHANG)
	report.Last = c.last
	if c.view != nil {
		report.Opened = c.view.openedMasks()
	}
	err = c.conn.Send(&report)
	if stays {
		c.reap(0) // they stay the descendants of a call
	}
	return err
}

// start waits for a command, with all done that does not depend on it, and starts it.
func (c *command) start() (err error) {
	switch c.role {
	case wire.Init:
		if c.view, err = newView(); err == nil {
			err = emptyBoundingSet()
		}
	case wire.BwrapInit:
		unix.CloseOnExec(wire.ControlFD + 1) // this program's own file
		c.view, err = adoptView()
	}
	if err != nil {
		return err
	}
	c.filter = <-c.turn
	launch, fds, err := c.awaitLaunch()
	if err != nil {
		return err
	}
	err = c.confineAndExec(launch, fds)
	wire.CloseAll(fds)
	c.outlive = launch.Outlive
	return err
}

func (c *command) awaitLaunch() (*wire.Launch, []int, error) {
	for {
		var order wire.Order
		fds, err := c.conn.Receive(&order)
		if err != nil || order.Op == wire.Start {
			return &order.Launch, fds, err
		}
		c.obey(order)
	}
}

func (c *command) obey(order wire.Order) {
	switch {
	case order.Op == wire.Signal && c.pid != 0:
		_ = unix.Kill(-c.pid, unix.Signal(order.Number))
	case order.Op == wire.Cover && c.view != nil:
		c.view.covers = append(c.view.covers, order.Launch.Mounts...) // laid by the next mend
	case order.Op == wire.Pause && c.view != nil:
		_ = unix.Kill(-1, unix.SIGSTOP) // all of this namespace, and nothing else
		_ = c.conn.Send(&wire.Report{Event: wire.Done})
	case order.Op == wire.Resume && c.view != nil:
		if c.view.mend() == nil { // else supervise ends the call
			_ = unix.Kill(-1, unix.SIGCONT)
		}
	case order.Op == wire.Socket:
		// A failure is an answer with no file: a report of one would end the call.
		var fds []int
		if fd, err := tcpSocket(order.Number); err == nil {
			fds = []int{fd}
		}
		_ = c.conn.Send(&wire.Report{Event: wire.Done}, fds...)
		wire.CloseAll(fds)
	}
}

func (c *command) confineAndExec(launch *wire.Launch, fds []int) error {
	if c.role == wire.Init {
		network := len(fds) - 1
		if err := enterNetwork(fds[network]); err != nil {
			return err
		}
		fds = fds[:network]
		if launch.Supervised != "" {
			var err error
			if c.view.network, err = openOwn("ns/net"); err != nil {
				return err
			}
		}
	}
	if c.view != nil {
		if err := c.view.build(launch.Mounts); err != nil {
			return err
		}
	}
	if c.view != nil || launch.Filter != "" {
		if err := c.confineThread(launch, fds); err != nil {
			return err
		}
	}
	if c.view != nil {
		c.view.watchMasks()
	}
	return c.exec(launch, fds)
}

// supervise returns when the command has ended or must end: the daemon has said so or has gone, or
// a cover cannot be kept in place.
func (c *command) supervise() error {
	watched := []unix.PollFd{{Fd: wire.ControlFD, Events: unix.POLLIN}, {Fd: int32(c.pidfd), Events: unix.POLLIN}}
	if c.view != nil {
		if err := c.view.enter(); err != nil {
			return err
		}
		watched = append(watched, unix.PollFd{Fd: int32(c.view.changes), Events: unix.POLLPRI})
	}
	if c.listener != nil {
		supervisor.Serve(c.listener, supervisor.Options{Sockets: c.sockets, Prepare: c.prepareSupervisor})
	}
	for {
		ready, err := unix.Poll(watched, tickMillis)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("poll", err)
		}
		c.reap(unix.WNOHANG)
		if c.status != nil {
			return nil
		}
		if ready > 0 && watched[0].Revents != 0 {
			var order wire.Order
			if _, err := c.conn.Receive(&order); err != nil {
				c.last = true
				return nil //nolint:nilerr // the end of the stream is the order to kill
			}
			c.obey(order)
		}
		if c.view != nil {
			if err := c.view.mend(); err != nil {
				return err
			}
		}
	}
}

// reap collects the children that have ended, and reports whether any are left.
func (c *command) reap(options int) bool {
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, options|unix.WALL, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false
		case pid == 0:
			return true
		case pid == c.pid && c.status == nil:
			c.status = &status
		}
	}
}

// killAll ends every process of the call that this user may signal.
func (c *command) killAll() {
	if os.Getpid() == 1 && c.role != wire.Reaper {
		_ = unix.Kill(-1, unix.SIGKILL) // all of this namespace, and nothing else
		c.reap(0)
		return
	}
	// A process that cannot be killed, such as one of root's, must not hold up the call for ever.
	const rounds = 500
	for round := 0; round < rounds && c.reap(unix.WNOHANG); round++ {
		left, err := proctree.Descendants(os.Getpid())
		killed := err != nil || len(left) == 0 // the scan missed a child, so look again
		for _, pid := range left {
			killed = unix.Kill(pid, unix.SIGKILL) == nil || killed
		}
		if !killed {
			return
		}
		_, _ = unix.Poll(nil, 1)
	}
}

// prepareSupervisor makes this thread fit to act for the call: it sees the call's files and sockets, and has
// no right beyond the call's but to reach into its processes. With more, a netlink message sent for the call
// could set up the network.
func (c *command) prepareSupervisor() error {
	if c.view != nil {
		if err := errors.Join(unix.Unshare(unix.CLONE_FS), c.view.enter()); err != nil {
			return err
		}
	}
	if c.role == wire.Init {
		if err := enterNetwork(c.view.network); err != nil {
			return err
		}
	}
	return dropCapabilities(1 << unix.CAP_SYS_PTRACE)
}
