package rules

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// SameRolesBelow reports whether [Places.Notable] is sure to pick the same paths in a folder after it was
// renamed, so that nobody need ask it of each. key is [Places.NotableKey], and the paths are relative to the project.
func SameRolesBelow(key, from, to string) bool {
	secrets, protected, isKey := strings.Cut(key, "\x01")
	if !isKey || strings.Contains(key, "{") { // an alternative may hold a slash
		return false
	}
	patternParts := strings.FieldsFunc(secrets+"/"+protected, func(r rune) bool { return r == '/' || r == 0 })
	matters := func(name string) bool {
		if strings.HasPrefix(name, ".") || packageFolders[name] || new(Places).Role(name) != RoleOrdinary {
			return true
		}
		return slices.ContainsFunc(patternParts, func(part string) bool { return part != "**" && doublestar.MatchUnvalidated(part, name) })
	}
	return !slices.ContainsFunc(strings.Split(from+"/"+to, "/"), matters)
}
