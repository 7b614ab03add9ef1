package proxy

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/standin"
)

// spellings lists the spellings of some secrets, the longest first.
type spellings []spelling

type spelling struct{ secret, standIn []byte }

func spellingsOf(secrets []standin.Pair) (forms spellings) {
	add := func(secret, standIn string) {
		if secret != "" && !slices.ContainsFunc(forms, func(f spelling) bool { return string(f.secret) == secret }) {
			forms = append(forms, spelling{[]byte(secret), []byte(standIn)})
		}
	}
	for _, pair := range secrets {
		for _, spell := range spellers {
			add(spell(pair.Real), spell(pair.MadeUp))
		}
		if len(pair.Real) < shortestSecret {
			add(base64.StdEncoding.EncodeToString([]byte(pair.Real)), base64.StdEncoding.EncodeToString([]byte(pair.MadeUp)))
			continue
		}
		// With the same length modulo 3, the text around the stand-in still decodes.
		madeUp := pair.MadeUp + strings.Repeat("-", (len(pair.Real)+2*len(pair.MadeUp))%3)
		for offset := range 3 {
			for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
				add(withinBase64(encoding, pair.Real, offset), withinBase64(encoding, madeUp, offset))
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b spelling) int { return len(b.secret) - len(a.secret) })
	return forms
}

// shortestSecret is the length below which a text turns up by chance, so that to replace it would break an answer.
const shortestSecret = 8

// spellers write a whole text as it is, and as a URL, JSON and PHP's JSON do.
var spellers = []func(string) string{
	func(text string) string { return text },
	url.QueryEscape,
	func(text string) string {
		quoted, _ := json.Marshal(text) // a string
		return string(quoted[1 : len(quoted)-1])
	},
	func(text string) string { return strings.ReplaceAll(text, "/", `\/`) },
}

// withinBase64 returns the digits that depend on a text alone, where it starts at an offset from 0 to 2 in a longer one.
func withinBase64(encoding *base64.Encoding, text string, offset int) string {
	digits := encoding.EncodeToString(append(make([]byte, offset), text...))
	return digits[(offset*8+5)/6 : (offset+len(text))*8/6]
}

func (s spellings) replace(text []byte) []byte {
	done, _ := s.scan(nil, text, true)
	return done
}

// scan appends a text to done with its secrets replaced. Unless the text is the last, it leaves over an end that
// may be the start of a secret, and no more, so that a stream of events is not held up.
func (s spellings) scan(done, text []byte, last bool) (_, left []byte) {
	for {
		at, found := len(text), -1
		for i, form := range s {
			if start := bytes.Index(text[:min(len(text), at+len(form.secret)-1)], form.secret); start >= 0 {
				at, found = start, i
			}
		}
		if open := s.openEnd(text); !last && open <= at {
			return append(done, text[:open]...), text[open:]
		}
		if found < 0 {
			return append(done, text...), nil
		}
		done = append(append(done, text[:at]...), s[found].standIn...)
		text = text[at+len(s[found].secret):]
	}
}

// openEnd returns where the longest end of a text starts that more text could make a secret.
func (s spellings) openEnd(text []byte) int {
	open := len(text)
	for _, form := range s {
		for start := max(0, len(text)-len(form.secret)+1); start < open; start++ {
			if bytes.HasPrefix(form.secret, text[start:]) {
				open = start
			}
		}
	}
	return open
}

// concealer replaces the secrets in a stream.
type concealer struct {
	from  io.Reader
	forms spellings
	// ready is what the next reads return, and left what waits for more text.
	ready, left []byte
	// buffer is kept for ready, so that a long download allocates nothing.
	buffer []byte
	err    error
}

func (c *concealer) Read(p []byte) (int, error) {
	for len(c.ready) == 0 && c.err == nil && len(p) > 0 {
		var n int
		n, c.err = c.from.Read(p)
		c.left = append(c.left, p[:n]...)
		var left []byte
		c.buffer, left = c.forms.scan(c.buffer[:0], c.left, errors.Is(c.err, io.EOF))
		c.ready = c.buffer
		c.left = append(c.left[:0], left...)
	}
	n := copy(p, c.ready)
	if c.ready = c.ready[n:]; len(c.ready) > 0 {
		return n, nil
	}
	return n, c.err
}
