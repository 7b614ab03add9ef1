package remote

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A phone gets every name, but no more than this of one file's diff, and of all of them.
const (
	maxFileDiff = 128 << 10
	maxTurnDiff = 4 << 20
)

type changedFile struct {
	Name string `json:"name"`
	// Change is "new", "deleted" or "changed".
	Change string `json:"change"`
	Diff   string `json:"diff"`
	Cut    bool   `json:"cut,omitempty"`
}

// changes lists the files that a turn changed, each with its diff.
func (a *api) changes(w http.ResponseWriter, r *http.Request) {
	turn, err := strconv.ParseUint(r.PathValue("number"), 10, 64)
	if err != nil || turn == 0 {
		refuse(w, http.StatusBadRequest, "name a turn by its number")
		return
	}
	stream, err := a.undo.Diff(r.Context(), &efrv1.DiffRequest{Turn: turn})
	var list changeList
	for err == nil {
		var part *efrv1.DiffResponse
		part, err = stream.Recv()
		list.write(string(part.GetDiff()))
	}
	if !errors.Is(err, io.EOF) {
		reply(w, nil, err)
		return
	}
	list.endFile()
	writeJSON(w, http.StatusOK, map[string][]changedFile{"files": list.files})
}

// changeList splits a diff in git's form by file.
type changeList struct {
	files []changedFile
	// partial is the start of a line whose end is yet to come, and hunks the last file's diff so far.
	partial string
	hunks   strings.Builder
	size    int
}

func (l *changeList) write(text string) {
	text, l.partial = l.partial+text, ""
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") {
			l.take(line)
		} else {
			l.partial = line
		}
	}
}

func (l *changeList) take(line string) {
	if names, starts := strings.CutPrefix(line, "diff --git "); starts {
		l.endFile()
		// The name stands twice, as a/NAME and b/NAME, each perhaps in quotes.
		name := strings.Replace(strings.TrimSuffix(names[len(names)/2:], "\n"), "b/", "", 1)
		l.files = append(l.files, changedFile{Name: name, Change: "changed"})
		return
	}
	if len(l.files) == 0 {
		return
	}
	file := &l.files[len(l.files)-1]
	switch {
	case strings.HasPrefix(line, "new file mode "):
		file.Change = "new"
	case strings.HasPrefix(line, "deleted file mode "):
		file.Change = "deleted"
	case file.Cut || l.hunks.Len()+len(line) > maxFileDiff || l.size+len(line) > maxTurnDiff:
		file.Cut = true
	default:
		l.hunks.WriteString(line)
		l.size += len(line)
	}
}

func (l *changeList) endFile() {
	if len(l.files) > 0 {
		l.files[len(l.files)-1].Diff = l.hunks.String()
	}
	l.hunks.Reset()
}
