package undo

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

const stashRef = "refs/stash"

// refHistory is the refs of a part before the turn, after it and now.
type refHistory struct {
	before, after, now *gitrepo.Refs
	// changed are the refs that changed while the turn's calls ran, and doubts say why that may not be their work.
	changed map[string]bool
	doubts  map[string]string
	// guarded are the refs that have to be as they were before, whether or not the turn changed them.
	guarded map[string]bool
	// reverted are those that the plan gives their old values.
	reverted []string
}

// readHistory returns nil for a part that is not a sound git directory of one kind throughout.
func (r *repository) readHistory(pt *part) *refHistory {
	kinds := map[string]bool{}
	read := func(files gitFiles) *gitrepo.Refs {
		refs, err := r.readRefs(pt.dir, files)
		if err != nil || refs.Values["HEAD"] == "" {
			return nil
		}
		config, _ := r.readGitFile(pt.dir, files, "config") // a linked worktree has none
		kinds[fmt.Sprint(refs.InTables(), bytes.Contains(config, []byte("sha256")))] = true
		return refs
	}
	h := &refHistory{
		before: read(pt.before), after: read(pt.after), now: read(pt.now),
		changed: map[string]bool{}, doubts: map[string]string{}, guarded: map[string]bool{},
	}
	if h.before == nil || h.after == nil || h.now == nil || len(kinds) > 1 {
		return nil
	}
	last, between := h.before, map[string]bool{}
	for _, span := range r.spans {
		before, after := cmp.Or(read(span.before.below(pt.rel)), last), cmp.Or(read(span.after.below(pt.rel)), last)
		for _, name := range differingRefs(last, before) {
			between[name] = true
		}
		for _, name := range differingRefs(before, after) {
			h.changed[name], h.doubts[name] = true, cmp.Or(h.doubts[name], span.doubt)
		}
		last = after
	}
	for name := range between {
		h.doubts[name] = r.wordDoubt(journal.ChangedBetweenCalls)
	}
	maps.DeleteFunc(h.changed, func(name string, _ bool) bool { return valueOf(h.before, name) == valueOf(h.after, name) })
	return h
}

// valueOf counts all stashes as the value of their ref, where no file of its own lists them.
func valueOf(refs *gitrepo.Refs, name string) string {
	if name == stashRef && refs.InTables() {
		return refs.Values[name] + logOf(refs, name)
	}
	return refs.Values[name]
}

func logOf(refs *gitrepo.Refs, name string) string {
	var log strings.Builder
	for _, entry := range refs.Log(name) {
		log.WriteString(entry.New + entry.Message + "\n")
	}
	return log.String()
}

func differingRefs(a, b *gitrepo.Refs) (names []string) {
	all := maps.Clone(a.Values)
	maps.Copy(all, b.Values)
	for name := range all {
		if valueOf(a, name) != valueOf(b, name) {
			names = append(names, name)
		}
	}
	return names
}

// isOptionalRef reports whether git changes a ref in passing, as a fetch in the background does. Such a ref comes
// back if it has not changed since, and holds nothing else up.
func isOptionalRef(name string) bool {
	return strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/prefetch/") ||
		name == "ORIG_HEAD" || name == "AUTO_MERGE" || name == "REBASE_HEAD"
}

// isForeignRef reports whether a ref of a part is that of a checkout outside the project: its HEAD, the branch
// that it has checked out, or a stash of that branch.
func (r *repository) isForeignRef(pt *part, name string) bool {
	if !strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, "refs/bisect/") {
		return pt.foreign
	}
	foreign := false
	for _, other := range r.parts {
		if other.refs == nil || r.commonOf(other) != pt {
			continue
		}
		for _, branch := range []string{other.refs.before.Branch(), other.refs.after.Branch()} {
			isItsRef := branch == name || (name == stashRef && pt.refs.stashedOn(branch))
			if branch == "" || !isItsRef {
				continue
			}
			if !other.foreign {
				return false
			}
			foreign = true
		}
	}
	return foreign
}

func (h *refHistory) stashedOn(branch string) bool {
	onBranch := "n " + strings.TrimPrefix(branch, "refs/heads/") + ": " // after "WIP o" or "O"
	return slices.ContainsFunc(newEntries(h.before, h.after, stashRef), func(e gitrepo.LogEntry) bool { return strings.Contains(e.Message, onBranch) })
}

// planRefs adds the steps that give a part's refs their old values.
func (r *repository) planRefs(pt *part) {
	h := pt.refs
	wanted := maps.Clone(h.changed)
	maps.Copy(wanted, h.guarded)
	var names, foreign []string
	forced := false
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		reason := r.refConflict(h, name)
		switch {
		case valueOf(h.now, name) == valueOf(h.before, name), isOptionalRef(name) && reason != "":
		case r.isForeignRef(pt, name):
			foreign = append(foreign, name)
		case reason != "" && !r.action.Force:
			r.head.skipFor(Conflict, r.describeRef(pt, name)+": "+reason)
			fallthrough
		default:
			names, forced = append(names, name), forced || reason != ""
		}
	}
	foreign = slices.DeleteFunc(foreign, isOptionalRef)
	if len(foreign) > 0 {
		reason := shortRef(foreign[len(foreign)-1]) + " changed meanwhile, but belongs to another checkout"
		r.notes = append(r.notes, Skip{Path: r.dir, Cause: Kept, Reason: reason, harmless: true})
	}
	r.checkRefNames(pt, names)
	files, err := h.now.Revert(h.before, names, r.logsToRevert(pt, names))
	if err != nil {
		r.head.skipFor(Lost, err.Error())
	}
	for i, rel := range slices.Sorted(maps.Keys(files)) {
		s := r.refFileStep(pt, rel, files[rel], forced)
		if i == 0 {
			s.refs = names
		}
		r.add(s)
	}
	h.reverted = names
	r.spareOtherCheckouts(pt)
}

