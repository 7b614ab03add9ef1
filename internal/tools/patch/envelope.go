package patch

import (
	"errors"
	"strings"
)

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
)

// envelope reads the "*** Begin Patch" form. Several envelopes in a row count as one.
func (r *reader) envelope() (files []File, err error) {
	for open := false; ; {
		line := strings.TrimSpace(r.ahead(0))
		switch {
		case !r.more() && open:
			return nil, errors.New(`"` + endPatch + `" is missing; the patch may have been cut short`)
		case !r.more():
			return files, nil
		case line == beginPatch || line == endPatch:
			open = line == beginPatch
			r.at++
		case line == "" || (!open && !strings.HasPrefix(line, "*** ")):
			r.at++
		default:
			file, err := r.envelopeFile()
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
}

func (r *reader) envelopeFile() (File, error) {
	if path, ok := r.take("*** Delete File:"); ok {
		return File{Op: Delete, Path: path}, nil
	}
	if path, ok := r.take("*** Add File:"); ok {
		return r.added(path)
	}
	path, ok := r.take("*** Update File:")
	if !ok {
		return File{}, errors.New(`expected "*** Add File: ", "*** Update File: " or "*** Delete File: "`)
	}
	file := File{Path: path}
	file.MoveTo, ok = r.take("*** Move to:")
	if !ok {
		file.MoveTo = ""
	}
	for r.more() && !r.atMarker() {
		h := r.envelopeHeader()
		r.body(&h, r.atMarker)
		if _, ok := r.take("*** End of File"); ok {
			h.atEnd = true
		}
		if len(h.lines) > 0 {
			file.hunks = append(file.hunks, h)
		}
		if r.more() && !r.atMarker() && !strings.HasPrefix(r.ahead(0), "@@") {
			return File{}, r.strayLine()
		}
	}
	if len(file.hunks) == 0 && file.MoveTo == "" {
		return File{}, errors.New("the update of " + path + " has no hunk")
	}
	return file, nil
}

func (r *reader) atMarker() bool { return strings.HasPrefix(r.ahead(0), "*** ") }

// envelopeHeader reads the "@@" lines above a hunk. Models also put a unified diff's numbers there.
func (r *reader) envelopeHeader() hunk {
	h := hunk{near: -1}
	for {
		rest, ok := r.take("@@")
		if !ok {
			return h
		}
		h.near = startOf(rest)
		if h.near < 0 && strings.Trim(rest, "@ ") != "" {
			h.anchors = append(h.anchors, rest)
		}
	}
}

func (r *reader) added(path string) (File, error) {
	h := hunk{near: -1}
	r.body(&h, func() bool { return r.ahead(0) != "" && strings.IndexByte(`+\`, r.ahead(0)[0]) < 0 })
	if r.more() && !r.atMarker() {
		return File{}, errors.New("each line of an added file starts with +")
	}
	for i, line := range h.lines {
		h.lines[i] = "+" + line[1:]
	}
	r.take("*** End of File")
	return File{Op: Add, Path: path, hunks: []hunk{h}}, nil
}
