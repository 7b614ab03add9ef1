package helper

import (
	"encoding/binary"
	"sync"

	"golang.org/x/sys/unix"
)

// maskEvents is where the kernel tells of each watched mask that is opened, or -1. It lasts from call to
// call, since closing one takes milliseconds. A watch ends with its mask.
var maskEvents = sync.OnceValue(func() int {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // without one, the model only misses a hint
	return fd
})

func (v *view) watchMasks() {
	v.watched = map[int32]string{}
	for _, m := range v.covers {
		if !m.Watch {
			continue
		}
		if watch, err := unix.InotifyAddWatch(maskEvents(), m.Target, unix.IN_OPEN|unix.IN_ONESHOT|unix.IN_DONT_FOLLOW); err == nil {
			v.watched[int32(watch)] = m.Target
		}
	}
}

// openedMasks lists the watched masks that the call has opened.
func (v *view) openedMasks() (paths []string) {
	// An event on a file has no name, so all are of one size.
	for raw := make([]byte, unix.SizeofInotifyEvent); len(v.watched) > 0; {
		if _, err := unix.Read(maskEvents(), raw); err != nil {
			break
		}
		var event unix.InotifyEvent
		if _, err := binary.Decode(raw, binary.NativeEndian, &event); err == nil && event.Mask&unix.IN_OPEN != 0 && v.watched[event.Wd] != "" {
			paths = append(paths, v.watched[event.Wd])
		}
	}
	return paths
}
