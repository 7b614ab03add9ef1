package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

var errReaperLost = errors.New("the call's efr-sandbox was killed")

// Process is a running call: a command and all that it starts.
type Process struct {
	box *Box
	// helper is this call's until released is set. Whoever signals it holds owning.
	helper           *helper
	owning           sync.Mutex
	killed, released bool
	// helperPID is the call's efr-sandbox. group is the command's process group, for a call that has
	// no process namespace.
	helperPID, group int

	ownNetwork bool
	asking     sync.Mutex
	answers    chan int

	// Env is the environment that the command was started with.
	Env   []string
	hints hinter
	setup *setup
	// looking is held by each round of the patrol.
	looking sync.Mutex

	done chan struct{}
	exit Exit
	err  error
}

// Exit is how a call ended.
type Exit struct {
	// Code is the command's status, or 128 plus the number of the signal that ended it.
	Code   int
	Signal syscall.Signal
	// Notices say what the check after the call did, such as a move to quarantine. They are for the
	// user and for the model.
	Notices []string
}

func (b *Box) newProcess() *Process {
	return &Process{box: b, answers: make(chan int), done: make(chan struct{})}
}

// launch starts the command, with no namespaces if l is nil. On success, await must follow.
func (p *Process) launch(l launcher, launch wire.Launch, command Command) (err error) {
	var extra []int
	if l != nil {
		extra, err = l.launch(p, launch.Mounts)
		defer wire.CloseAll(extra)
	} else {
		p.helper, err = p.box.manager.reapers.take(p.box.manager.startReaper)
	}
	var pid int
	if err == nil {
		pid, err = p.sendLaunch(launch, command, extra)
	}
	if err != nil {
		if p.helper == nil {
			return err
		}
		_ = p.helper.conn.Close()
		return p.helper.child.lastWords(err)
	}
	p.helperPID = p.helper.conn.Sender
	if l == nil {
		p.group = pid
	}
	return nil
}

func (m *Manager) startReaper() (*helper, error) {
	program, err := m.HelperProgram()
	if err != nil {
		return nil, err
	}
	child, err := startChild(program, []string{string(wire.Reaper)})
	if err != nil {
		return nil, err
	}
	return &helper{conn: child.conn, child: child}, nil
}

func (p *Process) sendLaunch(launch wire.Launch, command Command, extra []int) (pid int, err error) {
	files := slices.Clone(command.Files)
	for len(files) < 3 {
		files = append(files, nil)
	}
	launch.Terminal, launch.Umask = -1, -1
	if command.Umask != nil {
		launch.Umask = int(*command.Umask)
	}
	if command.Terminal != nil {
		if launch.Terminal = slices.Index(files, command.Terminal); launch.Terminal < 0 {
			launch.Terminal, files = len(files), append(files, command.Terminal)
		}
	}
	fds := make([]int, len(files))
	for i, file := range files {
		if file == nil {
			if file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return 0, err
			}
			defer file.Close()
		}
		fds[i] = int(file.Fd())
	}
	// If this fails, the helper has gone, and may have said why.
	sendErr := p.helper.conn.Send(&wire.Order{Op: wire.Start, Launch: launch}, append(fds, extra...)...)
	runtime.KeepAlive(files)
	if sendErr != nil && !errors.Is(sendErr, syscall.EPIPE) {
		return 0, sendErr
	}
	report, err := p.next(wire.Started)
	return report.Number, err
}

// next reads reports up to the awaited one.
func (p *Process) next(awaited wire.Event) (wire.Report, error) {
	for {
		var report wire.Report
		fds, err := p.helper.conn.Receive(&report)
		switch {
		case err != nil || report.Event == awaited:
			return report, err
		case report.Event == wire.Failed:
			return report, errors.New(report.Error)
		case len(fds) > 0:
			p.answers <- fds[0]
		default:
			p.answers <- -1
		}
	}
}

func (p *Process) release(reusable bool) {
	p.owning.Lock()
	defer p.owning.Unlock()
	p.released = true
	if reusable && !p.killed {
		p.helper.pool.put(p.helper)
	} else {
		_ = p.helper.conn.Close()
	}
}

// await returns once the command and what it started have ended.
func (p *Process) await() (Exit, error) {
	report, err := p.next(wire.Exited)
	p.release(err == nil && !report.Last)
	if p.ownNetwork {
		<-p.helper.child.exited // its overlays are in use until then
	}
	if errors.Is(err, io.EOF) {
		if p.group != 0 {
			_ = syscall.Kill(-p.group, syscall.SIGKILL)
		}
		err = errReaperLost
	}
	if err != nil {
		return Exit{Code: 128 + int(syscall.SIGKILL), Signal: syscall.SIGKILL}, err
	}
	p.looking.Lock() // a job is asked for hints while it runs
	p.hints.opened, p.hints.failed = report.Opened, report.Number != 0
	p.looking.Unlock()
	status := syscall.WaitStatus(report.Number)
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}, nil
	}
	return Exit{Code: status.ExitStatus()}, nil
}

// socketBeforeStart makes a socket in the namespace of a call that has its own, before it starts.
func (p *Process) socketBeforeStart(family int) (int, error) {
	if err := p.helper.conn.Send(&wire.Order{Op: wire.Socket, Number: family}); err != nil {
		return -1, err
	}
	return readAnswer(p.helper.conn)
}

// socket makes a socket in the namespace of a running call that has its own.
func (p *Process) socket(family int) (int, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	if err := p.helper.conn.Send(&wire.Order{Op: wire.Socket, Number: family}); err != nil {
		return -1, err
	}
	select {
	case fd := <-p.answers:
		if fd >= 0 {
			return fd, nil
		}
	case <-p.done:
	}
	return -1, syscall.ECONNREFUSED
}

// Signal signals the command's process group.
func (p *Process) Signal(signal syscall.Signal) error {
	p.owning.Lock()
	defer p.owning.Unlock()
	if p.released || p.helper.conn.Send(&wire.Order{Op: wire.Signal, Number: int(signal)}) != nil {
		return fmt.Errorf("signal the call: %w", os.ErrProcessDone)
	}
	return nil
}

// Kill ends every process of a call that still runs, also under Grant.Outlive. It does not wait.
func (p *Process) Kill() {
	p.owning.Lock()
	defer p.owning.Unlock()
	if p.released {
		return
	}
	p.killed = true
	p.helper.conn.CloseWrite()
	if p.group != 0 {
		_ = p.helper.child.process.Signal(syscall.SIGCONT) // an unconfined command can stop its subreaper
	}
}

// Wait returns once the command has ended, all that it started is gone (but for Grant.Outlive) and
// the check after the call is done. An error is efr's own failure, and the notices count even then.
// It may be called more than once.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// processes lists the call's processes.
func (p *Process) processes() []int {
	p.owning.Lock()
	defer p.owning.Unlock()
	if p.released {
		return nil // the helper may run another call by now
	}
	pids := proctree.Children(p.helperPID)
	for i := 0; i < len(pids); i++ {
		pids = append(pids, proctree.Children(pids[i])...)
	}
	return pids
}

// Worked counts the clock's ticks for which the call's present processes have run.
func (p *Process) Worked() (ticks uint64) {
	for _, pid := range p.processes() {
		stat, _ := proctree.StatOf(pid) // it has just ended
		ticks += stat.Worked
	}
	return ticks
}
