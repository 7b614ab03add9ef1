package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/script"
)

// A start-up file hands its trust on to what it sources, and git's config to what it includes.

const maxSourcedFiles = 256

// sourcingCommands run the file that follows them, in a shell, in tmux or in vim.
var sourcingCommands = []string{"source", ".", "source-file"}

// A sourcing follows the start-up files, in one scope, as one shell would.
type sourcing struct {
	*Places
	disk     *safepath.Disk
	follower script.Follower
	// followed says of each file why it is followed, which is what the files that it runs become.
	followed map[string]place
}

// addSourced enters what the user's start-up files and settings source or include.
func (p *Places) addSourced(disk *safepath.Disk) {
	s := &sourcing{Places: p, disk: disk, followed: map[string]place{}}
	s.follower = script.Follower{Getenv: s.getenv, Commands: sourcingCommands, OnCommand: s.addCommand, OnSearchPath: s.addSearched}
	for _, e := range slices.Clone(p.entries) {
		if e.is&(startup|protected) == 0 || !e.exists || Within(e.path, "/etc") {
			continue
		}
		if !e.folder {
			s.follow(e.path, e.is)
			continue
		}
		for _, name := range namesIn(e.path) {
			if strings.HasSuffix(name, "sh") || strings.HasPrefix(name, ".z") {
				s.follow(disk.Resolve(e.path+"/"+name, true).Path, e.is)
				p.add(disk, e.path+"/"+name, e.is)
			}
		}
	}
	if p.GitCode != nil {
		for _, path := range p.GitCode(p) {
			s.addRun(path, "", protected)
		}
	}
}

func (s *sourcing) follow(file string, is place) {
	if s.followed[file] == 0 && len(s.followed) < maxSourcedFiles {
		s.followed[file] = is
		s.follower.File(file)
	}
}

// getenv gives a variable as the next shell will find it.
func (s *sourcing) getenv(name string) string {
	below, hasDefault := variableDefaults[name]
	switch value := s.Getenv(name); {
	case name == "HOME":
		return s.Home
	case name == "PWD", name == "OLDPWD":
		return ""
	case value == "" && hasDefault:
		return s.Home + below
	default:
		return value
	}
}

func (s *sourcing) addCommand(words []string, file string) {
	at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(sourcingCommands, word) })
	operands := slices.DeleteFunc(words[at+1:], func(word string) bool { return strings.HasPrefix(word, "-") })
	if len(operands) > 0 && operands[0] != "" {
		s.addRun(operands[0], file, s.followed[file])
	}
}

// addSearched enters the folders that a file puts on a search path, which the terminal may not have yet.
func (s *sourcing) addSearched(_ string, dirs []string) {
	for _, dir := range dirs {
		if filepath.IsAbs(dir) && !Within(s.Home, dir) {
			s.programDirs = appendNew(s.programDirs, s.disk.Resolve(dir, true).Path)
		}
	}
}

// addRun enters a path, or a glob, that a file runs.
func (s *sourcing) addRun(path, by string, is place) {
	paths := []string{path}
	switch {
	case !filepath.IsAbs(path) && is == protected:
		// What a settings file runs may be relative to it, whether or not a link led there.
		paths = []string{filepath.Join(filepath.Dir(by), path), filepath.Join(s.Home, path)}
	case !filepath.IsAbs(path), Within(path, s.Home+"/.cache"), Within(path, "/dev"):
		return // a cache is the user's to delete, and a call writes only its own copy
	case strings.ContainsAny(path, "*?[{"):
		base, pattern := doublestar.SplitPattern(path)
		base = s.disk.Resolve(base, true).Path
		if !slices.ContainsFunc(append(s.Writable(), s.Projects...), func(root string) bool { return Within(base, root) }) {
			// No call writes there unasked, and a search such as ~/**/*.zsh would take long.
			s.startupPatterns = appendNew(s.startupPatterns, filepath.Join(base, pattern))
			if !Within(s.Home, base) {
				s.programDirs = appendNew(s.programDirs, base)
			}
			return
		}
		s.watchFor(filepath.Join(base, pattern), is)
		paths, _ = doublestar.FilepathGlob(filepath.Join(base, pattern), doublestar.WithNoFollow()) // a bad pattern matches nothing
	}
	for _, path := range paths {
		found := s.disk.Resolve(path, true)
		if Within(s.Home, found.Path) || Within(s.Project, found.Path) {
			continue // a misread line must not close a whole project
		}
		s.add(s.disk, path, is)
		if found.Exists {
			s.follow(found.Path, is)
		} else if Within(found.Path, s.Project) {
			s.watchFor(found.Path, is)
		}
	}
}

// watchFor covers the files that a call could make under a name that is run.
func (s *sourcing) watchFor(pattern string, is place) {
	s.protectPatterns = appendNew(s.protectPatterns, pattern)
	if is == startup {
		s.startupPatterns = appendNew(s.startupPatterns, pattern)
	}
}
