package undo

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// namedCommits is how many commits of one git directory a plan names.
const namedCommits = 100

// stashPart matches the commits that git makes beside that of a stash.
var stashPart = regexp.MustCompile(`^\w+ (index|untracked files) on `)

// commitsTakenAway names the commits that no ref leads to once some refs of a part have their old values.
func (r *repository) commitsTakenAway(pt *part, names []string) []string {
	common := r.commonOf(pt)
	names = slices.DeleteFunc(slices.Clone(names), isOptionalRef)
	taken := gitrepo.CommitRange{Objects: disk.Join(common.dir, "objects"), Exclude: slices.Concat(pt.refs.valuesLeft(), common.refs.valuesLeft())}
	for _, name := range names {
		taken.Include = append(taken.Include, pt.refs.now.Values[name])
	}
	commits, err := r.listCommits(taken)
	if err == nil {
		return commits
	}
	// An old value may have been pruned, and then comes back only with the undo.
	if older := r.olderValues(pt.refs, names); len(older) > 0 {
		taken.Exclude, taken.IgnoreMissing = append(taken.Exclude, older...), true
		if commits, err := r.listCommits(taken); err == nil {
			return commits
		}
	}
	for _, name := range names {
		if tip := pt.refs.now.Values[name]; tip != "" && !strings.HasPrefix(tip, gitrepo.SymbolicPrefix) {
			commits = append(commits, fmt.Sprintf("%.7s (the tip of %s, whose history git cannot list)", strings.ToValidUTF8(tip, ""), shortRef(name)))
		}
	}
	return commits
}

// olderValues returns what the old values of some refs were built on: their old reflogs or, where an undo is
// taken back, the values that that has set.
func (r *repository) olderValues(h *refHistory, names []string) (values []string) {
	for _, name := range names {
		if r.action.Redo || r.Record != nil {
			values = append(values, h.after.Values[name])
		}
		for _, entry := range h.before.Log(name) {
			values = append(values, entry.New)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return strings.Trim(value, "0") == "" })
}

// valuesLeft returns those that the refs have after the undo. A remote-tracking ref counts as it was before the
// turn, since a commit that was pushed is taken from its branch all the same.
func (h *refHistory) valuesLeft() (values []string) {
	all := maps.Clone(h.now.Values)
	maps.Copy(all, h.before.Values)
	for name := range all {
		switch {
		case name != "HEAD" && !strings.HasPrefix(name, "refs/"):
		case isOptionalRef(name), slices.Contains(h.reverted, name):
			values = append(values, h.before.Values[name])
		default:
			values = append(values, h.now.Values[name])
		}
	}
	return values
}

// allCommits names those of a git directory that the undo removes.
func (r *repository) allCommits(pt *part) []string {
	refs, err := r.readRefs(pt.dir, pt.now)
	if err != nil {
		return nil
	}
	all := gitrepo.CommitRange{Objects: disk.Join(pt.dir, "objects")}
	for name, value := range refs.Values {
		if isOptionalRef(name) {
			all.Exclude = append(all.Exclude, value)
		} else {
			all.Include = append(all.Include, value)
		}
	}
	commits, _ := r.listCommits(all) // the plan says that the whole directory goes
	return commits
}

// listCommits returns the oldest first.
func (r *repository) listCommits(commits gitrepo.CommitRange) ([]string, error) {
	listed, err := r.Git.Commits(commits, namedCommits, r.Dir)
	listed = slices.DeleteFunc(listed, stashPart.MatchString)
	for i, commit := range listed {
		listed[i] = strings.ToValidUTF8(fmt.Sprintf("%.200s", commit), "\uFFFD")
	}
	slices.Reverse(listed)
	return listed, err
}
