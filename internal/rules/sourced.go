package rules

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/safepath"
)

// A start-up file hands its trust on to what it sources, and a config to what it includes. This file
// finds those by their text, for the forms that dotfiles commonly use. It misses a path that only a
// command computes.

const (
	maxSourcingFiles = 256
	maxSourcingSize  = 1 << 20
)

// A directive is a statement that sets a variable to some words, or with no variable, runs them as files.
type directive struct {
	variable string
	words    []string
}

const shellWord = `(?:\$\((?:[^()\n]|\([^()\n]*\))*\)|\$\{[^\s]*\}|"(?:\$\([^\n]*\)|[^"\n])*"|'[^'\n]*'|[^\s;&|"'])+`

var (
	shellWords = regexp.MustCompile(shellWord)
	// Each of these has two groups: the variable, which may be empty, and its words.
	directiveForms = regexp.MustCompile(`(?m)` + strings.Join([]string{
		`(?:^|[;&|{( \t])\\?(?:source|source-file|\.)()[ \t]+(` + shellWord + `)`,
		`^[ \t]*(?:path[ \t]+=|(?i:hookspath|templatedir)[ \t]*=)()[ \t]*(` + shellWord + `)`,
		`^[ \t]*path=()([~/]` + shellWord + `)`,
		`^[ \t]*(?:(?:export|local|typeset|readonly)[ \t]+(?:-\w+[ \t]+)*)?(\w+)\+?=(\([^\n]*\)|` + shellWord + `)`,
		`\bfor[ \t]+(\w+)[ \t]+(?:in[ \t]+)?(\((?:[^()]|\([^()]*\))*\)|[^;\n]+)`,
	}, "|"))
	// ownFolder matches the ways in which a script names the directory that it lies in.
	ownFolder = regexp.MustCompile(`\$\{(?:0|\$\{\(%\):-%[xN]\})(?::[aAP])?:h\}|\$\((?:cd )?"?(?:\$\()?dirname .*(?:\$0|BASH_SOURCE|%[xN]).*\)`)
	variable  = regexp.MustCompile(`\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}`)
	qualifier = regexp.MustCompile(`\([N.@\-D]+\)$`)
)

// scanned remembers the directives of the files that have not changed, since each call makes its own [Places].
var scanned sync.Map // path to scannedFile

type scannedFile struct {
	size       int64
	modified   time.Time
	directives []directive
}

func directivesOf(path string) []directive {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSourcingSize {
		return nil
	}
	if cached, ok := scanned.Load(path); ok {
		if file := cached.(scannedFile); file.size == info.Size() && file.modified.Equal(info.ModTime()) {
			return file.directives
		}
	}
	text, _ := os.ReadFile(path) // the shell cannot read it either
	directives := parseDirectives(string(text))
	scanned.Store(path, scannedFile{info.Size(), info.ModTime(), directives})
	return directives
}

func parseDirectives(text string) (directives []directive) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, groups := range directiveForms.FindAllStringSubmatch(line, -1) {
			for pair := range slices.Chunk(groups[1:], 2) {
				list := strings.TrimSpace(pair[1])
				if inner, isArray := strings.CutPrefix(list, "("); isArray {
					list = inner[:max(strings.LastIndexByte(inner, ')'), 0)]
				}
				if words := shellWords.FindAllString(list, -1); len(words) > 0 {
					directives = append(directives, directive{pair[0], words})
				}
			}
		}
	}
	return directives
}

// A sourcing follows the directives of the start-up files, in one scope, as one shell would.
type sourcing struct {
	*Places
	disk      *safepath.Disk
	variables map[string][]string
	followed  map[string]bool
}

// addSourced enters what the user's start-up files and settings source or include.
func (p *Places) addSourced(disk *safepath.Disk) {
	s := sourcing{p, disk, map[string][]string{"HOME": {p.Home}}, map[string]bool{}}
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
}

