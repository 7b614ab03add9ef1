package tty

import (
	"reflect"
	"testing"
	"time"
)

// input is what a terminal delivers some milliseconds after the input before.
type input struct {
	after int
	data  string
}

// answerTo plays input to a question, as choose does, and returns the answer that it gives.
func answerTo(inputs []input) string {
	var d decoder
	c := chooser{choices: "yncar"}
	now := time.Unix(1000, 0)
	for _, in := range inputs {
		now = now.Add(time.Duration(in.after) * time.Millisecond)
		if c.pending != "" && now.After(c.due) {
			break
		}
		for _, key := range d.feed([]byte(in.data), now) {
			c.press(key)
		}
	}
	return c.pending
}

func typing(text string, gap int) []input {
	var inputs []input
	for _, r := range text {
		inputs = append(inputs, input{gap, string(r)})
	}
	return inputs
}

func TestOnlyADeliberateKeyAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		inputs []input
		want   string
	}{
		"y":                      {[]input{{0, "y"}}, "y"},
		"capital":                {[]input{{0, "N"}}, "n"},
		"y and Enter":            {[]input{{0, "y\r"}}, "y"},
		"Enter":                  {[]input{{0, "\r"}, {900, "\n"}}, ""},
		"Enter, then a":          {[]input{{0, "\r"}, {50, "a"}}, "a"},
		"a paste":                {[]input{{0, "\x1b[200~y\x1b[201~"}}, ""},
		"a paste in pieces":      {[]input{{0, "\x1b[2"}, {100, "00~"}, {1000, "y"}, {1000, "\x1b[201~"}}, ""},
		"a paste, then n":        {[]input{{0, "\x1b[200~y\x1b[201~"}, {50, "n"}}, "n"},
		"an unmarked paste":      {[]input{{0, "y\ny\n"}}, ""},
		"quick typing":           {typing("yes, can you try", 90), ""},
		"slow typing":            {typing("try any day", 450), ""},
		"typing after a thought": {append(typing("so ", 100), append([]input{{1500, "y"}}, typing("ou", 400)...)...), ""},
		"typing, a pause, y":     {append(typing("so ", 100), input{700, "y"}), "y"},
		"a held key":             {typing("yyyyyy", 30), ""},
		"the terminal's answers": {[]input{{0, "\x1b[?62;4c"}, {900, "\x1b[0n"}, {900, "\x1b[?2026;2$y"}, {900, "\x1by"}}, ""},
		"Escape, later y":        {[]input{{0, "\x1b"}, {900, "y"}}, "y"},
	} {
		if got := answerTo(c.inputs); got != c.want {
			t.Errorf("%s: answered %q, want %q", name, got, c.want)
		}
	}
}

func FuzzKeysIgnoreHowInputIsCut(f *testing.F) {
	f.Add("é\x1b[A\x1b[200~a\x03\x1b[201~\x1bOP\x7f\x1b\x03", 5)
	f.Fuzz(func(t *testing.T, data string, cut int) {
		cut = int(uint(cut) % uint(len(data)+1))
		var whole, pieces decoder
		now := time.Unix(1000, 0)
		want := whole.feed([]byte(data), now)
		got := append(pieces.feed([]byte(data[:cut]), now), pieces.feed([]byte(data[cut:]), now)...)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("cut at %d: %v, whole: %v", cut, got, want)
		}
	})
}

func TestEdit(t *testing.T) {
	var d decoder
	line := ""
	for _, key := range d.feed([]byte("old\x15use maké\x7fe now  \x17\x1b[D\x1b[200~a\r\nb\x1b[201~"), time.Now()) {
		line = Edit(line, key)
	}
	if want := "use make a\nb"; line != want {
		t.Errorf("got %q, want %q", line, want)
	}
}
