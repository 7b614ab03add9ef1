package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// keyPath leads from the top of a file to one value, as in permissions.rules[0].effect.
type keyPath []step

// step is a table's key, or a position in a list.
type step struct {
	name   string
	index  int
	inList bool
}

func keyOf(names ...string) keyPath { return keyPath(nil).key(names...) }

func (p keyPath) key(names ...string) keyPath {
	p = slices.Clip(p)
	for _, name := range names {
		p = append(p, step{name: name})
	}
	return p
}

func (p keyPath) item(i int) keyPath { return append(slices.Clip(p), step{index: i, inList: true}) }

func (p keyPath) parent() keyPath { return p[:len(p)-1] }

// within reports whether p is outer or lies below it.
func (p keyPath) within(outer keyPath) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

func (p keyPath) hasIndex() bool {
	return slices.ContainsFunc(p, func(s step) bool { return s.inList })
}

func (p keyPath) String() string {
	var b strings.Builder
	for i, s := range p {
		if s.inList {
			fmt.Fprintf(&b, "[%d]", s.index)
			continue
		}
		if i > 0 {
			b.WriteByte('.')
		}
		if isBare(s.name) {
			b.WriteString(s.name)
		} else {
			b.WriteString(quote(s.name))
		}
	}
	return b.String()
}

func isBare(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

// parseKey reads what [keyPath.String] writes.
func parseKey(text string) (keyPath, error) {
	var path keyPath
	for rest, ok := "."+strings.TrimSpace(text), true; ok; {
		if rest == "" {
			return path, nil
		}
		var next step
		next, rest, ok = cutStep(rest)
		path = append(path, next)
	}
	return nil, fmt.Errorf("%q is not a key; write one as permissions.mode or permissions.rules[0]", text)
}

func cutStep(text string) (s step, rest string, ok bool) {
	switch {
	case text[0] == '[':
		digits, rest, closed := strings.Cut(text[1:], "]")
		index, err := strconv.Atoi(digits)
		return step{index: index, inList: true}, rest, closed && err == nil && index >= 0
	case strings.HasPrefix(text, `."`), strings.HasPrefix(text, ".'"):
		s.name, rest, ok = strings.Cut(text[2:], text[1:2])
		return s, rest, ok
	}
	end := 1 + strings.IndexAny(text[1:]+".", ".[")
	return step{name: text[1:end]}, text[end:], text[0] == '.' && isBare(text[1:end])
}
