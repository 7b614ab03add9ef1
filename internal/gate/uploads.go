package gate

import (
	"context"
	"errors"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/rules"
)

// uploads decides the requests by which a running call would write to a host that only serves reads.
type uploads struct {
	*callbacks
	mu      sync.Mutex
	decided map[rules.HTTPWrite]func() error
}

func newUploads(l *callbacks) *uploads {
	return &uploads{callbacks: l, decided: map[rules.HTTPWrite]func() error{}}
}

// decide is [tools.Permit.Upload]. An answer holds for that method and path only, so a yes to one request
// lets no other through.
func (u *uploads) decide(ctx context.Context, write rules.HTTPWrite) error {
	u.mu.Lock()
	decide, known := u.decided[write]
	if !known && len(u.decided) < maxHosts {
		decide = sync.OnceValue(func() error { return u.decideOnce(ctx, write) })
		u.decided[write] = decide
	}
	u.mu.Unlock()
	if decide == nil {
		return errors.New("the call has tried too many uploads")
	}
	return decide()
}

func (u *uploads) decideOnce(ctx context.Context, write rules.HTTPWrite) (refusal error) {
	ruled := rules.DecideWrite(u.call.scope.Policy, u.call.ruling.Grant, write)
	rule := decidingRule(ruled.Ruling)
	switch {
	case ruled.Decision == rules.Deny:
		refusal = denial(ruled.Ruling)
	case ruled.Granted:
		rule = "granted for this call"
	case ruled.Decision >= rules.Sandbox:
	case u.turn.isOver():
		refusal = errors.New("the turn that started this job has ended, so nobody can be asked; send it from a call that is no job")
	default:
		var by efrv1.Answerer
		if by, refusal = u.ask(ctx, ruled.Ruling, write.String()); by != efrv1.Answerer_ANSWERER_UNSPECIFIED {
			rule = "answered by " + efrv1.Name(by)
		}
	}
	if refusal == nil && !ruled.Granted { // no line has shown it
		u.call.snapshot.WentBeyond("an upload to " + write.HostPort)
	}
	reached := &efrv1.HostReached{CallId: u.call.Call.Id, Host: write.HostPort, Allowed: refusal == nil, Rule: "upload " + write.String() + ", " + rule}
	if err := u.turn.Commit(u.call.Actor, &efrv1.Event{Kind: &efrv1.Event_HostReached{HostReached: reached}}); err != nil {
		return err
	}
	return refusal
}

// isRegistry is [tools.Permit.IsRegistry].
func (l *callbacks) isRegistry(ctx context.Context, hostPort string) bool {
	return l.turn.Registries.IsRegistry(ctx, registrySetup(l.call.scope), hostPort)
}
