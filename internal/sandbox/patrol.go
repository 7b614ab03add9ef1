package sandbox

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// A mount can neither keep a file from being made nor mask one that is not there yet, so a patrol looks after each
// confined call while it runs.

// patrolEvery is how often it looks. At the top of the project it looks at once.
const patrolEvery = 500 * time.Millisecond

// patrol returns the function that ends it.
func (p *Process) patrol(s *setup) (stop func()) {
	if s.view == nil {
		return func() {}
	}
	m := p.box.manager
	alarm, unwatch := m.alarms.watch(s.view.Places)
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		timer := time.NewTimer(patrolEvery)
		defer timer.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-timer.C:
			case <-alarm:
			}
			began := time.Now()
			p.look()
			timer.Reset(max(patrolEvery, 10*time.Since(began))) // a large folder that is not watched takes long
		}
	}()
	return func() {
		unwatch()
		close(stopped)
		<-done
	}
}

// look makes one round of the patrol.
func (p *Process) look() {
	p.looking.Lock()
	defer p.looking.Unlock()
	s := p.setup
	v := s.view
	var notices []string
	var masks []view.Mask
	if s.guard != nil {
		notices, masks = s.guard.Patrol()
	} else {
		masks = v.MasksNow()
	}
	var order wire.Order
	for _, mask := range v.NewMasks(masks) {
		if cover, found := mountOf(mask); found {
			v.Masks, order.Launch.Mounts = append(v.Masks, mask), append(order.Launch.Mounts, cover)
			notices = append(notices, v.Places.Short(mask.Path)+" has appeared while a call ran, and is masked from it")
		}
	}
	switch {
	case len(order.Launch.Mounts) == 0:
	case s.guard == nil:
		notices = append(notices, "that call was stopped, since Landlock cannot take a file back")
		p.Kill()
	default:
		order.Op = wire.Cover
		p.send(&order)
	}
	p.box.AddNotices(notices)
}

func (p *Process) send(order *wire.Order) {
	p.owning.Lock()
	defer p.owning.Unlock()
	if !p.released {
		_ = p.helper.conn.Send(order) // a helper that has gone has taken its call along
	}
}

// AddNotices keeps some notices for [Box.TakeNotices].
func (b *Box) AddNotices(notices []string) {
	const maxNotices = 20
	b.manager.mu.Lock()
	defer b.manager.mu.Unlock()
	for _, notice := range notices {
		if !slices.Contains(b.notices, notice) && len(b.notices) < maxNotices {
			b.notices = append(b.notices, notice)
		}
	}
}

// TakeNotices hands what the patrols have done to the first call of the box that ends, or to its next turn.
func (b *Box) TakeNotices() []string {
	m := b.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	notices := slices.Concat(m.recovered, b.notices)
	m.recovered, b.notices = nil, nil
	return notices
}

// Vouch keeps the checks of running calls away from some protected paths, which the user has agreed to change. Once
// the change is made, done must be called.
func (m *Manager) Vouch(paths []string) (done func()) { return m.guards.Vouch(paths) }

// Restoring is for an undo, which is about to put some files back. The checks of running calls leave those alone. If
// one may hold a secret, the calls stand still until it is masked from them. Once the files are there, done must be called.
func (m *Manager) Restoring(paths []string) (done func()) {
	vouched := m.Vouch(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !rules.RunsUnseen(path) }))
	var paused []*Process
	if slices.ContainsFunc(paths, func(path string) bool { return rules.EnvFile(filepath.Base(path)) }) {
		paused = slices.DeleteFunc(m.running(nil), func(p *Process) bool { return p.setup.guard == nil })
	}
	for _, p := range paused {
		p.pause()
	}
	return func() {
		vouched()
		for _, p := range paused {
			p.look()
			p.send(&wire.Order{Op: wire.Resume})
		}
	}
}

func (p *Process) pause() {
	p.asking.Lock()
	defer p.asking.Unlock()
	p.send(&wire.Order{Op: wire.Pause})
	select {
	case <-p.answers:
	case <-p.done:
	}
}

// Recover makes the checks that an efrd which was killed has left undone. The next call tells what they have found.
func (m *Manager) Recover() {
	for _, file := range quarantine.Unchecked(filepath.Join(m.options.Dir, "quarantine")) {
		box, _ := m.TrialBox()
		notices, err := m.guards.Recover(file, func(call *quarantine.Subject, places *rules.Places) {
			l := &layout{plan.Layout{Tmp: box.Tmp(), Shm: box.shm(), Closed: places.Closed(), Exposed: places.Toolchains().Paths, Roots: call.Before.Writable}}
			*call = box.guarded(l, &view.Finder{Policy: rules.Policy{Places: places}}, call.Grant, call.Before)
			call.Dir = filepath.Join(m.options.Dir, "quarantine")
		})
		box.Discard("")
		if err != nil {
			notices = append(notices, "efr could not check a call that ran when efrd was killed: "+err.Error())
		}
		for _, notice := range notices {
			slog.Warn("a call ran when efrd was killed", "check", notice)
			m.recovered = append(m.recovered, "of a call that ran when efrd was killed: "+notice)
		}
	}
}

// alarms wake the patrols when a file with a role appears at the top of their project. One inotify instance serves
// all calls, since closing one takes milliseconds.
type alarms struct {
	mu      sync.Mutex
	events  *os.File
	fd      int
	waiting map[chan struct{}]alarm
}

type alarm struct {
	watch  int
	places *rules.Places
}

// watch returns a channel that stays silent where inotify cannot be had. The patrol then goes by its clock.
func (a *alarms) watch(places *rules.Places) (ring chan struct{}, unwatch func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.events == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return nil, func() {}
		}
		a.fd, a.events, a.waiting = fd, os.NewFile(uintptr(fd), "inotify"), map[chan struct{}]alarm{}
		go a.listen(a.events)
	}
	watch, err := unix.InotifyAddWatch(a.fd, places.Project, unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO)
	if err != nil {
		return nil, func() {}
	}
	ring = make(chan struct{}, 1)
	a.waiting[ring] = alarm{watch, places}
	return ring, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.waiting, ring)
		for _, other := range a.waiting {
			if other.watch == watch {
				return
			}
		}
		_, _ = unix.InotifyRmWatch(a.fd, uint32(watch)) // the folder has gone, and its watch with it
	}
}

func (a *alarms) listen(events *os.File) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			var event unix.InotifyEvent
			_, _ = binary.Decode(rest, binary.NativeEndian, &event) // it is long enough
			name := rest[unix.SizeofInotifyEvent:][:event.Len]
			rest = rest[unix.SizeofInotifyEvent+len(name):]
			a.ring(int(event.Wd), string(bytes.TrimRight(name, "\x00")))
		}
	}
}

func (a *alarms) ring(watch int, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ring, waiting := range a.waiting {
		if waiting.watch == watch && name != "" && waiting.places.Role(name) != rules.RoleOrdinary {
			select {
			case ring <- struct{}{}:
			default: // it is about to look
			}
		}
	}
}

func (a *alarms) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.events != nil {
		_ = a.events.Close() // only read from
	}
}
