package tools

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

const (
	defaultReadLines = 2000
	defaultReadBytes = 64 << 10
	// maxSkipped bounds the search for a line far down in a huge file.
	maxSkipped = 1 << 30
)

// ReadFile is the read_file tool.
type ReadFile struct{}

// Spec describes the tool.
func (ReadFile) Spec() model.Tool {
	return model.Tool{
		Name: "read_file",
		Description: "Read a text file, up to 2000 lines or 64 KiB at a time, or look at an image. Each line comes after its number " +
			"and a tab, which are not in the file. To search or to list a directory, use the shell.",
		Schema: json.RawMessage(`{"type":"object","properties":{` + pathField + `,` +
			`"offset":{"type":"integer","description":"The first line to read, counted from 1."},` +
			`"limit":{"type":"integer","description":"The most lines to read."}},"required":["path"]}`),
	}
}

// Prepare reads the input.
func (ReadFile) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
		Limit  int    `json:"limit"`
		// Ends is for a file that the user attaches: of a long one, it asks for the head and the tail.
		Ends bool `json:"ends"`
	}
	if err := readFields(input, &in, "path"); err != nil {
		return nil, err
	}
	if in.Offset < 0 || in.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative; for the end of a file, use tail in the shell")
	}
	file, err := scope.findFile(in.Path, true)
	if err != nil {
		return nil, err
	}
	return &Prepared{
		Summary: scope.shown(file),
		Effects: []rules.Effect{file.effect(rules.Read)},
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			want := excerpt{first: max(in.Offset, 1), lines: cmp.Or(in.Limit, defaultReadLines), bytes: defaultReadBytes, ends: in.Ends}
			if permit.MaxBytes > 0 {
				const note = 128 // room for the note on how to go on
				want.bytes = int(min(max(permit.MaxBytes-note, permit.MaxBytes/2, 1), maxEditable))
			}
			result, err := readExcerpt(ctx, scope.Seen, file, want)
			if err != nil {
				return failedWith(fmt.Errorf("cannot read %s: %w", file.name, err)), nil
			}
			return result, nil
		},
	}, nil
}

// excerpt is the part of a file that a call asks for.
type excerpt struct {
	first, lines, bytes int
	ends                bool
}

func readExcerpt(ctx context.Context, seen *Seen, file namedFile, want excerpt) (Result, error) {
	state, err := loadFile(file.OnHost)
	if err != nil {
		return Result{}, err
	}
	seen.note(file.Path, state)
	if !state.exists {
		return Result{}, file.missing()
	}
	if picture, description, err := ImageOf([]byte(state.content)); !errors.Is(err, errNoImage) {
		return Result{Text: "[" + description + "]", Images: []model.Image{picture}}, err
	}
	lines, note, err := readText(ctx, file, state, want)
	lines = strings.ToValidUTF8(patch.Plain(lines), "\uFFFD")
	text := lines + strings.ToValidUTF8(patch.Plain(note), "\uFFFD")
	if state.whole && !utf8.ValidString(state.content) {
		text += "\n[the file is not UTF-8: \uFFFD stands for bytes that you cannot see, and the file tools will not change it]"
	}
	layout := func(shown string) string { return numbered(shown, text, want.first, len(splitLines(lines))) }
	return Result{Text: text, Layout: layout}, err
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

// numbered puts numbers before the first count lines of what was read, as they are shown. Where hiding a
// secret has joined lines, those below it are counted from the end, and those in doubt get no number.
func numbered(shown, read string, first, count int) string {
	lines, original := splitLines(shown), splitLines(read)
	lost, above, below := len(original)-len(lines), len(lines), 0
	if lost != 0 {
		most := min(len(lines), len(original))
		for above = 0; above < most && lines[above] == original[above]; {
			above++
		}
		for above+below < most && lines[len(lines)-1-below] == original[len(original)-1-below] {
			below++
		}
	}
	var text strings.Builder
	for i, line := range lines {
		known := i < above
		if i >= len(lines)-below {
			i, known = i+lost, true
		}
		if known && i < count {
			fmt.Fprintf(&text, "%d\t", first+i)
		}
		text.WriteString(line)
	}
	return text.String()
}

// readText returns lines of a file, and what is said below or instead of them.
func readText(ctx context.Context, file namedFile, state fileState, want excerpt) (lines, note string, _ error) {
	var source io.Reader = strings.NewReader(state.content)
	if !state.whole {
		huge, _, err := pinned.Open(file.OnHost)
		if err != nil {
			return "", "", err
		}
		defer huge.Close()
		_ = huge.SetReadDeadline(time.Now().Add(readPatience)) // only files that can block take one
		source = huge
	}
	reader := bufio.NewReaderSize(source, 64<<10)
	switch start, _ := reader.Peek(8000); {
	case len(start) == 0:
		return "", "[the file is empty]", nil
	case isBinary(string(start)):
		return "", "", fmt.Errorf("it is binary or UTF-16 (%d bytes); look at it with file, xxd or iconv in the shell", state.stamp.Size)
	}
	if part := want.bytes / 8; want.ends && len(state.content) > 4*part {
		head, tail := state.content[:part], state.content[len(state.content)-part:]
		return "", fmt.Sprintf("%s\n[… this is the head and the tail of %d bytes; read_file gives the rest …]\n%s", head, len(state.content), tail), nil
	}
	if err := skipLines(ctx, reader, want.first-1); err != nil {
		return "", "", err
	}
	return want.take(reader)
}

func skipLines(ctx context.Context, reader *bufio.Reader, count int) error {
	for line, skipped := 0, 0; line < count; {
		chunk, err := reader.ReadSlice('\n')
		if err == nil {
			line++
			_, err = reader.Peek(1)
		} else if errors.Is(err, io.EOF) {
			line++
		}
		skipped += len(chunk)
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("offset %d is past its last line, %d", count+1, line)
		case skipped > maxSkipped:
			return errors.New("that line lies more than 1 GiB into the file; use tail or sed in the shell")
		case err != nil && !errors.Is(err, bufio.ErrBufferFull), ctx.Err() != nil:
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// take reads whole lines within the limits, and says what is left out.
func (e excerpt) take(reader io.Reader) (lines, note string, _ error) {
	data, err := io.ReadAll(io.LimitReader(reader, int64(e.bytes)+1))
	if err != nil {
		return "", "", err
	}
	text, end, count, numbers := string(data), 0, 0, 0
	for line := range strings.Lines(text) {
		if count == e.lines || numbers+end+len(line) > e.bytes {
			break
		}
		numbers += len(strconv.Itoa(e.first+count)) + 1
		end, count = end+len(line), count+1
	}
	switch {
	case end == len(text):
		return text, "", nil
	case count == 0:
		return text[:e.bytes], fmt.Sprintf("\n[line %d is cut at %d bytes; for the next, use offset %d]", e.first, e.bytes, e.first+1), nil
	}
	return text[:end], fmt.Sprintf("[lines %d to %d; the file goes on at offset %d]", e.first, e.first+count-1, e.first+count), nil
}
