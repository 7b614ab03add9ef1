package undo

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// journalEnds are what the files beside a database add to its name. None is of any use with another state
// of the database than its own.
var journalEnds = []string{"-wal", "-shm", "-journal", ".wal"}

// keepDatabasesWhole reverts a database together with its journals, or leaves them all.
func (p *planner) keepDatabasesWhole(ctx context.Context) {
	databases := map[string]bool{}
	for path, s := range p.steps {
		for _, end := range journalEnds {
			if database, isJournal := strings.CutSuffix(path, end); isJournal && isDatabase(database) {
				databases[database] = true
			}
		}
		if s.from.IsFile() && isDatabase(path) {
			databases[path] = true
		}
	}
	for database := range databases {
		members := []string{database}
		for _, end := range journalEnds {
			members = append(members, database+end)
		}
		if cause, reason := p.holdsBack(ctx, members); reason != "" {
			for _, member := range members {
				if p.steps[member] != nil {
					p.skip(member, cause, reason)
				}
			}
		}
	}
}

// isDatabase knows SQLite's and DuckDB's files by how they start.
func isDatabase(path string) (is bool) {
	disk.WithFile(path, func(fd int) {
		start, _ := disk.ReadAt(fd, make([]byte, 16), 0) // then it starts with nothing
		is = string(start) == "SQLite format 3\x00" || (len(start) == 16 && string(start[8:12]) == "DUCK")
	})
	return is
}

func isLocked(path string) (locked bool) {
	disk.WithFile(path, func(fd int) {
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		locked = unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
	})
	return locked
}

// holdsBack says why the files of a database cannot all be reverted, or returns no reason. With force, a
// journal that has been written since goes too.
func (p *planner) holdsBack(ctx context.Context, members []string) (Cause, string) {
	if slices.ContainsFunc(members, isLocked) {
		return Kept, "a program has this database open; stop it, and run efr undo --turn " + strconv.FormatUint(p.turn.Number, 10)
	}
	for i, member := range members {
		name := journal.ShortPath(member, p.turn.Project)
		if skip, skipped := p.skipped[member]; skipped {
			return skip.Cause, "it belongs together with " + name + ", which stays"
		}
		if _, changed := p.changes[member]; changed {
			continue
		}
		st, err := disk.StatPath(member)
		if err != nil || !st.IsFile() || st.Size == 0 || st.Ctime < p.turn.Started.UnixNano() {
			continue
		}
		if i == 0 {
			return Kept, "it belongs together with " + name + ", which has changed since"
		}
		if !p.action.Force || p.lookAt(ctx, []string{member}) != nil {
			return Conflict, "it belongs together with " + name + ", which has changed since"
		}
		p.steps[member] = &step{path: member, from: p.onDisk[member], forced: true}
	}
	return 0, ""
}
