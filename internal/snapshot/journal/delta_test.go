package journal

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

func file(inode uint64, contents byte) objects.State {
	return objects.State{Stat: disk.Stat{Mode: unix.S_IFREG, Inode: inode, Size: 1}, ID: objects.ID{contents}}
}

func call(number uint64, changes ...objects.Change) Entry {
	return Entry{Call: number, Changes: changes}
}

func change(path string, before, after objects.State) objects.Change {
	return objects.Change{Path: path, Before: before, After: after}
}

// describe has a word for each change: its paths, and where its file went or why it is doubtful.
func describe(d *Delta) string {
	var words []string
	for _, c := range d.Changes {
		word := c.Path()
		if c.Then != c.Now {
			word = fmt.Sprintf("%s(was %s)", c.Now, c.Then)
		}
		if c.MovedTo != nil {
			word += ">" + c.MovedTo.Now
		}
		if c.Doubt != "" {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestADeltaSumsUpItsEntries(t *testing.T) {
	var none objects.State
	folder := objects.State{Stat: disk.Stat{Mode: unix.S_IFDIR, Inode: 9}}
	rename := func(number uint64, from, to string) Entry {
		return Entry{Call: number, Moves: []objects.Move{{From: from, To: to, Folder: folder}}}
	}
	edit := call(1, change("/d/a", file(1, 'x'), file(1, 'y')))
	for name, c := range map[string]struct {
		entries []Entry
		want    string
	}{
		"an edit that is taken back":  {[]Entry{edit, call(2, change("/d/a", file(1, 'y'), file(1, 'x')))}, ""},
		"an edit between two calls":   {[]Entry{edit, call(2, change("/d/a", file(1, 'u'), file(1, 'z')))}, "/d/a?"},
		"an edit in a renamed folder": {[]Entry{edit, rename(2, "/d", "/e")}, "/d>/e /e /e/a(was /d/a)"},
		"a folder renamed twice":      {[]Entry{rename(1, "/d", "/e"), rename(2, "/e", "/f")}, "/d>/f /f"},
		"a folder renamed back":       {[]Entry{rename(1, "/d", "/e"), rename(2, "/e", "/d")}, ""},
		"a move to another disk":      {[]Entry{call(1, change("/a", file(1, 'x'), none), change("/b", none, file(2, 'x')))}, "/a>/b /b"},
		"a moved file that is replaced": {[]Entry{
			call(1, change("/a", file(1, 'x'), none), change("/b", none, file(1, 'x'))), call(2, change("/b", file(1, 'x'), file(2, 'y'))),
		}, "/a>/b /b"},
	} {
		d := NewDelta()
		for _, e := range c.entries {
			d.add(e)
		}
		d.finish()
		if got := describe(d); got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
	}
}
