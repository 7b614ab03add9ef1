package tools

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/claudesettings"
	"github.com/efr-dev/efr/internal/rules"
)

// replaceClaudesSandbox switches Claude Code's own sandbox off, if it is on, since that cannot start inside efr's. What
// it would have denied its commands is denied to all of Claude Code.
func (r *wrappedRun) replaceClaudesSandbox() error {
	own := claudesettings.Read(r.dir, func(name string) string {
		value, _ := rules.LookupEnv(r.scope.Env, name)
		return value
	})
	args, settings := own.SwitchOff(r.argv[1:])
	if settings == nil {
		return nil
	}
	// The user's settings may hold keys, which every user of the machine could read in an argument.
	scratch := r.scope.Policy.Places.Scratch
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(scratch, "claude-settings-*.json")
	if err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { _ = os.Remove(file.Name()) }) // it goes with $SCRATCH at the latest
	_, err = file.Write(settings)

	r.argv = append([]string{r.argv[0], claudesettings.SettingsFlag, file.Name()}, args...)
	r.permit.Grant.Narrowing = rules.Narrowing{
		// A pattern that holds the start directory is meant to close the home, which efr does anyway.
		Hidden:   slices.DeleteFunc(pathsMatching(own.DenyRead, r.dir), func(path string) bool { return rules.Within(r.dir, path) }),
		ReadOnly: append(pathsMatching(own.DenyWrite, r.dir), file.Name()),
	}
	r.deniedHosts = own.DenyHosts
	r.notices = append(r.notices, "efr's sandbox took the place of Claude Code's own; its permission rules, its questions and what it denies stayed")
	return errors.Join(err, file.Close())
}

// pathsMatching lists what some patterns match now. A pattern with ** is looked for only in one directory, since the
// rest of the user's files are closed.
func pathsMatching(patterns []string, dir string) (paths []string) {
	var deep []string
	for _, pattern := range patterns {
		if strings.Contains(pattern, "**") {
			deep = append(deep, pattern)
			continue
		}
		found, _ := doublestar.FilepathGlob(pattern) // a broken pattern matches nothing
		paths = append(paths, found...)
	}
	if len(deep) == 0 {
		return paths
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // it returns no error
		matches := slices.ContainsFunc(deep, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) })
		if matches {
			paths = append(paths, path)
		}
		if err == nil && entry.IsDir() && (matches || entry.Name() == ".git" || rules.PackageFolder(entry.Name())) {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}
