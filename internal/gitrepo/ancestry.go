package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

// ProvesDescent reports whether the repository that holds a directory proves one commit to descend from another.
// A call can write the repository, and git believes what it finds under an object's name. So git only proposes the
// commits between the two, and each counts only if it has the hash that it is named by.
func (g Git) ProvesDescent(dir, commit, ancestor string) bool {
	names, err := g.plumbing(dir, "", "--no-replace-objects", "rev-list", "--ancestry-path", commit, "^"+ancestor)
	if err != nil {
		return false
	}
	objects, err := g.plumbing(dir, names, "--no-replace-objects", "cat-file", "--batch")
	if err != nil {
		return false
	}
	parents := verifiedParents(objects)
	for pending := []string{commit}; len(pending) > 0; pending = pending[1:] {
		if pending[0] == ancestor {
			return true
		}
		pending = append(pending, parents[pending[0]]...)
		delete(parents, pending[0])
	}
	return false
}

// verifiedParents reads what git cat-file --batch has printed. It files the parents of each commit under the
// hashes of its contents, whatever name git gave it.
func verifiedParents(objects string) map[string][]string {
	parents := map[string][]string{}
	for {
		header, rest, _ := strings.Cut(objects, "\n")
		fields := strings.Fields(header)
		if len(fields) != 3 || fields[1] != "commit" {
			return parents
		}
		size, err := strconv.Atoi(fields[2])
		if err != nil || size < 0 || size >= len(rest) {
			return parents
		}
		body := rest[:size]
		objects = rest[size+1:]
		stored := fmt.Appendf(nil, "commit %d\x00%s", size, body)
		name := fmt.Sprintf("%x", sha1.Sum(stored))
		if len(fields[0]) != len(name) {
			name = fmt.Sprintf("%x", sha256.Sum256(stored))
		}
		// Git takes for parents only the lines that follow the tree's at once.
		for _, line := range strings.Split(body, "\n")[1:] {
			parent, isParent := strings.CutPrefix(line, "parent ")
			if !isParent {
				break
			}
			parents[name] = append(parents[name], parent)
		}
	}
}
