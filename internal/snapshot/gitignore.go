package snapshot

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	glob string
	// anchored rules match the path from the file's directory, the others a name at any depth.
	negated, dirOnly, anchored bool
}

// ignoreFile is the rules that apply below base.
type ignoreFile struct {
	base  string
	rules []ignoreRule
}

func parseIgnore(data []byte) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if strings.HasSuffix(trimmed, `\`) && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		var r ignoreRule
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

// ignoredBy applies files, the weakest first, to a path whose directory is not ignored.
func ignoredBy(files []ignoreFile, path string, isDir bool) bool {
	name := filepath.Base(path)
	for _, file := range slices.Backward(files) {
		for _, r := range slices.Backward(file.rules) {
			subject := name
			if r.anchored {
				subject = strings.TrimPrefix(path[len(file.base):], "/")
			}
			if (isDir || !r.dirOnly) && doublestar.MatchUnvalidated(r.glob, subject) {
				return !r.negated
			}
		}
	}
	return false
}
