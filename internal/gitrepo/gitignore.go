package gitrepo

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// IgnoreRule is one line of a .gitignore.
type IgnoreRule struct {
	glob string
	// anchored rules match the path from the file's directory, the others a name at any depth.
	negated, dirOnly, anchored bool
}

// IgnoreFile is the rules that apply below base.
type IgnoreFile struct {
	Base  string
	Rules []IgnoreRule
}

// ParseIgnore reads an ignore file.
func ParseIgnore(data []byte) []IgnoreRule {
	var rules []IgnoreRule
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if strings.HasSuffix(trimmed, `\`) && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		var r IgnoreRule
		r.glob, r.negated = strings.CutPrefix(trimmed, "!")
		r.glob, r.dirOnly = strings.CutSuffix(r.glob, "/")
		r.anchored = strings.Contains(r.glob, "/")
		// Git has no braces, and its "dir/**" does not match dir itself.
		r.glob = literalBraces.Replace(strings.TrimPrefix(r.glob, "/"))
		if strings.HasSuffix(r.glob, "/**") {
			r.glob += "/*"
		}
		rules = append(rules, r)
	}
	return rules
}

var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// IgnoredBy applies files, the weakest first, to a path whose directory is not ignored.
func IgnoredBy(files []IgnoreFile, path string, isDir bool) bool {
	name := filepath.Base(path)
	for _, file := range slices.Backward(files) {
		for _, r := range slices.Backward(file.Rules) {
			subject := name
			if r.anchored {
				subject = strings.TrimPrefix(path[len(file.Base):], "/")
			}
			if (isDir || !r.dirOnly) && doublestar.MatchUnvalidated(r.glob, subject) {
				return !r.negated
			}
		}
	}
	return false
}
