package limits

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

const (
	// firstLook spares the many short calls any cost. In that time none can take much.
	firstLook = 20 * time.Millisecond
	lookEvery = 100 * time.Millisecond
	// fillsDisk is how much a call must have written to its private directories to be blamed for a full disk.
	fillsDisk = 16 << 20
)

// Watch kills a call that passes its limits. processes lists the call's own. The function that it returns
// ends the watch once the call has ended, and says why it was killed, or "".
func Watch(l Limits, processes func() []int, kill func()) (stop func() string) {
	if l.Memory == 0 && l.Processes == 0 {
		return func() string { return "" }
	}
	w := &watch{Limits: l, began: time.Now(), moved: map[int]bool{}}
	ended, reason := make(chan struct{}), make(chan string)
	go func() {
		var why string
		for wait, running := firstLook, true; running && why == ""; wait = lookEvery {
			select {
			case <-ended:
				running = false
			case <-time.After(wait):
				if why = w.look(processes()); why != "" {
					kill()
				}
			}
		}
		<-ended
		why = cmp.Or(why, w.hitInGroup())
		w.group.remove()
		reason <- why
	}()
	return func() string {
		close(ended)
		return <-reason
	}
}

type watch struct {
	Limits
	began time.Time
	// group is the call's cgroup, or "", and moved holds the processes that have been put under the limits.
	group cgroup
	moved map[int]bool
	// measuredAt is the free disk when the private directories were last measured.
	measuredAt int64
}

func (w *watch) look(pids []int) string {
	if len(w.moved) == 0 && len(pids) > 0 {
		w.group = newCgroup(w.Limits)
	}
	var memory int64
	threads, moved := 0, make(map[int]bool, len(pids))
	for _, pid := range pids {
		moved[pid] = true
		if !w.moved[pid] {
			w.group.add(pid)
			// If the machine runs out before the limit does, the kernel then picks the call, not the user's editor.
			_ = os.WriteFile(proctree.File(pid, "oom_score_adj"), []byte("1000"), 0)
		}
		status, _ := proctree.StatusOf(pid) // it has just ended
		memory, threads = memory+status.Memory, threads+status.Threads
	}
	if len(moved) > 0 {
		w.moved = moved
	}
	switch {
	case threads > w.Processes:
		return w.tooManyProcesses()
	case memory > w.Memory && proportionalMemory(pids) > w.Memory:
		return w.tooMuchMemory()
	case w.fillsDisk():
		return fmt.Sprintf("the call was stopped: what it wrote to /tmp, $SCRATCH and the caches left less than %d MiB of the disk free (snapshot.min_free)", w.MinFree>>20)
	}
	return w.hitInGroup()
}

func (w *watch) hitInGroup() string {
	switch {
	case w.group.counted("memory.events", "oom_kill"):
		return w.tooMuchMemory()
	case w.group.counted("pids.events", "max"):
		return w.tooManyProcesses()
	}
	return ""
}

func (w *watch) tooMuchMemory() string {
	return fmt.Sprintf("the call was stopped: it took more than %d MiB of memory (sandbox.max_memory)", w.Memory>>20)
}

func (w *watch) tooManyProcesses() string {
	return fmt.Sprintf("the call was stopped: it had more than %d processes and threads (sandbox.max_processes)", w.Processes)
}

// proportionalMemory counts what forked processes share only once. It is too slow to ask each time.
func proportionalMemory(pids []int) (memory int64) {
	for _, pid := range pids {
		memory += proctree.ProportionalMemory(pid)
	}
	return memory
}

// numberAfter returns the number on the line that starts with a label, or 0.
func numberAfter(text, label string) int64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == label {
			number, _ := strconv.ParseInt(words[1], 10, 64) // the kernel wrote it
			return number
		}
	}
	return 0
}

// fillsDisk reports whether the disk is below its floor, and the call's private directories are a cause.
func (w *watch) fillsDisk() bool {
	if len(w.Private) == 0 {
		return false
	}
	free := hostfs.FreeSpace(w.Private[0])
	fallen := w.measuredAt == 0 || w.measuredAt-free > fillsDisk/2
	if free >= w.MinFree || !fallen {
		return false
	}
	w.measuredAt = max(free, 1)
	var written int64
	for _, dir := range w.Private {
		written += hostfs.WrittenSince(dir, w.began)
	}
	return written > fillsDisk
}
