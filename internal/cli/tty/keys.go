package tty

import (
	"bytes"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
)

// Kind is the sort of a [Key].
type Kind uint8

// The kinds of keys.
const (
	Other Kind = iota // a function key, an answer of the terminal itself
	Letter
	Paste
	Enter
	Backspace
	KillWord
	KillLine
	Interrupt // Ctrl+C or Esc
	Detach    // Ctrl+Z or Ctrl+D
	MakeJob   // Ctrl+B
	Up        // the arrow or Ctrl+P
	Down      // the arrow or Ctrl+N
)

// Key is one key press or one paste.
type Key struct {
	Kind Kind
	Text string // of a Letter or a Paste
	At   time.Time
}

// Types reports whether a key adds to a line or takes from it.
func (k Key) Types() bool {
	return slices.Contains([]Kind{Letter, Paste, Backspace, KillWord, KillLine}, k.Kind)
}

const (
	escape     = 0x1b
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// sequenceGap tells the Escape key from the start of a sequence that a slow link split.
	sequenceGap = 300 * time.Millisecond
	// pasteGap ends a paste whose end mark was lost, so that Ctrl+C works again.
	pasteGap = 3 * time.Second
)

var controlKeys = map[byte]Kind{
	'\r': Enter, '\n': Enter, 0x7f: Backspace, '\b': Backspace,
	0x17: KillWord, 0x15: KillLine, 0x03: Interrupt, 0x04: Detach, 0x1a: Detach, 0x02: MakeJob, 0x10: Up, 0x0e: Down,
}

var sequenceKeys = map[string]Kind{"\x1b[A": Up, "\x1bOA": Up, "\x1b[B": Down, "\x1bOB": Down}

// decoder cuts a terminal's input into keys.
type decoder struct {
	rest []byte
	fed  time.Time
}

func (d *decoder) feed(data []byte, now time.Time) []Key {
	gap := sequenceGap
	if bytes.HasPrefix(d.rest, []byte(pasteStart)) {
		gap = pasteGap
	}
	if now.Sub(d.fed) > gap {
		d.rest = nil
	}
	d.rest, d.fed = append(d.rest, data...), now

	var keys []Key
	for len(d.rest) > 0 {
		key, size := firstKey(d.rest)
		if size == 0 {
			break
		}
		key.At = now
		keys, d.rest = append(keys, key), d.rest[size:]
	}
	return keys
}

// escaped reports whether all that waits is the Escape key, or else the start of a sequence.
func (d *decoder) escaped() bool { return len(d.rest) == 1 && d.rest[0] == escape }

// firstKey returns a size of 0 when the key is not complete yet.
func firstKey(data []byte) (key Key, size int) {
	if pasted, ok := bytes.CutPrefix(data, []byte(pasteStart)); ok {
		text, _, ended := bytes.Cut(pasted, []byte(pasteEnd))
		if !ended {
			return Key{}, 0
		}
		return Key{Kind: Paste, Text: string(text)}, len(pasteStart) + len(text) + len(pasteEnd)
	}
	if data[0] == escape {
		size = sequenceSize(data)
		return Key{Kind: sequenceKeys[string(data[:size])]}, size
	}
	if !utf8.FullRune(data) {
		return Key{}, 0
	}
	r, size := utf8.DecodeRune(data)
	if unicode.IsControl(r) {
		return Key{Kind: controlKeys[data[0]]}, size
	}
	return Key{Kind: Letter, Text: string(r)}, size
}

// sequenceSize takes a whole escape sequence, so that its last letter is never read as a key: a
// terminal's own answers end in c, n or y.
func sequenceSize(data []byte) int {
	switch {
	case len(data) < 2:
		return 0
	case data[1] < ' ':
		return 1
	case data[1] != '[' && data[1] != 'O':
		return 2
	}
	for i := 2; i < len(data); i++ {
		switch {
		case data[i] < ' ':
			return i
		case data[i] >= '@':
			return i + 1
		}
	}
	return 0
}
