package shell

import (
	"context"
	"io"
	"slices"
	"sync"
)

// runDetachable is [Session.Run] for a call that may go on as a job.
func (s *Session) runDetachable(ctx context.Context, call Command) (Outcome, error) {
	live := &switchedWriter{w: call.Live}
	call.Live = live
	run, err := s.launch(context.WithoutCancel(ctx), call, false)
	if err != nil {
		return Outcome{}, err
	}
	untie := context.AfterFunc(ctx, func() { run.cut(context.Cause(ctx)) })
	defer untie()
	defer s.manager.track(run)()

	wait := sync.OnceValues(run.wait)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = wait() // it is read below, or by the job
	}()
	select {
	case <-ended:
	case <-run.detach:
		if untie() {
			run.detached.Store(true)
			run.clock.pause()
			live.mute()
			return Outcome{Detached: new(s.manager.adopt(run, wait).whole())}, nil
		}
	}
	return wait()
}

func (m *Manager) track(run *running) (untrack func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.foreground = append(m.foreground, run)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.foreground = slices.DeleteFunc(m.foreground, func(other *running) bool { return other == run })
	}
}

// Detach lets the calls that run in a conversation go on as jobs, and counts them.
func (m *Manager) Detach(conversation string) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, run := range m.foreground {
		if run.session.conversation == conversation {
			run.askToDetach()
			count++
		}
	}
	return count
}

func (r *running) askToDetach() {
	select {
	case r.detach <- struct{}{}:
	default: // it has been asked already
	}
}

// switchedWriter is a writer that can be turned off.
type switchedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (m *switchedWriter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.w == nil {
		return len(p), nil
	}
	return m.w.Write(p)
}

func (m *switchedWriter) mute() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.w = nil
}
