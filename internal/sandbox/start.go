package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// Confinement says where a call runs. Its zero placement is the sandbox.
type Confinement struct {
	Placement rules.Placement
	// Grant widens the call. A path of Grant.Write that does not exist is made first: a directory
	// if it ends in a slash, else an empty file. It is removed again if the call leaves it alone.
	Grant rules.Grant
	// Policy gives the places and the user's rules. AsUser does not need it.
	Policy rules.Policy
	// Notable lists the project's paths for which Places.Notable holds, as they are now. It is
	// called before the call and after it, also when the call's context has ended. It may be nil
	// where there is no project.
	Notable func() ([]Entry, error)
	// StandIns gives the mask of a hidden file, by its resolved path, a content in place of none.
	StandIns map[string][]byte

	// Lent is the call's way to the logins that efrd lends it.
	Lent Lent

	// Cleared, if set, is called when all is ready. The command starts only if it returns nil.
	Cleared func() error

	// MinABI, Caches and MaxCacheSize are the config's [sandbox] keys.
	MinABI       int
	Caches       []string
	MaxCacheSize int64
}

// Lent names a directory that the call sees read-only at /dev/efr, and a socket that it reaches as
// /dev/efr/socket, where the directory must hold an empty file. The zero value lends nothing.
type Lent struct{ Dir, Socket string }

// Entry is a path of the project that has a [rules.Role].
type Entry struct {
	// Path is relative to the project's root.
	Path    string
	Tracked bool
}

// setup is what has been made ready for one call.
type setup struct {
	launcher launcher // nil for a call with no namespaces
	launch   wire.Launch
	guard    *guard // nil outside the sandbox
	cleanups []func()
}

func (s *setup) cleanUp() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// Start starts a command. An error means that it did not run at all. When ctx ends, the call is
// killed. In the sandbox, the terminal's secret-like variables are dropped from Env, TMPDIR is
// /tmp, and a tool whose cache the user does not have yet is pointed at a private one. A held call
// can write its grant, $SCRATCH and [Box.Tmp], which is its TMPDIR.
func (b *Box) Start(ctx context.Context, command Command, confinement Confinement) (*Process, error) {
	if len(command.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p, s := b.newProcess(), &setup{}
	err := p.prepare(s, command, confinement)
	if err == nil && confinement.Cleared != nil {
		err = confinement.Cleared()
	}
	if err == nil {
		s.launch.Argv, s.launch.Dir = command.Argv, command.Dir
		if s.launch.Dir == "" {
			s.launch.Dir = "/"
		}
		err = p.launch(s.launcher, s.launch, command)
	}
	if err != nil {
		s.cleanUp()
		close(p.done)
		return nil, fmt.Errorf("start the call: %w", err)
	}
	m := b.manager
	m.mu.Lock()
	m.calls[p] = struct{}{}
	if b.closed || m.closed {
		p.Kill()
	}
	m.mu.Unlock()
	go p.finish(s, context.AfterFunc(ctx, p.Kill))
	return p, nil
}

func (p *Process) prepare(s *setup, command Command, c Confinement) error {
	m := p.box.manager
	m.mu.Lock()
	closed := p.box.closed || m.closed
	m.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case c.Placement == rules.AsUser:
		s.launch = wire.Launch{Env: command.Env, Outlive: c.Grant.Outlive}
		return nil
	case c.Policy.Places == nil:
		return errors.New("a confined call needs the table of places")
	case c.Placement == rules.Held:
		return p.prepareHeld(s, command, c)
	}
	return p.prepareSandbox(s, command, c)
}

func (p *Process) finish(s *setup, stopKiller func() bool) {
	stopPatrol := s.guard.patrol()
	p.exit, p.err = p.await()
	stopKiller()
	stopPatrol()
	p.exit.Notices = s.guard.check()
	s.cleanUp()
	m := p.box.manager
	m.mu.Lock()
	delete(m.calls, p)
	m.mu.Unlock()
	close(p.done)
}
