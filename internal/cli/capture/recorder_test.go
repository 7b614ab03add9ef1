package capture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func marked(id, text string) string { return markStart + id + "\a" + text + markStart + "\a" }

// record writes a stream in pieces of a size, and returns the texts that are kept.
func record(stream string, size int) map[string]string {
	r := newRecorder(func() {})
	for piece := range slices.Chunk([]byte(stream), size) {
		r.noteOutput(piece)
	}
	return texts(r)
}

func texts(r *recorder) map[string]string {
	outputs, _ := r.ended()
	byID := map[string]string{}
	for _, o := range outputs {
		byID[o.ID] = o.text()
	}
	return byID
}

var streams = []struct{ name, written, want string }{
	{"colours", "\x1b[31merror\x1b[0m: no\r\n", "error: no"},
	{"a progress bar", "10%\r50%\r100%\r\ndone\r\n", "100%\ndone"},
	{"zsh after no newline", "last\x1b[7m%\x1b[27m      \r \r", "last"},
	{"a full-screen program", "before\r\n" + fullScreenOn + "drawn" + fullScreenOff + "after", "before\n" + fullScreenNote + "after"},
	{"a mark that comes again", "one" + markStart + "1\a two", "one two"},
	{"a title", "\x1b]2;title\atext", "text"},
}

func TestAnOutputIsWhatLiesBetweenItsMarks(t *testing.T) {
	for _, s := range streams {
		for _, size := range []int{1, 5, 1000} {
			if got := record("> typed\r\n"+marked("1", s.written)+"> ", size); !maps.Equal(got, map[string]string{"1": s.want}) {
				t.Errorf("%s in pieces of %d: got %q, want %q", s.name, size, got, s.want)
			}
		}
	}
}

func FuzzHowAStreamIsCutDoesNotMatter(f *testing.F) {
	for _, s := range streams {
		f.Add(marked("1", s.written), uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		if cut, whole := record(stream, int(size)+1), record(stream, len(stream)+1); len(stream) < tailSize && !maps.Equal(cut, whole) {
			t.Errorf("%q: %q in pieces, and %q whole", stream, cut, whole)
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	var stream, flood strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&flood, "line %d end\r\n", i)
	}
	for i := range 2 * keptOutputs {
		stream.WriteString(marked(fmt.Sprint(i), "short"))
	}
	got := record(stream.String()+marked("flood", flood.String()), 4096)
	lines := strings.Split(got["flood"], "\n")
	if len(got) != keptOutputs || len(got["flood"]) > headSize+2*tailSize || lines[0] != "line 0 end" || lines[len(lines)-1] != "line 99999 end" {
		t.Fatalf("%d outputs, and %d bytes of the flood", len(got), len(got["flood"]))
	}
	for _, line := range lines {
		if whole := strings.HasPrefix(line, "line ") && strings.HasSuffix(line, " end"); !whole && !strings.Contains(line, "left out") {
			t.Errorf("half a line: %q", line)
		}
	}
}

func TestALineThatStartsWithASpaceEndsTheRecording(t *testing.T) {
	for keys, want := range map[string]string{
		"echo a b\r": "before\nafter", " private\r": "before", pasteStart + " private": "before", "oops\x15 private": "before",
	} {
		r := newRecorder(func() {})
		r.noteKeys([]byte("ssh host\r"))
		r.noteOutput([]byte(markStart + "1\abefore\r\n"))
		r.noteKeys([]byte(keys))
		r.noteOutput([]byte("after" + markStart + "\a"))
		if got := texts(r)["1"]; got != want {
			t.Errorf("after the keys %q: got %q, want %q", keys, got, want)
		}
	}
}
