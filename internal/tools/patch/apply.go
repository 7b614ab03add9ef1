package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxComparisons bounds the search in a file of lines that are all alike to about a second.
const maxComparisons = 100_000_000

// likenesses are the ways in which a hunk's line may equal a file's, strictest first.
var likenesses = []func(string) string{
	func(line string) string { return line },
	func(line string) string { return strings.TrimRight(line, " \t") },
	strings.TrimSpace,
}

// Apply returns the file's new text. Lines that the patch does not change stay byte for byte, and new
// ones get the file's line ending.
func (f File) Apply(content string) (string, error) {
	style := StyleOf(content)
	lines := slices.Collect(strings.Lines(strings.TrimPrefix(content, style.mark)))
	search := &search{lines: lines}
	placed := make([]placedHunk, len(f.hunks))
	for i, h := range f.hunks {
		var err error
		if placed[i], err = search.place(h); err != nil {
			return "", fmt.Errorf("hunk %d: %w", i+1, err)
		}
	}
	slices.SortStableFunc(placed, func(a, b placedHunk) int { return a.start - b.start })

	var out []string
	done, open := 0, len(lines) > 0 && !strings.HasSuffix(content, "\n")
	for _, p := range placed {
		if p.start < done {
			// Neighbours may share context, but not a changed line.
			shared := done - p.start
			if shared > len(p.lines) || slices.ContainsFunc(p.lines[:shared], func(l string) bool { return l[0] != ' ' }) {
				return "", errors.New("two hunks change the same lines")
			}
			p.lines, p.start = p.lines[shared:], done
		}
		out, done = append(out, lines[done:p.start]...), p.start
		for _, line := range p.lines {
			switch line[0] {
			case '+':
				out = append(out, line[1:]+style.newline())
			case ' ':
				out = append(out, lines[done])
				done++
			default:
				done++
			}
		}
		if p.oldOpen || p.newOpen {
			open = p.newOpen
		}
	}
	return style.join(append(out, lines[done:]...), open), nil
}

type placedHunk struct {
	hunk
	start int
}

// search places the hunks of one file, in order.
type search struct {
	lines []string
	// start and end bound the last hunk; drift is how far its header was off.
	start, end, drift int
	comparisons       int
}

func (s *search) place(h hunk) (placedHunk, error) {
	var old []string
	for _, line := range h.lines {
		if line[0] != '+' {
			old = append(old, line[1:])
		}
	}
	if len(old) > 0 {
		old[0] = strings.TrimPrefix(old[0], byteOrderMark)
	}
	from, anchored := s.passAnchors(h.anchors)
	start := -1
	switch {
	case len(old) > 0:
		start = s.find(old, h, from)
	case h.near >= 0:
		start = max(0, min(h.near+s.drift, len(s.lines)))
	case anchored && !h.atEnd:
		start = from + 1
	case len(h.anchors) == 0 || h.atEnd:
		start = len(s.lines)
	default:
		old = h.anchors
	}
	switch {
	case s.comparisons > maxComparisons:
		return placedHunk{}, errors.New("the file has too many lines alike; give more distinct context")
	case start < 0:
		return placedHunk{}, s.notFound(old)
	}
	s.start, s.end = start, start+len(old)
	if h.near >= 0 {
		s.drift = start - min(h.near, len(s.lines))
	}
	return placedHunk{h, start}, nil
}

// passAnchors returns the line of the last anchor. Models shorten anchors, so a start is enough, and
// they repeat the one of the hunk before, so it may lie above.
func (s *search) passAnchors(anchors []string) (at int, found bool) {
	at = s.end
	for _, anchor := range anchors {
		s.comparisons += len(s.lines)
		if s.comparisons > maxComparisons {
			break
		}
		for _, matches := range []func(string) bool{
			func(line string) bool { return strings.TrimSpace(line) == anchor },
			func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), anchor) },
		} {
			i := slices.IndexFunc(s.lines[at:], matches)
			if i >= 0 {
				i += at
			} else {
				i = slices.IndexFunc(s.lines[:at], matches)
			}
			found = i >= 0
			if found {
				at = i
				break
			}
		}
	}
	return at, found
}

// find returns the best place of a hunk's old lines under the strictest likeness that gives one, or -1.
func (s *search) find(old []string, h hunk, from int) int {
	// distance ranks places: the end of the file, the header's number, or the first after from.
	distance := func(at int) int {
		switch {
		case h.atEnd:
			return len(s.lines) - at
		case h.near >= 0:
			off := at - min(h.near, len(s.lines)) - s.drift
			return max(off, -off)
		case at < from:
			return len(s.lines) + from - at
		}
		return at - from
	}
	for _, likeness := range likenesses {
		best := -1
		for at := 0; at+len(old) <= len(s.lines) && s.comparisons <= maxComparisons; at++ {
			s.comparisons++
			taken := at == s.start && s.end > s.start && !h.atEnd
			if (best < 0 || distance(at) < distance(best)) && !taken && s.matches(at, old, likeness) {
				best = at
			}
		}
		if best >= 0 {
			return best
		}
	}
	return -1
}

func (s *search) matches(at int, old []string, likeness func(string) string) bool {
	for i, line := range old {
		s.comparisons++
		if likeness(bare(s.lines[at+i])) != likeness(line) {
			return false
		}
	}
	return true
}

// notFound names a line of the hunk that the file lacks, which is most often the whole fault.
func (s *search) notFound(old []string) error {
	has := make(map[string]bool, len(s.lines))
	for _, line := range s.lines {
		has[strings.TrimSpace(line)] = true
	}
	if i := slices.IndexFunc(old, func(line string) bool { return !has[strings.TrimSpace(line)] }); i >= 0 {
		return fmt.Errorf("the file has no line %.120q; read it again", old[i])
	}
	return fmt.Errorf("the lines from %.120q on do not follow each other so in the file; read it again", old[0])
}
