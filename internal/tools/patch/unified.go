package patch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const noFile = "/dev/null"

// unified reads a unified diff. Text between the files, such as a commit's message, is passed over.
func (r *reader) unified() (files []File, err error) {
	for r.more() {
		switch line := r.ahead(0); {
		case strings.HasPrefix(line, "diff --git ") || r.atNames():
			file, err := r.unifiedFile()
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		case strings.HasPrefix(line, "@@"):
			return nil, errors.New(`a hunk needs "--- " and "+++ " lines above it that name its file`)
		default:
			r.at++
		}
	}
	return files, nil
}

// atNames looks at three lines, since a hunk may well remove "-- a" and add "++ b".
func (r *reader) atNames() bool {
	return strings.HasPrefix(r.ahead(0), "--- ") && strings.HasPrefix(r.ahead(1), "+++ ") && strings.HasPrefix(r.ahead(2), "@@")
}

func (r *reader) unifiedFile() (file File, err error) {
	if names, ok := r.take("diff --git "); ok {
		if file, err = r.gitHeader(names); err != nil {
			return File{}, err
		}
	}
	if r.atNames() {
		from, _ := r.take("--- ")
		to, _ := r.take("+++ ")
		file.name(pathOf(from), pathOf(to))
	}
	for strings.HasPrefix(r.ahead(0), "@@") {
		header, _ := r.take("@@")
		h := hunk{near: startOf(header)}
		r.body(&h, func() bool { return r.atNames() || r.atSignature() })
		if len(h.lines) == 0 {
			return File{}, errors.New("the hunk is empty")
		}
		file.hunks = append(file.hunks, h)
	}
	if r.hunkGoesOn() {
		return File{}, r.strayLine()
	}
	if file.Op == Update && len(file.hunks) == 0 && file.MoveTo == "" && file.Executable == nil {
		return File{}, errors.New("the diff of " + file.Path + " has no hunk")
	}
	return file, nil
}

// atSignature finds the end that git format-patch adds: "-- " and a version.
func (r *reader) atSignature() bool {
	next := r.ahead(1)
	return r.ahead(0) == "-- " && next != "" && next[0] >= '0' && next[0] <= '9'
}

// hunkGoesOn reports whether changes follow before the next file. The current line has then lost its
// mark, and taking it for the hunk's end would silently drop them.
func (r *reader) hunkGoesOn() bool {
	for rest := *r; rest.more(); rest.at++ {
		line := rest.ahead(0)
		if rest.atNames() || rest.atSignature() || strings.HasPrefix(line, "diff ") {
			return false
		}
		if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
			return true
		}
	}
	return false
}

func (f *File) name(from, to string) {
	if (from == noFile || strings.HasPrefix(from, "a/")) && (to == noFile || strings.HasPrefix(to, "b/")) {
		from, to = strings.TrimPrefix(from, "a/"), strings.TrimPrefix(to, "b/")
	}
	switch {
	case from == noFile:
		f.Op, f.Path = Add, to
	case to == noFile:
		f.Op, f.Path = Delete, from
	case f.MoveTo == "":
		f.Path = to // as in "diff -u file.orig file"
	}
}

// gitHeader reads the lines between "diff --git" and the names.
func (r *reader) gitHeader(names string) (File, error) {
	// Without a rename the two names are the same, so the middle parts them even if they hold spaces.
	var file File
	file.name(pathOf(names[:len(names)/2]), pathOf(names[len(names)/2:]))
	for ; r.more(); r.at++ {
		line := r.ahead(0)
		words := strings.SplitN(line, " ", 3)
		switch key, rest := strings.Join(words[:min(2, len(words))], " "), words[len(words)-1]; key {
		case "rename from":
			file.Path = pathOf(rest)
		case "rename to":
			file.MoveTo = pathOf(rest)
		case "deleted file":
			file.Op = Delete
		case "new file", "new mode":
			mode := strings.TrimPrefix(rest, "mode ")
			if !strings.HasPrefix(mode, "100") {
				return File{}, errors.New("a patch can only make regular files; make a link with the shell")
			}
			if key == "new file" {
				file.Op = Add
			}
			if executable := mode == "100755"; executable || key == "new mode" {
				file.Executable = &executable
			}
		case "copy from", "GIT binary", "Binary files":
			return File{}, fmt.Errorf("%q cannot be applied; use the shell for copies and binary files", key)
		default:
			if !slices.Contains([]string{"index", "old", "similarity", "dissimilarity"}, words[0]) {
				return file, nil
			}
		}
	}
	return file, nil
}

// pathOf takes the time stamp and git's quotes off a name.
func pathOf(name string) string {
	name, _, _ = strings.Cut(strings.TrimSpace(name), "\t")
	if !strings.HasPrefix(name, `"`) {
		return name
	}
	unquoted, _ := strconv.Unquote(name)
	return cmp.Or(unquoted, name)
}

// startOf returns the index of the first old line from a header such as "-3,2 +3,4 @@", or -1.
func startOf(header string) int {
	old, _, _ := strings.Cut(header, " ")
	first, count, _ := strings.Cut(strings.TrimPrefix(old, "-"), ",")
	line, err := strconv.Atoi(first)
	switch {
	case err != nil || line < 0 || !strings.HasPrefix(old, "-"):
		return -1
	case count == "0": // it names the line after which the new ones go
		return line
	}
	return max(line-1, 0)
}
