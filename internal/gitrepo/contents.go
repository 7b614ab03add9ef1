package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MayRunCode reports whether a git directory has a hook, or a setting that is not harmless.
func (g Git) MayRunCode(gitDir string) bool {
	hooks, err := os.ReadDir(filepath.Join(gitDir, HooksDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if slices.ContainsFunc(hooks, func(hook fs.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") }) {
		return true
	}
	config, err := g.Parse(readText(filepath.Join(gitDir, ConfigFile), maxText))
	return err != nil || len(config) == 0 || slices.ContainsFunc(config, func(s Setting) bool { return !s.Harmless() })
}

// Differing returns those of some paths, relative to a work tree, that are not the same in all of some
// revisions. The revision "" is the work tree itself, in which a folder always differs.
func (g Git) Differing(workTree string, paths, revisions []string) ([]string, error) {
	if strings.ContainsAny(strings.Join(slices.Concat(paths, revisions), ""), "\n\x00") {
		return nil, errors.New("a name holds a line break")
	}
	committed := slices.DeleteFunc(slices.Clone(revisions), func(revision string) bool { return revision == "" })
	var request strings.Builder
	for _, path := range paths {
		for _, revision := range committed {
			request.WriteString(revision + ":" + path + "\n")
		}
	}
	listing, err := g.plumbing(workTree, request.String(), "cat-file", "--batch-check=%(objectname)")
	answers := strings.Split(strings.TrimSuffix(listing, "\n"), "\n")
	if err != nil || len(committed) == 0 || len(answers) != len(paths)*len(committed) {
		return nil, errors.Join(err, errors.New("git did not name each object"))
	}
	var differing []string
	for i, path := range paths {
		var objects []string
		for _, answer := range answers[i*len(committed):][:len(committed)] {
			objects = append(objects, answer[strings.LastIndexByte(answer, ' ')+1:]) // a name, or "missing"
		}
		tracked := slices.ContainsFunc(objects, func(object string) bool { return object != "missing" })
		if tracked && len(committed) < len(revisions) {
			onDisk, _ := g.plumbing(workTree, "", "hash-object", "--no-filters", "--", path) // with no answer it differs
			objects = append(objects, strings.TrimSpace(onDisk))
		}
		if len(slices.Compact(objects)) > 1 {
			differing = append(differing, path)
		}
	}
	return differing, nil
}

// plumbing runs a command that reads objects. The repository's config could have it start a monitor, or
// fetch a missing object, so both are turned off.
func (g Git) plumbing(workTree, input string, args ...string) (string, error) {
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_GRAFT_FILE=/dev/null"}
	return g.run(workTree, env, input, append([]string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, args...)...)
}

// Tracked returns those of some files below a directory that the index of its repository lists. In doubt
// a file is not tracked.
func (g Git) Tracked(dir string, rels []string) []string {
	if _, found := Holding(dir); !found || len(rels) == 0 {
		return nil
	}
	listing, _ := g.plumbing(dir, "", append([]string{"--literal-pathspecs", "ls-files", "-z", "--"}, rels...)...)
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
}
