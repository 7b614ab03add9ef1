package shell

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const (
	// defaultMaxBytes is some 8,000 tokens.
	defaultMaxBytes = 32 << 10
	// A conversation's long outputs take at most maxSpills times maxSpill of the disk.
	maxSpill  = 32 << 20
	maxSpills = 16
)

// capture keeps the head and the tail of an output in memory that does not grow with it. Once the two
// cannot hold all, the output also goes to a file, up to maxSpill.
type capture struct {
	create func() (*os.File, error)

	mu              sync.Mutex
	headSize, limit int
	head, tail      []byte
	total           int64
	spill           *os.File
	spilled         int64
	spillErr        error
}

func newCapture(maxBytes int, create func() (*os.File, error)) *capture {
	maxBytes = cmp.Or(maxBytes, defaultMaxBytes)
	// The end of an output says how things went, so it gets the larger part.
	return &capture{create: create, headSize: maxBytes / 3, limit: maxBytes}
}

// Write never fails: a full disk must not end the command.
func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	if c.total > int64(c.limit) {
		if c.spill == nil && c.spillErr == nil {
			c.spill, c.spillErr = c.create()
			c.save(c.head)
			c.save(c.tail)
		}
		c.save(p)
	}
	toHead := min(len(p), c.headSize-len(c.head))
	c.head = append(c.head, p[:toHead]...)
	c.tail = keepEnd(c.tail, p[toHead:], c.limit-c.headSize)
	return len(p), nil
}

func (c *capture) save(p []byte) {
	p = p[:min(int64(len(p)), maxSpill-c.spilled)]
	if c.spillErr == nil && len(p) > 0 {
		var n int
		n, c.spillErr = c.spill.Write(p)
		c.spilled += int64(n)
	}
}

func (c *capture) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *capture) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spill != nil {
		c.spillErr = cmp.Or(c.spillErr, c.spill.Close())
	}
}

// text returns the output so far as the model reads it.
func (c *capture) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := slices.Concat(c.head, c.tail)
	whole := c.total == int64(len(kept))
	switch {
	case isBinary(kept) && whole:
		return fmt.Sprintf("[%d bytes of binary output; use xxd, strings or file to look at it]", c.total)
	case isBinary(kept):
		return fmt.Sprintf("[%d bytes of binary output; %s]", c.total, c.whereabouts())
	case whole:
		return clean(kept)
	}
	head, tail := c.head, c.tail
	// Cut at the ends of lines, unless that loses much.
	if at := bytes.LastIndexByte(head, '\n'); at > len(head)/2 {
		head = head[:at]
	}
	if at := bytes.IndexByte(tail, '\n'); at >= 0 && at < len(tail)/2 {
		tail = tail[at+1:]
	}
	return fmt.Sprintf("%s\n[… %d bytes left out; %s …]\n%s",
		clean(head), c.total-int64(len(head)+len(tail)), c.whereabouts(), clean(tail))
}

// since returns the whole lines past an offset, as far as they are kept, and the offset after them. With
// last, it also returns a line that has not ended.
func (c *capture) since(offset int64, last bool) (string, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, gap := c.tail, ""
	if c.total <= int64(c.limit) {
		kept = slices.Concat(c.head, c.tail)
	}
	if missed := c.total - offset - int64(len(kept)); missed > 0 {
		gap, offset = fmt.Sprintf("[… %d bytes left out …]\n", missed), offset+missed
	}
	fresh := kept[int64(len(kept))-(c.total-offset):]
	if !last {
		fresh = fresh[:bytes.LastIndexByte(fresh, '\n')+1]
	}
	return gap + clean(fresh), offset + int64(len(fresh))
}

func (c *capture) whereabouts() string {
	if c.spillErr != nil {
		return fmt.Sprintf("they could not be saved: %v", c.spillErr)
	}
	name := "$SCRATCH/" + filepath.Base(c.spill.Name())
	if c.spilled < c.total {
		return fmt.Sprintf("the first %d MiB of the output are in %s", c.spilled>>20, name)
	}
	return "the whole output is in " + name
}

// isBinary reports whether more than a tenth of an output is not text. NULs do not count among names
// that they part, as after `find -print0`.
func isBinary(output []byte) bool {
	odd, last := 0, rune(0)
	for _, r := range string(output) {
		if r == unicode.ReplacementChar || (r < ' ' && !strings.ContainsRune("\x00\a\b\t\n\r\x1b", r)) || (r == 0 && last == 0) {
			odd++
		}
		last = r
	}
	return len(output) >= 64 && odd > len(output)/10
}

// clean turns terminal output into the text that a screen would keep: no escape codes, and of a line
// that was drawn again and again, such as a progress bar, the last state.
func clean(output []byte) string {
	var text strings.Builder
	for line := range strings.Lines(strings.ToValidUTF8(string(output), "\uFFFD")) {
		// Each line is stripped alone, so that a code that never ends swallows no more than that.
		line, ended := strings.CutSuffix(line, "\n")
		line = strings.ReplaceAll(line, "\x1b[1G", "\r") // Node's way to the start of the line
		line = strings.TrimRight(ansi.Strip(line), "\r")
		text.WriteString(strings.Map(printable, line[strings.LastIndexByte(line, '\r')+1:]))
		if ended {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func printable(r rune) rune {
	switch {
	case r == 0:
		return '\n'
	case r != '\t' && unicode.IsControl(r):
		return -1
	}
	return r
}

// newSpill makes a file in $SCRATCH. The name is new and made exclusively, so no link that a call
// planted is followed.
func (s *Session) newSpill() (*os.File, error) {
	file, err := os.CreateTemp(s.scratch, "output-*.txt")
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spills = append(s.spills, file.Name())
	if len(s.spills) > maxSpills {
		_ = os.Remove(s.spills[0]) // a call may have removed it
		s.spills = s.spills[1:]
	}
	return file, nil
}
