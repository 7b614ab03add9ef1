package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Covers reports whether a granted use covers a real one. A write covers a read of the same place.
func (u LoginUse) Covers(asked LoginUse) bool {
	switch {
	case u.Kind != asked.Kind:
		return false
	case u.Kind == Signature:
		return true
	case !strings.EqualFold(u.Host, asked.Host), u.User != asked.User, u.Port != asked.Port:
		return false
	case asked.Write && !u.Write, asked.Forces && !u.Forces, asked.Deletes && !u.Deletes:
		return false
	case u.Kind == Forge:
		return !asked.Write || u.coversForgeWrite(asked)
	case u.Kind == SSH:
		return u.Program == asked.Program && u.coversCommand(asked)
	case u.Repository == AnyRepository:
		return !asked.Write
	}
	return repositoryName(u.Repository) == repositoryName(asked.Repository) && all(asked.Refs, u.coversRef)
}

func all(items []string, test func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !test(item) })
}

func repositoryName(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path, "/"), ".git")
}

func (u LoginUse) coversRef(ref string) bool {
	return slices.ContainsFunc(u.Refs, func(granted string) bool {
		start, open := strings.CutSuffix(granted, "*")
		return granted == ref || (open && strings.HasPrefix(ref, start))
	})
}

// unknownText matches the mark of a word that was only known when the line ran.
var unknownText = regexp.MustCompile(UnknownWord + `(w\d+;|.)?`)

// fills reports whether a text is what was shown, with anything in the place of what was not known.
func fills(shown, text string) bool {
	pieces := unknownText.Split(shown, -1)
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(strings.ToValidUTF8(piece, "\uFFFD"))
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(pieces, ".*") + `$`).MatchString(text)
}

func (u LoginUse) coversCommand(asked LoginUse) bool {
	switch {
	case asked.Identity != u.Identity:
		return false
	case u.Program == "ssh":
		return fills(strings.Join(u.Args, " "), strings.Join(asked.Args, " "))
	}
	return all(asked.Args, func(path string) bool {
		return slices.ContainsFunc(u.Args, func(shown string) bool { return fills(cmp.Or(shown, "."), path) })
	})
}

// forgeWrites says what gh's commands may change: endpoints below the repository, and GraphQL mutations. So a
// program beside gh pr create cannot move a branch or add a key with its token.
var forgeWrites = map[string]*regexp.Regexp{
	"pr":       regexp.MustCompile(`^repos/[^/]+/[^/]+/(pulls|issues)\b|^graphql:\w*(PullRequest|Comment|Label|Review|Assign|Project|Lockable)`),
	"issue":    regexp.MustCompile(`^repos/[^/]+/[^/]+/issues\b|^graphql:\w*(Issue|Comment|Label|Assign|Project|Lockable|LinkedBranch)`),
	"label":    regexp.MustCompile(`^repos/[^/]+/[^/]+/labels\b`),
	"release":  regexp.MustCompile(`^repos/[^/]+/[^/]+/releases\b`),
	"run":      regexp.MustCompile(`^repos/[^/]+/[^/]+/actions/(runs|jobs)/`),
	"workflow": regexp.MustCompile(`^repos/[^/]+/[^/]+/actions/workflows/`),
	"cache":    regexp.MustCompile(`^repos/[^/]+/[^/]+/actions/caches\b`),
	"secret":   regexp.MustCompile(`/secrets/`),
	"variable": regexp.MustCompile(`/variables\b`),
	"gist":     regexp.MustCompile(`^gists\b`),
	"ssh-key":  regexp.MustCompile(`^user/(keys|ssh_signing_keys)\b`),
	"gpg-key":  regexp.MustCompile(`^user/gpg_keys\b`),
	"project":  regexp.MustCompile(`^graphql:\w*Project`),
	"repo":     regexp.MustCompile(`^(user|orgs/[^/]+)/repos$|^repos/[^/]+/[^/]+(/(forks|topics|merge-upstream|generate))?$|^graphql:\w*Repository$`),
}

// coversForgeWrite holds a request, whose Args are its endpoint or its mutations, against gh's own words.
func (u LoginUse) coversForgeWrite(asked LoginUse) bool {
	otherRepository := u.Repository != "" && asked.Repository != "" && !strings.EqualFold(u.Repository, asked.Repository)
	switch {
	case otherRepository, len(asked.Args) == 0, len(u.Args) == 0:
		return false
	case slices.Equal(u.Args, asked.Args): // the user has said yes to this very request
		return true
	case u.Args[0] != "api":
		return forgeWrites[u.Args[0]] != nil && all(asked.Args, forgeWrites[u.Args[0]].MatchString)
	}
	return slices.ContainsFunc(u.Args[1:], func(endpoint string) bool {
		endpoint, _, _ = strings.Cut(strings.Trim(endpoint, "/"), "?")
		if endpoint == "graphql" {
			return strings.HasPrefix(asked.Args[0], "graphql:")
		}
		return fills(placeholder.ReplaceAllString(endpoint, UnknownWord+"n"), asked.Args[0])
	})
}

// placeholder matches what gh api fills in.
var placeholder = regexp.MustCompile(`\{(owner|repo|branch)\}|:(owner|repo|branch)\b`)
