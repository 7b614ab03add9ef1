package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/spawn"
)

// child is a process that the daemon started to talk to: efr-sandbox, bare or in bubblewrap.
type child struct {
	conn    *wire.Conn
	process *os.Process
	exited  chan struct{}
	stderr  bytes.Buffer // may be read once exited is closed
}

func startChild(program spawn.Program, args []string, files ...*os.File) (*child, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &child{conn: conn, exited: make(chan struct{})}
	cmd := program.Command(context.Background(), args...)
	cmd.ExtraFiles = append([]*os.File{theirs}, files...)
	cmd.Stderr = &c.stderr
	// Go preempts by a signal. From a thread whose signals are supervised, that would wait for ever.
	cmd.Env = []string{"GODEBUG=asyncpreemptoff=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	c.process = cmd.Process
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // the outcome comes over conn
	}()
	return c, nil
}

// keeper is the fast launcher: one long-lived bubblewrap holds a user namespace and the cache
// overlays, and each call has mount, process and IPC namespaces to itself within it.
type keeper struct {
	*child
	mu    sync.Mutex // one order at a time
	inits pool
}

func startKeeper(bwrap spawn.Program, helper string) (*keeper, error) {
	// The keeper's capabilities count only in its own user namespace, and every call drops them.
	c, err := startChild(bwrap, []string{
		"--unshare-user", "--unshare-pid", "--as-pid-1", "--unshare-net", "--unshare-uts", "--cap-add", "ALL",
		"--dev-bind", "/", "/", "--", helper, string(wire.Keeper),
	})
	if err != nil {
		return nil, err
	}
	return &keeper{child: c}, nil
}

func (k *keeper) alive() bool {
	select {
	case <-k.exited:
		return false
	default:
		return true
	}
}

// close does not wait: unmounting an overlay flushes the whole disk.
func (k *keeper) close() {
	_ = k.conn.Close()
	k.inits.close()
}

// ask sends an order and returns the descriptor that comes with the answer, or -1.
func (k *keeper) ask(order wire.Order, fds ...int) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if order.Op == wire.Overlay || order.Op == wire.Unmount {
		defer k.inits.retire() // each has a copy of the keeper's mounts as they were
	}
	if err := k.conn.Send(&order, fds...); err != nil {
		return -1, fmt.Errorf("reach the sandbox's keeper: %w", err)
	}
	return readAnswer(k.conn)
}

func readAnswer(conn *wire.Conn) (int, error) {
	var report wire.Report
	fds, err := conn.Receive(&report)
	switch {
	case err != nil:
		return -1, err
	case report.Event == wire.Failed:
		return -1, errors.New(report.Error)
	case len(fds) == 0:
		return -1, nil
	}
	return fds[0], nil
}

func (k *keeper) spawn() (*helper, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := k.conn.Send(&wire.Order{Op: wire.Spawn}, int(theirs.Fd())); err != nil {
		return nil, errors.Join(fmt.Errorf("reach the sandbox's keeper: %w", err), conn.Close())
	}
	return &helper{conn: conn}, nil
}

func (k *keeper) launch(p *Process, _ []wire.Mount) ([]int, error) {
	network, err := p.box.network.namespace(k)
	if err != nil {
		return nil, err
	}
	if p.helper, err = k.inits.take(k.spawn); err != nil {
		wire.CloseAll([]int{network})
		return nil, err
	}
	k.inits.fill(k.spawn)
	return []int{network}, nil
}

// lastWords explains the end of a connection by what the child printed.
func (c *child) lastWords(err error) error {
	if c == nil || (!errors.Is(err, io.EOF) && !errors.Is(err, syscall.EPIPE)) {
		return err
	}
	<-c.exited
	if words, _, _ := strings.Cut(strings.TrimSpace(c.stderr.String()), "\n"); words != "" {
		return errors.New(words)
	}
	return err
}