// checkRefNames leaves the repository alone if a ref cannot come back because of another: git allows no "f" beside "f/x".
func (r *repository) checkRefNames(pt *part, reverted []string) {
	h := pt.refs
	for _, added := range slices.Sorted(maps.Keys(h.now.Values)) {
		if h.before.Values[added] != "" || slices.Contains(reverted, added) {
			continue
		}
		for _, name := range reverted {
			if h.before.Values[name] != "" && (strings.HasPrefix(added, name+"/") || strings.HasPrefix(name, added+"/")) {
				r.head.obstruct(r.describeRef(pt, name) + " cannot come back beside " + shortRef(added) + "; rename that and run the command again")
			}
		}
	}
}

// spareOtherCheckouts leaves the repository alone if a part's refs cannot go back without harm to a checkout that
// the undo does not revert: its branch would move or go, or be checked out twice.
func (r *repository) spareOtherCheckouts(pt *part) {
	h, common := pt.refs, r.commonOf(pt)
	for _, rel := range append(r.files.parts(), "") {
		other := &part{rel: rel, dir: filepath.Join(r.dir, rel), after: r.files.below(rel)}
		known := r.partOf(other.dir)
		sharesRefs := other.dir == common.dir || filepath.Dir(other.dir) == common.dir+"/worktrees"
		if !sharesRefs || (known.dir == other.dir && !known.foreign) {
			continue
		}
		refs, err := r.readRefs(other.dir, other.after)
		if err != nil || refs.Branch() == "" {
			continue
		}
		branch := refs.Branch()
		if slices.Contains(h.reverted, branch) || (slices.Contains(h.reverted, "HEAD") && h.before.Branch() == branch) {
			r.head.skipFor(Kept, shortRef(branch)+" is checked out in "+r.short(r.workTreeOf(other)))
		}
	}
}

// describeRef also names the submodule or the worktree that a ref belongs to.
func (r *repository) describeRef(pt *part, name string) string {
	if pt.rel == "" {
		return shortRef(name)
	}
	return shortRef(name) + " of " + r.short(r.workTreeOf(pt))
}

func shortRef(name string) string {
	return strings.ToValidUTF8(strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "heads/"), "\uFFFD")
}

func (r *repository) refConflict(h *refHistory, name string) string {
	switch {
	case valueOf(h.now, name) != valueOf(h.after, name) && r.action.Redo:
		return "moved since the undo"
	case valueOf(h.now, name) != valueOf(h.after, name):
		return "moved since the turn"
	case r.action.Redo:
		return ""
	}
	return h.doubts[name]
}

// logsToRevert lists the logs in reftables that nobody has added to since. Any other may be the only way to a commit.
func (r *repository) logsToRevert(pt *part, names []string) (logs []string) {
	h := pt.refs
	candidates := slices.Concat(h.before.TableLogs(), h.after.TableLogs())
	slices.Sort(candidates)
	for _, name := range slices.Compact(candidates) {
		before, after := logOf(h.before, name), logOf(h.after, name)
		untouched := before != after && logOf(h.now, name) == after && h.doubts[name] == "" && !r.isForeignRef(pt, name)
		if (untouched && name != stashRef && r.spans[len(r.spans)-1].doubt == "") || (name == stashRef && slices.Contains(names, name)) {
			logs = append(logs, name)
		}
	}
	return logs
}

func (r *repository) refFileStep(pt *part, rel string, data []byte, forced bool) *step {
	var want objects.State
	if data != nil {
		want = hashOf(disk.Stat{Mode: unix.S_IFREG | pt.now["HEAD"].Perm()}, data)
	}
	now := pt.now[rel].Plain()
	s := r.addRestore(disk.Join(pt.dir, rel), now, want, now)
	s.data, s.forced = data, forced
	return s
}

// wroteFiles reports whether git has done more in a checkout than to make commits.
func (h *refHistory) wroteFiles() bool {
	otherBranch := h.before.Branch() != h.after.Branch()
	return otherBranch || h.changed[stashRef] || slices.ContainsFunc(newEntries(h.before, h.after, "HEAD"), func(e gitrepo.LogEntry) bool {
		return !strings.HasPrefix(e.Message, "commit")
	})
}

// newEntries returns those that a ref's log has gained.
func newEntries(old, current *gitrepo.Refs, name string) []gitrepo.LogEntry {
	known := map[string]bool{}
	for _, entry := range old.Log(name) {
		known[entry.Key] = true
	}
	return slices.DeleteFunc(current.Log(name), func(e gitrepo.LogEntry) bool { return known[e.Key] })
}
