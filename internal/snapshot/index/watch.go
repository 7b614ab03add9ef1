package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// hint says why a name must be looked at again.
type hint uint16

const (
	touched     hint = 1 << iota // its stat may have changed
	written                      // read it whatever its stat says: a write through mmap may leave no trace there
	replaced                     // walk all below it
	relist                       // look at each of its entries
	below                        // something below it has a hint
	suspect                      // it may have changed with no event
	opened                       // a program has it open, and may write it through a mapping, which causes no event
	folderEvent                  // it is a folder that came or went
	movedAway                    // it is a folder that was renamed
)

const (
	changeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	gitEvents    = changeEvents | unix.IN_ATTRIB
	allEvents    = gitEvents | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE
	// maxEvents bounds the memory of a project that changes while no call looks at it.
	maxEvents = 50_000
	// drainDelay lets a burst of events gather. The kernel queues 16,384, far more than come in this time.
	drainDelay = 2 * time.Millisecond
)

// event is a name in a watched directory, or with no name the directory itself.
type event struct {
	watch int32
	name  string
}

// watcher gathers a project's inotify events. It sleeps in the poller while nothing changes.
type watcher struct {
	file *os.File
	fd   int

	Mu     sync.Mutex
	events map[event]hint
	// opens counts how often each file has been opened and not yet closed.
	opens    map[event]int
	arrivals arrivalLog
	lost     bool
	buf      [16 << 10]byte
}

func newWatcher() (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{file: os.NewFile(uintptr(fd), "inotify"), fd: fd, events: map[event]hint{}, opens: map[event]int{}, arrivals: newArrivalLog()}
	conn, err := w.file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	go func() {
		// This ends when the file is closed. take drains too, so nothing depends on it but overflows.
		_ = conn.Read(func(uintptr) bool {
			time.Sleep(drainDelay)
			w.Mu.Lock()
			defer w.Mu.Unlock()
			w.drain()
			return false
		})
	}()
	return w, nil
}

// close returns at once, though the kernel takes its time to drop many watches.
func (w *watcher) close() { go w.file.Close() } // nothing was written

// add watches an open directory.
func (w *watcher) add(dir int, events uint32) (int32, error) {
	watch, err := unix.InotifyAddWatch(w.fd, safepath.OfFD(dir), events|unix.IN_ONLYDIR)
	return int32(watch), err
}

func (w *watcher) remove(watch int32) {
	_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // a deleted directory has lost its watch already
}

// take returns all that happened up to now, and whether events were lost. The kernel queues an event
// before the call that caused it returns, so there is nothing to wait for.
func (w *watcher) take() (events map[event]hint, lost bool) {
	w.Mu.Lock()
	defer w.Mu.Unlock()
	w.drain()
	for e := range w.opens {
		w.events[e] |= opened
	}
	events, lost = w.events, w.lost
	w.events, w.opens, w.lost = map[event]hint{}, map[event]int{}, false
	return events, lost
}

func (w *watcher) takeArrivals() (at map[event]arrival, earlierNames map[event][]event) {
	w.Mu.Lock()
	defer w.Mu.Unlock()
	at, earlierNames = w.arrivals.at, w.arrivals.renames.earlierNames
	w.arrivals.at, w.arrivals.renames.earlierNames = map[event]arrival{}, map[event][]event{}
	return at, earlierNames
}

func (w *watcher) drain() {
	for {
		n, err := unix.Read(w.fd, w.buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			w.lost = w.lost || !errors.Is(err, unix.EAGAIN)
			return
		}
		for rest := w.buf[:n]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			e, mask := event{int32(binary.NativeEndian.Uint32(rest)), string(name)}, binary.NativeEndian.Uint32(rest[4:])
			w.note(e, mask)
			w.arrivals.note(e, mask, binary.NativeEndian.Uint32(rest[8:]))
			rest = rest[end:]
		}
	}
}

func (w *watcher) note(e event, mask uint32) {
	isFolder := mask&unix.IN_ISDIR != 0
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0 || len(w.events)+len(w.opens) >= maxEvents:
		w.lost = true
	case mask&(unix.IN_OPEN|unix.IN_CLOSE_NOWRITE) != 0 && isFolder:
	case mask&unix.IN_OPEN != 0:
		w.opens[e]++
	case mask&unix.IN_CLOSE_NOWRITE != 0 && w.opens[e] > 1:
		w.opens[e]--
	case mask&unix.IN_CLOSE_NOWRITE != 0:
		delete(w.opens, e)
	case mask&unix.IN_ATTRIB != 0:
		w.events[e] |= touched
	case mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) != 0:
		delete(w.opens, e) // reading it shows whether it is still open
		w.events[e] |= written
	case isFolder && mask&unix.IN_MOVED_FROM != 0:
		w.events[e] |= replaced | folderEvent | movedAway
	case isFolder:
		w.events[e] |= replaced | folderEvent
	default:
		w.events[e] |= replaced
	}
}
