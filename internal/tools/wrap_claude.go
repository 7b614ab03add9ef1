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

// A claudeSandbox is Claude Code's own sandbox. That cannot start inside efr's, so it is switched off, and what it would have
// denied its commands is denied to all of Claude Code.
type claudeSandbox struct {
	claudesettings.Sandbox
	// args and settings start Claude Code with it switched off.
	args     []string
	settings []byte
}

// claudeSandboxOf returns nil if the sandbox is off anyway.
func claudeSandboxOf(args, env []string, dir string) *claudeSandbox {
	own := &claudeSandbox{Sandbox: claudesettings.Read(dir, func(name string) string {
		value, _ := rules.LookupEnv(env, name)
		return value
	})}
	if own.args, own.settings = own.SwitchOff(args); own.settings == nil {
		return nil
	}
	return own
}

// narrowing is what the sandbox would keep from a command that starts in a directory.
func (c *claudeSandbox) narrowing(dir string, places *rules.Places) rules.Narrowing {
	n := rules.Narrowing{
		ReadOnly: pathsMatching(c.DenyWrite, dir), Shown: append(pathsMatching(c.AllowRead, dir), dir),
		DeniedHosts: c.DenyHosts, ListedHosts: c.AllowedHosts(), Strict: c.Strict,
	}
	for _, path := range pathsMatching(c.NeverRead, dir) {
		if rules.Within(dir, path) {
			n.Partly = append(n.Partly, partToHide(path, []string{dir}, places)...)
		} else {
			n.Hidden = append(n.Hidden, path)
		}
	}
	for _, path := range pathsMatching(c.DenyRead, dir) {
		n.Partly = append(n.Partly, partToHide(path, n.Shown, places)...)
	}
	return n
}

// partToHide returns a denied path, or only the project if the path holds that. Around the project efr closes the user's files
// anyway, but for programs, and Claude Code itself is one.
func partToHide(denied string, shown []string, places *rules.Places) []string {
	project := places.Project
	if !rules.HoldsHome(denied, places.Home) && !rules.Within(project, denied) {
		return []string{denied}
	}
	showsProject := slices.ContainsFunc(shown, func(path string) bool { return rules.Within(path, denied) && rules.Within(project, path) })
	if showsProject || !rules.Within(project, denied) || rules.HoldsHome(project, places.Home) {
		return nil
	}
	return []string{project}
}

// newlyProtected tells of the paths that the sandbox would have kept a command from making. No mount can protect a missing
// path, and efr removes none, since the user may have made it.
func (c *claudeSandbox) newlyProtected(dir string, before []string) (notices []string) {
	for _, path := range pathsMatching(c.DenyWrite, dir) {
		if !slices.Contains(before, path) {
			notices = append(notices, path+" was made during the run, though Claude Code's settings deny writing it; if you did not make it, see efr diff")
		}
	}
	return notices
}

// replaceClaudesSandbox starts Claude Code with its own sandbox switched off.
func (r *wrappedRun) replaceClaudesSandbox(own *claudeSandbox) error {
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
	_, err = file.Write(own.settings)

	r.argv = append([]string{r.argv[0], claudesettings.SettingsFlag, file.Name()}, own.args...)
	r.permit.Grant.Narrowing.ReadOnly = append(slices.Clip(r.permit.Grant.Narrowing.ReadOnly), file.Name())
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
