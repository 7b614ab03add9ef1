package redact

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// HiddenMark starts what stands in a text for a secret, as in "[hidden by efr: GITHUB_TOKEN]".
const HiddenMark = "[hidden by efr: "

// finding is a secret's place in a text.
type finding struct {
	start, end int
	name       string
}

// occurrences yields each place of part in text, overlapping ones too.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			i := strings.Index(text[from:], part)
			from += i
			if i < 0 || !yield(from) {
				return
			}
		}
	}
}

// merged sorts findings and joins those that overlap, so that no end of either shows.
func merged(found []finding) (joined []finding) {
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	for _, f := range found {
		if last := len(joined) - 1; last >= 0 && f.start < joined[last].end {
			joined[last].end = max(joined[last].end, f.end)
		} else {
			joined = append(joined, f)
		}
	}
	return joined
}

func cover(text string, found []finding) string {
	if len(found) == 0 {
		return text
	}
	var b strings.Builder
	done := 0
	for _, f := range merged(found) {
		b.WriteString(text[done:f.start] + HiddenMark + f.name + "]")
		done = f.end
	}
	return b.String() + text[done:]
}
