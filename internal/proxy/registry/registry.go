// Package registry learns where the user's package managers download from, so that efr needs no list
// of registries and a mirror needs no set-up.
//
//	registries, err := registry.Open(dir)
//	known, private := registries.Lookup(ctx, setup, "mirror.example.org:443")
//
// It asks the managers themselves, away from every project, and never reads a project's files.
package registry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
)

const (
	// askTimeout bounds each step of asking a package manager, on a busy machine.
	askTimeout = 30 * time.Second
	// An answer follows the tool's set-up at once. These cover what efr cannot see change: a tool's
	// default, a registry's file host, a network that was down.
	answerLife = 7 * 24 * time.Hour
	retryAfter = 10 * time.Minute
)

// Registries learns where the user's package managers download from, by asking them. A manager is
// asked when a connection first needs it, and again when its set-up changes.
type Registries struct {
	dir        string
	managers   []manager
	ctx        context.Context
	cancel     context.CancelFunc
	workers    sync.WaitGroup
	lastSurvey atomic.Pointer[survey]

	mu     sync.Mutex
	memory memory
	// asking holds the keys of the answers that are being worked out.
	asking map[string]bool
	// changed is closed, and replaced, whenever an answer grows or is done.
	changed chan struct{}
}

// Open keeps what it learns in a directory, which the sandbox must not be able to write.
// It fails only when a newer efr has written there.
func Open(dir string) (*Registries, error) {
	memory, err := loadMemory(dir)
	if err != nil {
		return nil, err
	}
	r := &Registries{dir: dir, managers: managers, memory: memory, asking: map[string]bool{}, changed: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

// Close ends the programs that are still being asked.
func (r *Registries) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.workers.Wait()
}

// Known returns the "host:port" of GitHub and of each registry learnt so far. It costs a stat of each
// config file. The one case in which it waits, once, is a set-up that mentions loopback: tools reach
// such a mirror without the proxy, so it must be forwarded before the call starts.
func (r *Registries) Known(ctx context.Context, setup Setup) []string {
	survey := r.survey(setup)
	local := slices.DeleteFunc(slices.Clone(survey.managers), func(v managerSetup) bool { return !v.mentionsLoopback })
	r.await(ctx, setup, local, func() bool { return false })

	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.named(survey), r.memory.Approved[setup.Project])
}

// Lookup reports whether a canonical "host:port" is known, and first asks the package managers that
// have not been asked yet. Afterwards [Registries.Known] lists it. A host is private, in the sense of
// [Verdict], unless it is known only through [Registries.Remember].
func (r *Registries) Lookup(ctx context.Context, setup Setup, hostPort string) (known, private bool) {
	if slices.Contains(rules.GitHubHosts, hostPort) {
		return true, true
	}
	survey := r.survey(setup)
	isNamed := func() bool { return slices.Contains(r.named(survey), hostPort) }
	r.await(ctx, setup, survey.managers, isNamed)

	r.mu.Lock()
	defer r.mu.Unlock()
	private = isNamed()
	return private || slices.Contains(r.memory.Approved[setup.Project], hostPort), private
}

// IsRegistry reports whether one of the user's package managers names a host. GitHub is none.
func (r *Registries) IsRegistry(ctx context.Context, setup Setup, hostPort string) bool {
	_, named := r.Lookup(ctx, setup, hostPort)
	return named && !slices.Contains(rules.GitHubHosts, hostPort)
}

// Remember is told of each host that was approved for a running call, with the programs of the
// call's line that are not read-only. If all of those are package managers, and one cannot name its
// registry, the host is taken for that registry and stays known in this project. It reports whether
// it was.
func (r *Registries) Remember(setup Setup, programs []string, hostPort string) bool {
	managers := r.survey(setup).managers
	r.mu.Lock()
	defer r.mu.Unlock()
	silent := false
	for _, program := range programs {
		at := slices.IndexFunc(managers, func(v managerSetup) bool { return v.isRunBy(program) })
		if at < 0 && catalog.Named(program).Registry == nil {
			return false
		}
		silent = silent || at < 0 || len(r.memory.Answers[managers[at].key].Hosts) == 0
	}
	if _, isAddress := proxy.Literal(hostPort); !silent || isAddress || setup.Project == "" {
		return false
	}
	r.memory.Approved[setup.Project] = union(r.memory.Approved[setup.Project], []string{hostPort})
	r.memory.save(r.dir)
	return true
}

// survey is on the path of every call, so it reads the config files only when one has changed.
func (r *Registries) survey(setup Setup) *survey {
	last := r.lastSurvey.Load()
	if last == nil || !last.holdsFor(setup) {
		last = newSurvey(setup, r.managers)
		r.lastSurvey.Store(last)
	}
	return last
}

// named needs the lock.
func (r *Registries) named(survey *survey) []string {
	hosts := slices.Concat(rules.GitHubHosts, survey.withLogin)
	for _, v := range survey.managers {
		hosts = append(hosts, r.memory.Answers[v.key].Hosts...)
	}
	return union(hosts, nil)
}

// await has the managers asked, and waits until all have answered or enough, called under the lock,
// is true. An answer that is only old is used meanwhile.
func (r *Registries) await(ctx context.Context, setup Setup, managers []managerSetup, enough func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(managers) == 0 || enough() {
		return
	}
	for _, v := range managers {
		r.refresh(setup, v)
	}
	unanswered := func(v managerSetup) bool { return r.asking[v.key] && !r.memory.Answers[v.key].Complete }
	for !enough() && slices.ContainsFunc(managers, unanswered) && ctx.Err() == nil {
		changed := r.changed
		r.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
}

// refresh needs the lock.
func (r *Registries) refresh(setup Setup, v managerSetup) {
	if v.tainted || r.asking[v.key] || r.ctx.Err() != nil || time.Now().Before(r.memory.Answers[v.key].Expires) {
		return
	}
	probe, installed := newProbe(setup.trusted(), v.manager, r.dir)
	if !installed {
		return
	}
	r.asking[v.key] = true
	r.workers.Go(func() {
		// The registry itself is published first, so its connections do not wait for its file hosts.
		registries := probe.registries(r.ctx)
		r.update(v.key, func(a *answer) { a.Hosts = union(a.Hosts, hostsOf(registries)) })
		files, ok := probe.fileHosts(r.ctx, registries)
		r.update(v.key, func(a *answer) {
			delete(r.asking, v.key)
			if r.ctx.Err() != nil {
				return
			}
			if ok && len(registries) > 0 {
				*a = answer{Hosts: union(hostsOf(registries), files), Expires: time.Now().Add(answerLife)}
			} else {
				*a = answer{Hosts: union(a.Hosts, files), Expires: time.Now().Add(retryAfter)}
			}
			a.Complete = true
		})
	})
}

func (r *Registries) update(key string, change func(*answer)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.memory.Answers[key]
	change(&a)
	r.memory.Answers[key] = a
	if !r.asking[key] {
		r.memory.save(r.dir)
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
