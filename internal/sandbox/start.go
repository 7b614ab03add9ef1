package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/limits"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// Confinement says where a call runs. Its zero placement is the sandbox.
type Confinement struct {
	Placement rules.Placement
	// Grant widens the call. A path of Grant.Write that does not exist is made first: a directory
	// if it ends in a slash, else an empty file. It is removed again if the call leaves it alone.
	Grant rules.Grant
	// Finder gives the places, the user's rules and the facts of the disk. It is used before the call, during it
	// and after it, also when the call's context has ended. AsUser does not need it.
	*view.Finder
	// Lent is a directory that the call sees read-only at [plan.LentDir], and whose sockets it can reach.
	Lent string
	// Shown maps a path that is free of links to the file or directory that a sandboxed call reads there.
	Shown map[string]string
	// MinABI, Caches and MaxCacheSize are the config's [sandbox] keys.
	MinABI       int
	Caches       []string
	MaxCacheSize int64
}

// setup is what has been made ready for one call.
type setup struct {
	launcher launcher // nil for a call with no namespaces
	launch   wire.Launch
	view     *view.View        // nil for a call that is not confined
	guard    *quarantine.Guard // nil outside the sandbox
	caches   *cache.Lease      // likewise
	cleanups []func()
}

func (s *setup) cleanUp() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// Start starts a command. An error means that it did not run at all. When ctx ends, the call is
// killed. A confined call gets stand-ins for the terminal's secret variables. In the sandbox TMPDIR is
// /tmp, and a tool whose cache the user does not have yet is pointed at a private one. A landlocked call
// can write its grant, $SCRATCH and [Box.Tmp], which is its TMPDIR.
func (b *Box) Start(ctx context.Context, command Command, confinement Confinement) (*Process, error) {
	if only := confinement.Grant.Only; only != nil && !slices.Equal(command.Argv[min(1, len(command.Argv)):], only.Words[1:]) {
		return nil, errors.New("the grant is for one plain command, and this is another")
	}
	if len(command.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p, s := b.newProcess(), &setup{}
	p.setup = s
	err := p.prepare(s, command, confinement)
	if err == nil {
		p.Env = s.launch.Env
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
	go p.finish(s, command.Limits, context.AfterFunc(ctx, p.Kill))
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
	case c.Finder == nil:
		return errors.New("a confined call needs the table of places")
	case c.Placement == rules.Landlocked:
		return p.prepareLandlocked(s, command, c)
	}
	return p.prepareSandbox(s, command, c)
}

func (p *Process) finish(s *setup, bounds limits.Limits, stopKiller func() bool) {
	stopPatrol := p.patrol(s)
	if s.caches != nil {
		bounds.Private = append(bounds.Private, s.caches.Dir(), p.box.shm())
		bounds.Private = slices.AppendSeq(bounds.Private, maps.Values(s.view.Grant.Private))
	}
	stopWatch := limits.Watch(bounds, p.processes, p.Kill)
	p.exit, p.err = p.await()
	stopKiller()
	if reason := stopWatch(); reason != "" {
		p.exit.Notices = []string{reason}
	}
	stopPatrol()
	p.exit.Notices = slices.Concat(p.exit.Notices, p.box.TakeNotices(), s.guard.Check())
	if s.caches != nil {
		p.looking.Lock()
		p.hints.removedPrivately = s.caches.Removed()
		p.hints.installedPrivately = s.caches.Installed(filepath.SplitList(s.view.Places.Getenv("PATH")))
		p.looking.Unlock()
	}
	s.cleanUp()
	m := p.box.manager
	m.mu.Lock()
	delete(m.calls, p)
	m.mu.Unlock()
	close(p.done)
}
