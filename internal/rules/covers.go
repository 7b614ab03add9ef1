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
	case asked.Write && !u.Write:
		return false
	case u.Kind == Forge:
		return !asked.Write || u.coversForgeWrite(asked)
	case asked.Forces && !u.Forces, asked.Deletes && !u.Deletes:
		return false
	case u.Kind == SSH:
		return u.Program == asked.Program && u.coversCommand(asked)
	case u.Kind == SecretValue:
		return slices.Equal(u.Variables, asked.Variables)
	case asked.Program != "git" && asked.Program != u.Program:
		return false
	case u.Repository == AnyRepository:
		return !asked.Write
	}
	isShown := func(option string) bool {
		return slices.ContainsFunc(u.Args, func(shown string) bool { return fills(shown, option) })
	}
	return repositoryName(u.Repository) == repositoryName(asked.Repository) && all(asked.Refs, u.coversRef) && all(asked.Args, isShown)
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
