package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

const (
	// maxRunningJobs stops a model that starts its server again and again.
	maxRunningJobs = 16
	// maxEndedJobs are kept for their output.
	maxEndedJobs = 64
)

// Job describes a call that runs in the background, or did.
type Job struct {
	ID           int
	Conversation string
	Line         string
	Dir          string
	Placement    rules.Placement
	// Widened says that its sandbox has a grant.
	Widened bool
	Started time.Time
	// Ports are those on which it listens now.
	Ports []Port

	// Activity says what a job that has been waited for is doing, or is "".
	Activity string

	// Ended is zero while it runs.
	Ended time.Time
	// ForPhone says that a turn with the phone's cap started it.
	ForPhone bool
	// Done is closed when it has ended.
	Done <-chan struct{}
	// Stopped says that it was told to end.
	Stopped bool
	// EndHeard says that the model has waited for its end, and needs no notice of it.
	EndHeard bool
	// Outcome holds only the Output so far while it runs.
	Outcome
}

// Status is such as "running" or "exited with status 1".
func (j Job) Status() string {
	switch {
	case j.Ended.IsZero() && j.Activity != "":
		return "running, and " + j.Activity
	case j.Ended.IsZero():
		return "running"
	case j.Stopped:
		return "stopped"
	case j.Cut != nil:
		return "ended: " + j.Cut.Error()
	}
	return fmt.Sprintf("exited with status %d", j.Code)
}

// String is one line that says how the job is and where it can be reached.
func (j Job) String() string {
	first, _, more := strings.Cut(strings.TrimSpace(j.Line), "\n")
	if more {
		first += " …"
	}
	text := fmt.Sprintf("job %d (%.200s): %s", j.ID, first, j.Status())
	for _, port := range j.Ports {
		text += fmt.Sprintf("; port %d, for the user at %s", port.Inside, port.URL())
	}
	return text
}

// Report is what the model reads of a job: how it is, and its output.
func (j Job) Report() string {
	parts := slices.Concat([]string{j.String(), strings.TrimRight(j.Output, "\n")}, j.Notes, j.Notices)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

type job struct {
	id           int
	conversation string
	run          *running
	done         chan struct{}

	mu       sync.Mutex
	info     Job
	forwards map[int]*forward
	// typed holds the keys since the last Enter.
	typed string
	// heard is how much of the output the model has had.
	heard int64
	// hinted holds the hints that the model has had while the job ran.
	hinted []string
}

var errStopped = errors.New("stopped")

// StartJob starts a line that goes on after its call and its turn, as confined as that call. It leaves
// the session's record as it is, and returns once the job is up, or ctx has ended.
func (s *Session) StartJob(ctx context.Context, call Command) (Job, error) {
	m := s.manager
	if running := m.findJobs(func(j *job) bool { return j.conversation == s.conversation && !j.ended() }); len(running) >= maxRunningJobs {
		return Job{}, fmt.Errorf("%d jobs run already; stop one with the jobs tool", len(running))
	}
	call.Live, call.Password, call.JobAfter = nil, nil, 0
	call.Bounds.Env = append(slices.Clip(call.Bounds.Env), "TERM=xterm-256color", "LESS=")
	run, err := s.launch(context.Background(), call, true)
	if err != nil {
		return Job{}, err
	}
	j := m.adopt(run, run.wait)
	// The next call must not race a server that is still starting.
	const longestStart = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, longestStart)
	defer cancel()
	j.await(ctx, func(idle time.Duration) bool { return len(j.describe().Ports) > 0 || j.rests(idle) })
	return j.whole(), nil
}

// adopt makes a job of a call that runs.
func (m *Manager) adopt(run *running, wait func() (Outcome, error)) *job {
	call := run.call
	j := &job{conversation: run.session.conversation, run: run, done: make(chan struct{}), forwards: map[int]*forward{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastJob++
	j.id = m.lastJob
	j.info = Job{
		ID: j.id, Conversation: j.conversation, Line: call.Line, Dir: call.State.Dir, Placement: call.Bounds.Placement,
		Widened: call.Bounds.Lend != nil || call.Bounds.Grant.Describe() != "",
		Started: time.Now(), ForPhone: call.Bounds.Policy.FromPhone, Done: j.done,
	}
	m.jobs = append(m.jobs, j)
	go m.watch(j, wait)
	return j
}

func (m *Manager) watch(j *job, wait func() (Outcome, error)) {
	var watching sync.WaitGroup
	watching.Go(j.watchPorts)
	outcome, err := wait()
	if err != nil {
		outcome.Cut = err
	}
	watching.Wait()

	j.mu.Lock()
	j.info.Outcome, j.info.Ended, j.info.Stopped = outcome, time.Now(), errors.Is(outcome.Cut, errStopped)
	ended := j.info
	j.mu.Unlock()
	close(j.done)

	m.mu.Lock()
	if old := slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return !j.ended() }); len(old) > maxEndedJobs {
		m.jobs = slices.DeleteFunc(m.jobs, func(j *job) bool { return j == old[0] })
	}
	m.mu.Unlock()
	if !ended.Stopped && m.options.JobEnded != nil {
		m.options.JobEnded(ended)
	}
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) describe() Job {
	j.refreshPorts()
	j.mu.Lock()
	defer j.mu.Unlock()
	info := j.info
	if info.Ended.IsZero() {
		info.Output, info.Ports = j.run.output.text(), j.ports()
		if network := j.run.process.network; network != nil {
			info.Notes = network.Problems()
		}
	}
	return info
}

