package index

import (
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A file that was moved in is known by its birth time. If the same call has since replaced it, as sed -i does,
// or deleted it, as gzip does, only the watch can tell that there was such a file.

// arrival is what has become of the files that came to a name from where no watch sees.
type arrival uint8

const (
	movedIn      arrival = 1 << iota // such a file is there
	rewritten                        // a file from a watched folder has taken its place
	movedInAgain                     // another from outside has, as when a program saves twice by way of /tmp
	deleted
)

// arrivalLog follows such files through a watcher's events.
type arrivalLog struct {
	at map[event]arrival
	// moving holds, by the cookie of a rename, what goes along with a file that has left a watched name.
	moving  map[uint32]arrival
	renames renameLog
}

func newArrivalLog() arrivalLog {
	return arrivalLog{map[event]arrival{}, map[uint32]arrival{}, renameLog{map[event][]event{}, map[uint32][]event{}}}
}

func (l arrivalLog) note(e event, mask, cookie uint32) {
	if mask&unix.IN_ISDIR != 0 || mask&(unix.IN_MOVED_FROM|unix.IN_MOVED_TO|unix.IN_DELETE) == 0 {
		return
	}
	l.renames.note(e, mask, cookie)
	here, stays := l.at[e]&^deleted, l.at[e]&deleted
	switch carried, paired := l.moving[cookie]; {
	case mask&unix.IN_MOVED_FROM != 0:
		if len(l.moving) >= maxEvents {
			clear(l.moving) // those files have left for good
		}
		l.moving[cookie], here = here, 0
	case mask&unix.IN_DELETE != 0 && here != 0:
		here = deleted
	case mask&unix.IN_DELETE != 0:
	case paired && here != 0:
		here = carried | rewritten
	case paired:
		here = carried
	case here != 0:
		here |= movedIn | movedInAgain
	default:
		here = movedIn
	}
	if mask&unix.IN_MOVED_TO != 0 {
		delete(l.moving, cookie)
	}
	if here|stays == 0 {
		delete(l.at, e)
	} else if len(l.at) < maxEvents {
		l.at[e] = here | stays
	}
}

// Origin is where something that is new at its path came from.
type Origin uint8

// The origins.
const (
	// Unknown leaves it to the birth time.
	Unknown Origin = iota
	// Remade is for a file that may have been made of one that was moved in, and is gone.
	Remade
	// Renamed is for a folder or a file that the last snapshot has at another path.
	Renamed
)

// arrivals are those since the capture before the running one.
type arrivals struct {
	at map[*node]arrival
	// anyDeleted says that any new file may have been made of one that is gone.
	anyDeleted bool
	// oldInodes are the inodes of the folders that may have left their places, and of the files that may have left
	// a copy in theirs. No change tells that the snapshot has those.
	oldInodes map[uint64]bool
	// forerunners holds, for a file that has replaced a renamed one, the inode that the last snapshot has for that.
	forerunners map[*node]uint64
}

// takeArrivals comes after a refresh, which gives the names their nodes. The caller holds mu.
func (ix *Index) takeArrivals() arrivals {
	found := arrivals{at: map[*node]arrival{}, oldInodes: map[uint64]bool{}}
	for n := range ix.stale {
		mayBeCopy := n.saved.Stored() && n.seen.Size == n.saved.Size && n.seen.Inode != n.saved.Inode
		if n.saved.IsDir() || mayBeCopy {
			found.oldInodes[n.saved.Inode] = true
		}
	}
	if ix.Watcher == nil {
		return found
	}
	at, earlierNames := ix.Watcher.takeArrivals()
	found.forerunners = ix.findForerunners(earlierNames)
	for e, a := range at {
		for _, dir := range ix.watches[e.watch] {
			if dir.dir.inGit {
				continue
			}
			found.anyDeleted = found.anyDeleted || a&deleted != 0
			if n := dir.dir.children[e.name]; n != nil {
				found.at[n] = a
			}
		}
	}
	return found
}

func (a arrivals) originOf(n *node, c objects.Change) Origin {
	switch {
	case a.oldInodes[c.After.Inode]:
		return Renamed
	case !c.After.IsFile() || c.After.Inode == c.Before.Inode || n.inGit():
		return Unknown
	case a.at[n]&rewritten != 0:
		return Remade
	case c.Before.Absent() && (a.anyDeleted || a.at[n]&movedInAgain != 0):
		return Remade
	}
	return Unknown
}
