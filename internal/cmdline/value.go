package cmdline

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// A word is a string. What is only known when the line runs stands in it as a marker, which starts
// with a byte that no real word can hold, so it passes through variables and wrappers like any text.
const (
	anyText   = rules.UnknownWord + "a" // may be anything, an option too
	anyNumber = rules.UnknownWord + "d" // digits
	anyName   = rules.UnknownWord + "n" // one word that is no option, such as a branch or a date
	walkMark  = rules.UnknownWord + "w" // with an index and ";": a path that a walk finds
)

var markers = regexp.MustCompile("\x00(w[0-9]+;|.|$)")

func known(word string) bool { return !strings.Contains(word, rules.UnknownWord) }

// mayBeOption reports whether a word could turn out to be any option.
func mayBeOption(word string) bool { return strings.HasPrefix(word, anyText) }

func replaceUnknown(word, with string) string {
	if known(word) {
		return word
	}
	return markers.ReplaceAllLiteralString(word, with)
}

// numeric reports whether arithmetic on a word can do nothing but compute.
func numeric(word string) bool {
	return strings.Trim(strings.ReplaceAll(word, anyNumber, ""), "0123456789+-. \n") == ""
}

// A walk is a search of some trees, as find makes one.
type walk struct {
	roots []string // absolute
	filter
	// loose says that the shell split the results into words, so that they may name other files too.
	loose bool
}

// A filter says which entries a walk picks.
type filter struct {
	// names, if not empty, holds patterns of which each entry's name matches one.
	names []string
	// some says that a test leaves entries out; files says that it picks no directory.
	some, files bool
}

// mark returns the word that stands for what a walk finds.
func (r *reader) mark(w walk) string {
	r.walks = append(r.walks, w)
	return walkMark + strconv.Itoa(len(r.walks)-1) + ";"
}

// walkOf returns the walk that a word starts with, and the text after it.
func (r *reader) walkOf(word string) (w walk, rest string, ok bool) {
	after, isWalk := strings.CutPrefix(word, walkMark)
	digits, rest, _ := strings.Cut(after, ";")
	if !isWalk {
		return walk{}, "", false
	}
	i, err := strconv.Atoi(digits)
	if err != nil || i < 0 || i >= len(r.walks) {
		return walk{}, "", false
	}
	return r.walks[i], rest, true
}
