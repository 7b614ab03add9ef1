// Package snapshottest holds what the tests of undo share, in the package and through the programs: a
// picture of a tree that owes nothing to the store, the cases that must come back, and random changes.
package snapshottest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Picture maps each path of a tree to its type, mode and contents.
type Picture map[string]string

// gitsOwn matches the files in which git keeps objects, refs and its index. It rewrites them when it likes.
var gitsOwn = regexp.MustCompile(`\.git/(.*/)?(objects|index|refs|packed-refs|reftable)$`)

// Take pictures the tree at root. It leaves out git's own files, for which [GitState] speaks.
func Take(t testing.TB, root string) Picture {
	t.Helper()
	p := Picture{}
	if err := p.add(root, "."); err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return p
}

func (p Picture) add(root, rel string) error {
	path := filepath.Join(root, rel)
	info, err := os.Lstat(path)
	if err != nil || gitsOwn.MatchString(rel) {
		return err
	}
	p[rel] = info.Mode().String()
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		p[rel] += " " + target
		return err
	case fs.ModeDir:
		entries, err := os.ReadDir(path)
		for _, e := range entries {
			if err == nil {
				err = p.add(root, filepath.Join(rel, e.Name()))
			}
		}
		return unlessDenied(err)
	case 0:
		file, err := os.Open(path)
		if err != nil {
			return unlessDenied(err)
		}
		defer file.Close()
		hash := sha256.New()
		size, err := io.Copy(hash, file)
		p[rel] += fmt.Sprintf(" %d bytes %.6x", size, hash.Sum(nil))
		return err
	}
	return nil
}

func unlessDenied(err error) error {
	if os.IsPermission(err) {
		return nil
	}
	return err
}

// Differences lists the paths in which p is not as wanted, one a line.
func (p Picture) Differences(want Picture) string {
	all := maps.Clone(p)
	maps.Copy(all, want)
	var out strings.Builder
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if p[path] != want[path] {
			fmt.Fprintf(&out, "%q is %q, want %q\n", path, p[path], want[path])
		}
	}
	return out.String()
}

// GitState is a script that prints all that git knows of the repositories at and below the directory,
// and what it finds wrong with them.
const GitState = `export GIT_OPTIONAL_LOCKS=0
find . -name .git -prune 2>/dev/null | sort | while read -r dot; do (
	cd "${dot%.git}" || exit 0
	git status --porcelain=v2 --branch --ignored; git stash list; git for-each-ref; git ls-files --stage; git reflog --all
	git worktree list; git fsck --no-dangling --no-progress || true
) 2>&1; done`
