package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model/provider"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/remote"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/screen"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/spawn"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// Daemon is a running efrd.
type Daemon struct {
	paths   config.Paths
	started time.Time
	// ctx ends, with approval.ErrStopping, when the daemon is to stop.
	ctx  context.Context
	stop func()

	log           *store.Store
	settings      *gate.Settings
	snapshots     *snapshot.Store
	sandbox       *sandbox.Manager
	conversations *conversation.Manager
	gate          *gate.Gate
	phone         *remote.Server
	inProcess     *bufconn.Listener

	mu sync.Mutex
	// trimmed is when old conversations were last looked for.
	trimmed time.Time
	working int
	work    sync.WaitGroup
	rest    *time.Timer
}

func open(signals context.Context, paths config.Paths) (*Daemon, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	d := &Daemon{
		paths: paths, started: time.Now(), ctx: ctx, stop: func() { cancel(approval.ErrStopping) },
		inProcess: newInProcess(),
	}
	context.AfterFunc(signals, d.stop)
	var err error
	if d.log, err = store.Open(paths.Database()); err != nil {
		return nil, err
	}
	if d.snapshots, err = snapshot.Open(paths.Snapshots(), d.snapshotOptions(config.Default())); err != nil {
		return nil, err
	}
	d.snapshots.Trust = d.trust
	d.log.SkipTurns(d.snapshots.LastTurn())
	registries, err := registry.Open(filepath.Join(paths.Data, "registries"))
	if err != nil {
		return nil, err
	}
	d.sandbox = sandbox.NewManager(sandbox.Options{Dir: paths.Sandbox(), Trust: d.trust})
	asPhone, err := d.phoneConn()
	if err != nil {
		return nil, err
	}
	d.phone = remote.New(asPhone, paths)
	d.settings = gate.NewSettings(paths, d.follow)
	d.gate = &gate.Gate{
		Paths: paths, Programs: ownPrograms(), Settings: d.settings, Log: d.log, Snapshots: d.snapshots,
		Sandbox: d.sandbox, Registries: registries, Desk: approval.NewDesk(d.log), Open: provider.Open, Notify: d.notify,
	}
	d.conversations = conversation.NewManager(conversation.Options{Gate: d.gate, Life: ctx, Busy: d.busy})
	if err := d.conversations.Recover(); err != nil {
		slog.Error("close the turns that were running when efrd last stopped", "error", err)
	}
	d.sandbox.Recover()
	d.trimSoon()
	return d, nil
}

func (d *Daemon) close() error {
	d.phone.Close()
	d.conversations.Close()
	d.gate.Registries.Close()
	return errors.Join(d.sandbox.Close(), d.snapshots.Close(), d.log.Close())
}

// ownPrograms names efr's executables, which lie side by side.
func ownPrograms() (programs []string) {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	for _, name := range []string{"efr", "efr-sandbox"} {
		programs = append(programs, filepath.Join(filepath.Dir(self), name))
	}
	return append(programs, self)
}

// trust leaves out what a sandboxed call of any project can write, so that no program is taken from there.
func (d *Daemon) trust() spawn.Trust {
	setup, err := d.settings.Current()
	if err != nil {
		return spawn.Trust{}
	}
	roots := append([]string{d.paths.Scratch()}, setup.Projects...)
	for _, root := range setup.Config.Sandbox.WriteRoots {
		roots = append(roots, d.paths.ExpandHome(root))
	}
	return spawn.Distrusting(d.paths.Home, roots...)
}

// follow tells the daemon's parts of a setup that has come into force.
func (d *Daemon) follow(setup gate.Setup) {
	d.snapshots.SetOptions(d.snapshotOptions(setup.Config))
	d.conversations.Follow(setup.Config)
	d.phone.Apply(setup.Config.Remote)
}

func (d *Daemon) snapshotOptions(cfg *config.Config) index.Options {
	places := rules.NewPlaces(rules.Layout{
		Home: d.paths.Home, Env: os.Environ(), SecretPaths: cfg.Permissions.SecretPaths,
		ConfigDir: d.paths.Config, DataDir: d.paths.Data, StateDir: d.paths.State, RunDir: d.paths.Run,
	})
	limits := cfg.Snapshot
	return index.Options{
		Disabled: !limits.Enabled, Home: d.paths.Home,
		MaxIgnoredFile: int64(limits.MaxIgnoredFile), MaxUntrackedFile: int64(limits.MaxUntrackedFile),
		MaxAge: limits.MaxAge.Duration, MaxSize: int64(limits.MaxSize), MinFree: int64(limits.MinFree),
		Exclude: append(places.Secrets(), places.ConfigDir, places.DataDir, places.StateDir, places.RunDir),
	}
}

// notify runs notify.command with a line, as a hook is run.
func (d *Daemon) notify(scope *tools.Scope, line string) {
	host := program.Host{Box: d.sandbox.Box(gate.OwnBox), Places: scope.Policy.Places, Env: scope.Env}
	line = fmt.Sprintf("%.300s", screen.Line(line))
	go func() {
		limits := program.Limits{Time: 30 * time.Second, Bytes: 64 << 10}
		output, err := host.Run(d.ctx, append(slices.Clip(scope.Config.Notify.Command), line), []byte(line+"\n"), limits)
		if err != nil || output.Code != 0 {
			slog.Warn("notify.command failed", "status", output.Code, "stderr", output.Stderr, "error", err)
		}
	}()
}

// busy marks work that the daemon finishes before it stops, and that keeps it from making way for
// another version. Once the daemon is stopping, no new work is taken.
func (d *Daemon) busy() (done func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return nil, errStopping
	}
	d.working++
	d.work.Add(1)
	if d.rest != nil {
		d.rest.Stop()
	}
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		// Left alone, the runtime would give memory back slowly, and keep waking up to do so.
		d.working--
		if d.working == 0 {
			d.rest = time.AfterFunc(2*time.Second, debug.FreeOSMemory)
		}
		d.work.Done()
	}), nil
}

func (d *Daemon) stopIfIdle() {
	jobs := d.conversations.Shells().RunningJobs()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.working == 0 && jobs == 0 {
		d.stop()
	}
}

// finishWork waits for the turns, which the daemon's context has told to stop.
func (d *Daemon) finishWork() {
	d.mu.Lock()   // whoever passed busy's check has been counted by now
	d.mu.Unlock() //nolint:staticcheck // it only waits for the lock
	d.work.Wait()
}
