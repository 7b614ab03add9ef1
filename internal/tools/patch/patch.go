// Package patch reads the patches that models write, and applies them to text.
//
//	files, err := patch.Parse(text)
//	after, err := files[0].Apply(before)
//
// It reads unified diffs, git's included, and the "*** Begin Patch" form. Models miscount, so line
// numbers only choose between places that match, and a hunk's counts are not relied on. It touches no
// file.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Op is what a patch does to a file.
type Op uint8

// The operations.
const (
	Update Op = iota
	Add
	Delete
)

// File is the part of a patch that concerns one file.
type File struct {
	Op   Op
	Path string
	// MoveTo is the new path of an updated file, or empty.
	MoveTo string
	// Executable, if not nil, says whether the file is to be executable.
	Executable *bool

	hunks []hunk
}

// Mode returns the permissions that the patch gives a file that has old, or 0 if it gives none.
func (f File) Mode(old fs.FileMode) fs.FileMode {
	switch {
	case f.Executable == nil:
		return 0
	case *f.Executable:
		return old | old&0o444>>2
	}
	return old &^ 0o111
}

type hunk struct {
	// lines each start with ' ', '-' or '+'.
	lines []string
	// near is the index of the first old line by the hunk's header, or -1.
	near int
	// anchors are lines that come, in this order, above the hunk.
	anchors []string
	// atEnd says that the hunk reaches the end of the file.
	atEnd bool
	// oldOpen and newOpen say that the last line has no line ending, before and after.
	oldOpen, newOpen bool
}

// Parse reads a patch in either form.
func Parse(text string) ([]File, error) {
	text = Plain(text)
	r := &reader{lines: strings.Split(strings.TrimRight(text, "\n"), "\n")}
	parse := r.unified
	for _, line := range r.lines {
		if strings.TrimSpace(line) == beginPatch {
			parse = r.envelope
		}
		if strings.HasPrefix(line, "@@") {
			break // further down, the marker is a file's text
		}
	}
	files, err := parse()
	switch {
	case err != nil:
		return nil, fmt.Errorf("line %d of the patch: %w", min(r.at+1, len(r.lines)), err)
	case len(files) == 0:
		return nil, errors.New(`the patch changes no file; give a unified diff with "--- " and "+++ " lines, or the "*** Begin Patch" form`)
	}
	return files, nil
}

type reader struct {
	lines []string
	at    int
}

func (r *reader) more() bool { return r.at < len(r.lines) }

// ahead returns the line n after the current one, or "".
func (r *reader) ahead(n int) string {
	if r.at+n < len(r.lines) {
		return r.lines[r.at+n]
	}
	return ""
}

// take consumes the current line if it starts with prefix, and returns the rest of it.
func (r *reader) take(prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(r.ahead(0), prefix)
	if ok {
		r.at++
	}
	return strings.TrimSpace(rest), ok
}

// body reads the lines of a hunk, up to the first that is none or for which stop holds. An empty line
// stands for an empty line of context, unless nothing but such lines follows.
func (r *reader) body(h *hunk, stop func() bool) {
	for blank := 0; r.more() && !stop(); r.at++ {
		switch line := r.ahead(0); {
		case line == "":
			blank++
		case line[0] == '\\' && len(h.lines) > 0: // "\ No newline at end of file"
			mark := h.lines[len(h.lines)-1][0]
			h.oldOpen, h.newOpen, h.atEnd = h.oldOpen || mark != '+', h.newOpen || mark != '-', true
		case strings.IndexByte(" -+", line[0]) >= 0:
			for ; blank > 0; blank-- {
				h.lines = append(h.lines, " ")
			}
			h.lines = append(h.lines, line)
		default:
			return
		}
	}
}

func (r *reader) strayLine() error {
	return fmt.Errorf("%.60q: each line of a hunk starts with a space, - or +", r.ahead(0))
}
