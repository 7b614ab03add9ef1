package login

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proctree"
)

// signal sends those of the granted signals that a word of the command picks.
func (l *Loan) signal(_ context.Context, r stubRequest) error {
	sent := false
	for _, s := range l.Grant.Signals {
		if !slices.Contains(r.args, s.By) {
			continue
		}
		// The descriptor is taken first, so that the id cannot pass to another process after the look.
		pidfd, err := unix.PidfdOpen(s.PID, 0)
		if err != nil {
			continue
		}
		if stat, err := proctree.StatOf(s.PID); err == nil && stat.Started == s.Started {
			sent = unix.PidfdSendSignal(pidfd, unix.Signal(s.Number), nil, 0) == nil || sent
		}
		_ = unix.Close(pidfd)
	}
	if !sent {
		return errors.New("no such process")
	}
	return nil
}
