package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestACaptureKeepsItsEndsAndSpillsTheRest(t *testing.T) {
	spill := filepath.Join(t.TempDir(), "spill")
	output := newCapture(300, func() (*os.File, error) { return os.Create(spill) })
	whole := "first\n" + strings.Repeat("middle\n", 1000) + "last\n"
	for piece := range slices.Chunk([]byte(whole), 13) {
		_, _ = output.Write(piece)
	}
	output.close()
	saved, err := os.ReadFile(spill)
	if text := output.text(); err != nil || string(saved) != whole || len(text) > 400 || !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "last\n") {
		t.Errorf("saved %d of %d bytes (%v), and the model reads %q", len(saved), len(whole), err, text)
	}
}

func FuzzCleanOutputHasNoControls(f *testing.F) {
	for _, seed := range []string{"\x1b[31mred\x1b[0m\r\n", "10%\r100%\n", "\x1b]52;c;AAAA\x07", "\u009b2J\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if text := clean([]byte(output)); strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("clean(%q) = %q", output, text)
		}
	})
}

// A function's name goes into the next call's preamble unquoted.
func FuzzAStateCannotInjectCode(f *testing.F) {
	f.Add("/dir\x00A=1\x00\x00greet\x00echo hi\x00x]=1; touch pwned; y[\x00body\x00end\x00")
	f.Fuzz(func(t *testing.T, text string) {
		state, whole, _ := parseState([]byte(text))
		if whole && !filepath.IsAbs(state.Dir) {
			t.Errorf("the directory %q was taken", state.Dir)
		}
		for name := range state.Functions {
			if strings.ContainsAny(name, "[]$`'\"\\;()<>|& \n") {
				t.Errorf("the function %q was taken", name)
			}
		}
	})
}