func (s sourcing) follow(file string, is place) {
	if s.followed[file] || len(s.followed) >= maxSourcingFiles {
		return
	}
	s.followed[file] = true
	for _, d := range directivesOf(file) {
		if d.variable == "" {
			for _, path := range s.expand(d.words, file) {
				s.addRun(path, file, is)
			}
		} else if values := s.expand(d.words, file); len(values) > 0 && d.variable != "HOME" {
			s.variables[d.variable] = values
		}
		if strings.HasSuffix(strings.ToUpper(d.variable), "PATH") {
			s.addSearched(d.words, file)
		}
	}
}

// addSearched enters the folders that a file puts on a search path, which the terminal may not have yet.
func (s sourcing) addSearched(words []string, file string) {
	for _, word := range words {
		for _, dir := range s.expand(strings.Split(unquote.Replace(word), ":"), file) {
			if filepath.IsAbs(dir) && !strings.Contains(dir, ":") && !Within(s.Home, dir) {
				s.programDirs = appendNew(s.programDirs, s.disk.Resolve(dir, true).Path)
			}
		}
	}
}

// addRun enters a path, or a glob, that a file runs.
func (s sourcing) addRun(path, by string, is place) {
	paths := []string{path}
	switch {
	case !filepath.IsAbs(path) && is == protected:
		// An include is relative to its config, whether or not a link led there.
		paths = []string{filepath.Join(filepath.Dir(by), path), filepath.Join(s.Home, path)}
	case !filepath.IsAbs(path), Within(path, s.Home+"/.cache"), Within(path, "/dev"):
		return // a cache is the user's to delete, and a call writes only its own copy
	case strings.ContainsAny(path, "*?[{"):
		base, pattern := doublestar.SplitPattern(path)
		base = s.disk.Resolve(base, true).Path
		if !slices.ContainsFunc(append(s.Writable(), s.Projects...), func(root string) bool { return Within(base, root) }) {
			// No call writes there unasked, and a search such as ~/**/*.zsh would take long.
			if s.startupPatterns = appendNew(s.startupPatterns, filepath.Join(base, pattern)); !Within(s.Home, base) {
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
func (s sourcing) watchFor(pattern string, is place) {
	s.protectPatterns = appendNew(s.protectPatterns, pattern)
	if is == startup {
		s.startupPatterns = appendNew(s.startupPatterns, pattern)
	}
}

// expand returns what some words of a file stand for, less those that cannot be told.
func (s sourcing) expand(words []string, file string) (values []string) {
	const maxValues = 32
	for pending := slices.Clone(words); len(pending) > 0 && len(values)+len(pending) <= maxValues; pending = pending[1:] {
		word := pending[0]
		if strings.Contains(word, "dirname") || strings.Contains(word, ":h}") {
			word = ownFolder.ReplaceAllLiteralString(word, filepath.Dir(file))
		}
		if !strings.Contains(word, "$") {
			word = qualifier.ReplaceAllString(unquote.Replace(word), "")
			if word == "~" || strings.HasPrefix(word, "~/") {
				word = s.Home + word[1:]
			}
			values = append(values, word)
		} else if m := variable.FindStringSubmatch(word); m != nil && len(word) < 4096 {
			// Each round takes one "$" away, since no value holds one, so this ends.
			for _, value := range s.valuesOf(m[1]+m[2], m[3]) {
				pending = append(pending, strings.Replace(word, m[0], value, 1))
			}
		}
	}
	return values
}

var unquote = strings.NewReplacer(`"`, "", `'`, "")

func (s sourcing) valuesOf(name, fallback string) []string {
	if values, isSet := s.variables[name]; isSet {
		return values
	}
	value := s.Getenv(name)
	if strings.Contains(value, "$") || name == "PWD" || name == "OLDPWD" {
		return nil
	}
	if below, hasDefault := variableDefaults[name]; hasDefault && fallback == "" {
		fallback = s.Home + below
	}
	if value = cmp.Or(value, fallback); value == "" {
		return nil
	}
	return []string{value}
}
