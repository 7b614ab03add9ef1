package gate

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// resultDelay is how long a result waits to share the commit of whatever the turn does next.
const resultDelay = 5 * time.Millisecond

// Commit stores the staged events and then the given ones. After an error they are dropped, and
// nothing may be done that depends on them.
func (t *Turn) Commit(actor *Actor, events ...*efrv1.Event) error {
	for _, event := range events {
		t.Stage(actor, event)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	staged := t.takeStaged()
	if err := t.behind.Load().wait(); err != nil {
		return err
	}
	return t.Log.Append(staged...)
}

// takeStaged needs the lock.
func (t *Turn) takeStaged() (staged []*efrv1.Event) {
	if t.due != nil {
		t.due.Stop()
	}
	staged, t.staged, t.due = t.staged, nil, nil
	return staged
}

// pendingCommit is one that the disk works on while the turn goes on. Nil is none.
type pendingCommit struct {
	done chan struct{}
	err  error
}

func (p *pendingCommit) wait() error {
	if p == nil {
		return nil
	}
	<-p.done
	return p.err
}

// commitBehind starts to store the staged events. No later event of the turn overtakes them, and if
// they are lost, so is every later one but the turn's end.
func (t *Turn) commitBehind() *pendingCommit {
	defer giveWay() // the disk can only start once the goroutine has run
	t.mu.Lock()
	defer t.mu.Unlock()
	pending := &pendingCommit{done: make(chan struct{})}
	staged, earlier := t.takeStaged(), t.behind.Swap(pending)
	go func() {
		defer close(pending.done)
		if pending.err = earlier.wait(); pending.err == nil {
			pending.err = t.Log.Append(staged...)
		}
	}()
	return pending
}

// giveWay lets a new goroutine run until it blocks. Gosched alone is not enough: the caller goes on in
// another thread, which the kernel may put on the same CPU, ahead of it.
func giveWay() {
	runtime.Gosched()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// commitSoon stores the staged events within resultDelay, if no other commit has taken them by then.
func (t *Turn) commitSoon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.due == nil {
		t.due = time.AfterFunc(resultDelay, func() { t.commitBehind() })
	}
}
