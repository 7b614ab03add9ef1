package cmdline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// glob appends the words that a pattern becomes: its matches, or itself if there are none.
func (r *reader) glob(words []string, pattern string, s *state) []string {
	at := indexUnescaped(pattern, "*?[")
	if at >= 0 && strings.Contains(pattern, "**//") {
		return append(words, anyText) // zsh may go on from the root
	}
	if at >= 0 && !known(pattern) && !strings.HasPrefix(pattern, walkMark) {
		return append(words, unescape(pattern[:at])+anyText)
	}
	if at < 0 || pattern == "[" || !known(pattern) || len(pattern) > maxPath {
		return append(words, unescape(pattern))
	}
	fixed := pattern[:strings.LastIndexByte(pattern[:at], '/')+1]
	search := search{reader: r, pattern: pattern}
	if !strings.HasPrefix(pattern, "/") {
		if s.dir == "" {
			return append(words, anyText)
		}
		search.base = s.dir + "/"
	}
	steps := strings.Split(pattern[len(fixed):], "/")
	if !search.descend(unescape(fixed), steps) {
		whole := walk{roots: []string{search.base + unescape(fixed)}}
		if last := steps[len(steps)-1]; strings.Trim(last, "*") != "" {
			whole.filter = filter{names: []string{matchSyntax(last)}, some: true}
		}
		if slices.Contains(steps, "..") {
			return append(words, anyText)
		}
		return append(words, r.mark(whole))
	}
	if len(search.matches) == 0 {
		return append(words, unescape(pattern))
	}
	if r.globbed == nil {
		r.globbed = map[string]string{}
	}
	for _, match := range search.matches {
		r.globbed[match] = pattern
	}
	slices.Sort(search.matches)
	return append(words, search.matches...)
}

// A search is the expansion of one glob.
type search struct {
	*reader
	pattern, base string
	matches       []string
}

// descend matches the steps of the pattern below a prefix. It reports false past a limit.
func (g *search) descend(prefix string, steps []string) bool {
	if len(steps) == 0 {
		g.matches = append(g.matches, strings.TrimSuffix(prefix, "/"))
		return len(g.matches) <= maxMatches
	}
	step, rest := steps[0], steps[1:]
	if step == "" && len(rest) == 0 {
		if g.disk.Resolve(g.base+prefix, true).Folder && prefix != "" {
			g.matches = append(g.matches, prefix)
		}
		return len(g.matches) <= maxMatches
	}
	if indexUnescaped(step, "*?[") < 0 {
		next := prefix + unescape(step)
		return !g.disk.Resolve(g.base+next, false).Exists || g.descend(next+"/", rest)
	}
	recursive := (step == "**" || step == "***") && len(rest) > 0
	if recursive && !g.descend(prefix, rest) {
		return false
	}
	entries, ok := g.entries(prefix)
	matcher := matchSyntax(step)
	for _, entry := range entries {
		name := entry.Name()
		if name[0] == '.' && !g.dotGlobs && !strings.HasPrefix(unescape(step), ".") {
			continue
		}
		mayBeFolder := entry.IsDir() || entry.Type()&os.ModeSymlink != 0
		if recursive {
			ok = ok && ((!entry.IsDir() && (step == "**" || !mayBeFolder)) || g.descend(prefix+name+"/", steps))
		} else if matched, _ := filepath.Match(matcher, name); matched && (mayBeFolder || len(rest) == 0) {
			ok = ok && g.descend(prefix+name+"/", rest) // a malformed pattern matches nothing, as in zsh
		}
	}
	return ok
}

// entries lists a directory. A secret one is not listed: that the glob looks there is the effect.
func (g *search) entries(prefix string) ([]os.DirEntry, bool) {
	dir := g.disk.Resolve(g.base+prefix, true)
	if g.Places.IsSecret(dir.Path) {
		g.add(rules.Effect{Kind: rules.Look, Part: clip(unescape(g.pattern)), Path: dir.Path})
		return nil, true
	}
	g.listed++
	if g.listed > maxListed || len(prefix) > maxPath {
		return nil, false
	}
	entries, whole := g.disk.List(dir.Path, maxListed-g.listed+1)
	g.listed += len(entries)
	return entries, whole && g.listed <= maxListed
}

var namedClasses = strings.NewReplacer("[:upper:]", "A-Z", "[:lower:]", "a-z", "[:alpha:]", "A-Za-z", "[:digit:]", "0-9", "[:alnum:]", "A-Za-z0-9")

// matchSyntax turns one step of a shell's glob into a pattern for [filepath.Match]. A set that the
// latter reads differently becomes "?", which matches more.
func matchSyntax(step string) string {
	var out strings.Builder
	for {
		open := indexUnescaped(step, "[")
		if open < 0 {
			return out.String() + step
		}
		out.WriteString(step[:open])
		body := strings.TrimLeft(step[open+1:], "!^")
		negated := len(body) < len(step)-open-1
		end := 1
		for end < len(body) && body[end] != ']' {
			if class := strings.Index(body[end:], ":]"); class >= 0 && strings.HasPrefix(body[end-1:], "[:") {
				end += class + 1
			}
			end++
		}
		if end >= len(body) {
			return out.String() + `\[` + step[open+1:]
		}
		inner := namedClasses.Replace(body[:end])
		set := "[" + inner + "]"
		if negated {
			set = "[^" + set[1:]
		}
		if _, err := filepath.Match(set, "x"); err != nil || strings.ContainsAny(inner, "[]") {
			set = "?"
		}
		out.WriteString(set)
		step = body[end+1:]
	}
}
