package journal

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Brief is what lists and the choice of a turn need of a journal. Its size does not grow with the turn's.
type Brief struct {
	Standing
	// Changed says that the turn has changes.
	Changed bool
	// Files counts the paths that changed, git's own aside, and Git says whether those did.
	Files int
	Git   bool
	// Description names the first few.
	Description string
	// Folders hold all of its changes between them.
	Folders []string
}

// keptBrief is a brief with the size of the journal that it was made of.
type keptBrief struct {
	Brief
	Size int64
}

const (
	// BriefsDir is the folder, beside that of the journals, with the briefs of the large ones.
	BriefsDir = "briefs"
	// largeJournal is the size from which a journal takes longer to read than a user should wait for a list.
	largeJournal = 64 << 10
)

func (j *Journals) briefPath(turn uint64) string {
	return filepath.Join(filepath.Dir(j.Dir), BriefsDir, strconv.FormatUint(turn, 10))
}

// Brief returns a turn's brief, or nil if it has no journal.
func (j *Journals) Brief(turn uint64) (*Brief, error) {
	size := j.size(turn)
	j.mu.Lock()
	kept := j.briefs[turn]
	j.mu.Unlock()
	if kept == nil && size >= largeJournal {
		_, _ = objects.ReadLog(j.briefPath(turn), func(b keptBrief) error { // without it the journal is read
			kept = &b
			return nil
		})
	}
	if kept != nil && kept.Size == size {
		j.keep(kept)
		return &kept.Brief, nil
	}
	t, _, err := j.loadAndKeep(turn)
	return t, err
}

// Summary sums a turn up. It is empty if the turn has no journal.
func (j *Journals) Summary(turn uint64) (Summary, error) {
	_, summary, err := j.loadAndKeep(turn)
	return summary, err
}

func (j *Journals) loadAndKeep(turn uint64) (*Brief, Summary, error) {
	size := j.size(turn)
	load := j.Load
	if size >= largeJournal {
		load = j.loadCounted
	}
	t, err := load(turn)
	if t == nil {
		return nil, Summary{Standing: Standing{Number: turn}}, err
	}
	summary := t.Summary()
	kept := &keptBrief{summary.Brief(t.Delta), size}
	if size > 0 {
		j.keep(kept)
	}
	if size >= largeJournal {
		_ = os.WriteFile(j.briefPath(turn), objects.AppendFrame(nil, kept), 0o600) // without it the journal is read
	}
	return &kept.Brief, summary, nil
}

func (j *Journals) keep(b *keptBrief) {
	const maxKept = 10_000
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.briefs) >= maxKept {
		clear(j.briefs)
	}
	j.briefs[b.Number] = b
}

// size changes with each entry. It is -1 while a journal is not all in its file.
func (j *Journals) size(turn uint64) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	info, err := os.Stat(j.Path(turn))
	if err != nil || len(j.unwritten[turn]) > 0 {
		return -1
	}
	return info.Size()
}

// forgetBrief is for a journal that is replaced or removed. The caller holds mu.
func (j *Journals) forgetBrief(turn uint64) {
	delete(j.briefs, turn)
	_ = os.Remove(j.briefPath(turn)) // most have none
}

// Brief shortens the summary of a delta.
func (s Summary) Brief(d *Delta) Brief {
	const maxFolders = 64
	folders := maps.Clone(d.tally.folders)
	for _, c := range d.Changes {
		folders[c.Path()], folders[cmp.Or(c.Then, c.Now)] = true, true
	}
	for len(folders) > maxFolders {
		parents := map[string]bool{}
		for path := range folders {
			parent, _ := disk.Split(path)
			parents[parent] = true
		}
		folders = parents
	}
	return Brief{Standing: s.Standing, Changed: len(d.Changes) > 0, Files: len(s.Files) + s.tally.edited + s.tally.deleted, Git: s.Git, Description: s.Describe(), Folders: sortedKeys(folders)}
}

// Touches reports whether the turn changed something in a run in the project, or in it from outside.
func (b *Brief) Touches(project string) bool {
	if b.Project == project {
		return b.ChangedSomething()
	}
	return slices.ContainsFunc(b.Folders, func(path string) bool { return rules.Within(path, project) })
}

// ChangedSomething reports whether the turn has changes, or had before its snapshot was dropped.
func (b *Brief) ChangedSomething() bool { return b.Changed || b.Dropped != "" }

// MayHold reports whether the turn may have changed something at or below a path.
func (b *Brief) MayHold(path string) bool {
	return slices.ContainsFunc(b.Folders, func(folder string) bool {
		return rules.Within(path, folder) || rules.Within(folder, path) || disk.MainFile(folder) == path
	})
}
