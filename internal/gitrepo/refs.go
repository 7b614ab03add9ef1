package gitrepo

import (
	"os"
	"path/filepath"
	"strings"
)

// maxPackedRefs has room for about half a million refs.
const maxPackedRefs = 64 << 20

// Branch returns the short name of the branch that is checked out, or "" if none is, or if the
// repository keeps its refs in a reftable.
func (r Repository) Branch() string {
	head := strings.TrimSpace(readText(filepath.Join(r.GitDir, "HEAD"), maxText))
	if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != ".invalid" {
		return branch
	}
	return ""
}

// HasRef reports whether a full name, such as refs/tags/v1, is that of a loose or a packed ref.
func (r Repository) HasRef(name string) bool {
	if r.CommonDir == "" || !filepath.IsLocal(name) {
		return false
	}
	if info, err := os.Lstat(filepath.Join(r.CommonDir, name)); err == nil {
		return !info.IsDir()
	}
	return strings.Contains(readText(filepath.Join(r.CommonDir, "packed-refs"), maxPackedRefs), " "+name+"\n")
}

// Operation names what has stopped half-way in the work tree, such as "rebase" or "merge", or is "".
func (r Repository) Operation() string {
	for _, sign := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
	} {
		if _, err := os.Lstat(filepath.Join(r.GitDir, sign[0])); err == nil {
			return sign[1]
		}
	}
	return ""
}