// whole describes a job to the model with all of its output, or with its screen.
func (j *job) whole() Job {
	printed := j.run.output.size()
	info := j.describe()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.heard = printed
	return j.withHints(j.withScreen(info))
}

// withHints adds where the sandbox has caused what a running job shows. A server that logs a refusal may never end,
// which is when a call gets its hints. It needs the lock.
func (j *job) withHints(info Job) Job {
	if !info.Ended.IsZero() {
		return info
	}
	for hint := range strings.SplitSeq(j.run.process.Hint(info.Output), "\n") {
		if hint != "" && !slices.Contains(j.hinted, hint) {
			j.hinted, info.Notes = append(j.hinted, hint), append(info.Notes, hint)
		}
	}
	return info
}

func (m *Manager) findJobs(match func(*job) bool) []*job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return !match(j) })
}

// stopJobs returns once the jobs' processes are gone.
func (m *Manager) stopJobs(match func(*job) bool) {
	jobs := m.findJobs(match)
	for _, j := range jobs {
		j.run.cut(errStopped)
	}
	for _, j := range jobs {
		<-j.done
	}
}

// HasJobs reports whether a job of the conversation runs.
func (s *Session) HasJobs() bool {
	return len(s.manager.findJobs(func(j *job) bool { return j.conversation == s.conversation && !j.ended() })) > 0
}

// RunningJobs counts the jobs that have not ended.
func (m *Manager) RunningJobs() int {
	return len(m.findJobs(func(j *job) bool { return !j.ended() }))
}

// Jobs is a view of the jobs of one conversation, or of all.
type Jobs struct {
	manager      *Manager
	conversation string
}

// Jobs returns the jobs of all conversations.
func (m *Manager) Jobs() Jobs { return Jobs{manager: m} }

// Jobs returns the conversation's jobs.
func (s *Session) Jobs() Jobs { return Jobs{s.manager, s.conversation} }

func (v Jobs) holds(j *job) bool { return v.conversation == "" || j.conversation == v.conversation }

// List describes the jobs, oldest first.
func (v Jobs) List() []Job {
	var list []Job
	for _, j := range v.manager.findJobs(v.holds) {
		list = append(list, j.describe())
	}
	return list
}

func (v Jobs) find(id int) (*job, error) {
	found := v.manager.findJobs(func(j *job) bool { return j.id == id && v.holds(j) })
	if len(found) == 0 {
		return nil, fmt.Errorf("there is no job %d", id)
	}
	return found[0], nil
}

// Get describes one job. Its error says that there is none.
func (v Jobs) Get(id int) (Job, error) {
	j, err := v.find(id)
	if err != nil {
		return Job{}, err
	}
	return j.describe(), nil
}

// Read is [Jobs.Get] for the model, which reads a full-screen program as its screen.
func (v Jobs) Read(id int) (Job, error) {
	j, err := v.find(id)
	if err != nil {
		return Job{}, err
	}
	return j.whole(), nil
}

// Follow hands a job's output to show, as far as it is kept and then line by line, until the job or ctx ends.
func (v Jobs) Follow(ctx context.Context, id int, show func(text string) error) error {
	j, err := v.find(id)
	if err != nil {
		return err
	}
	for shown := int64(0); ; {
		ended := j.ended()
		var text string
		if text, shown = j.run.output.since(shown, ended); text != "" {
			if err := show(text); err != nil {
				return err
			}
		}
		if ended {
			return nil
		}
		select {
		case <-j.done:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Stop ends a job with all its processes, and describes it.
func (v Jobs) Stop(id int) (Job, error) {
	v.manager.stopJobs(func(j *job) bool { return j.id == id && v.holds(j) })
	return v.Get(id)
}
