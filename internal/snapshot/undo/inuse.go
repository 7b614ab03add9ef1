package undo

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// A program that has a file open goes on writing to it after an undo has put another in its place, and all
// of that is lost. So what is in use is left alone, with or without force.

const inUseReason = "a program has it open for writing"

func isBeingWritten(fd int) bool { return disk.HasWriter(fd) || disk.HasWriteLock(fd) }

func (p *planner) checkInUse(ctx context.Context) {
	openFiles := map[string][]string{}
	writerIn := func(index, folder string) (string, bool) {
		if _, known := openFiles[index]; !known {
			openFiles[index] = p.OpenFiles(ctx, index)
		}
		files := openFiles[index]
		at := slices.IndexFunc(files, func(path string) bool { return rules.Within(path, folder) && disk.Test(path, isBeingWritten) })
		if at < 0 {
			return "", false
		}
		return "a program has " + p.short(files[at]) + " open for writing", true
	}
	for _, s := range p.taken() {
		if s.from.IsFile() && (!s.keeps() || s.overwrites()) && disk.Test(s.Now, isBeingWritten) {
			s.skipFor(InUse, inUseReason)
		}
		if s.from.IsDir() && s.target != nil {
			if reason, found := writerIn(p.indexOf(s.Now), s.Now); found {
				s.skipFor(InUse, reason)
			}
		}
	}
	serverDirs := sync.OnceValue(workingDirs)
	for _, w := range p.wholes {
		if w.git || !slices.ContainsFunc(w.steps, (*step).isTaken) {
			continue
		}
		if reason, found := writerIn(w.index, w.head.Now); found {
			w.head.skipFor(InUse, reason)
		}
		for _, dir := range w.dirsWithPidFile() {
			if serverDirs()[dir] {
				w.head.skipFor(InUse, "a server runs in "+p.short(dir))
			}
		}
	}
}

// dirsWithPidFile lists those above the whole's steps. A server that rests may have no file open, but it works
// in its data folder and keeps its number there.
func (w *whole) dirsWithPidFile() (dirs []string) {
	checked := map[string]bool{}
	for _, s := range w.steps {
		disk.HasAncestor(s.Path(), func(dir string) bool {
			if checked[dir] || !rules.Within(dir, w.head.Now) {
				return true
			}
			checked[dir] = true
			_ = disk.InDir(dir, func(_ int, names []string) { // no server runs in a folder that is gone
				if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".pid") }) {
					dirs = append(dirs, dir)
				}
			})
			return false
		})
	}
	return dirs
}

// workingDirs returns those of the user's processes.
func workingDirs() map[string]bool {
	dirs := map[string]bool{}
	pids, _ := proctree.All() // with no /proc, the open files have to tell
	for _, pid := range pids {
		if dir, err := os.Readlink(proctree.File(pid, "cwd")); err == nil {
			dirs[dir] = true
		}
	}
	return dirs
}
