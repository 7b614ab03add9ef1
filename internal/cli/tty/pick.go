package tty

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/internal/screen"
)

// maxPickRows is how many items a list shows at once.
const maxPickRows = 10

// Pick lets the user choose one of some items, and returns its index. The arrows move and typing narrows
// the list; a terminal that takes no escape codes gets a list of numbers. The title must be safe text.
func (t *Terminal) Pick(ctx context.Context, title string, items []string) (int, error) {
	if err := t.discardTypeahead(); err != nil {
		return 0, err
	}
	if !t.style.Color {
		return t.pickByNumber(ctx, title, items)
	}
	canvas := screen.Canvas{Out: t.file}
	list := pickList{items: items}
	for {
		width, height := screen.Size(t.file)
		head := t.style.Yellow("? ") + t.style.Bold(title) + " "
		hint := t.style.Dim("↑↓ move · type to filter · Enter picks · Esc leaves")
		if list.filter != "" {
			hint = screen.Line(list.filter) + "▏"
		}
		if err := canvas.Draw(append([]string{head + hint}, list.rows(t.style, min(maxPickRows, height-3))...), width); err != nil {
			return 0, err
		}
		key, err := t.nextKey(ctx)
		matches := list.matches()
		switch {
		case err != nil:
			_ = canvas.Draw(nil, width) // the terminal may be gone
			return 0, err
		case key.Kind == Enter && len(matches) > 0:
			canvas.Line(ansi.Truncate(head+screen.Line(items[matches[list.at]]), width, "…"))
			return matches[list.at], canvas.Draw(nil, width)
		}
		list.press(key)
	}
}

// pickList is the state of a list that the user chooses from.
type pickList struct {
	items  []string
	filter string
	// at is the cursor's place among the matches.
	at int
}

// matches returns the indexes of the items that hold each word of the filter, in any letter case.
func (l *pickList) matches() (indexes []int) {
	words := strings.Fields(strings.ToLower(l.filter))
	for i, item := range l.items {
		item = strings.ToLower(item)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(item, word) }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (l *pickList) press(key Key) {
	switch filter := Edit(l.filter, key); {
	case key.Kind == Up:
		l.at = max(0, l.at-1)
	case key.Kind == Down:
		l.at = max(0, min(l.at+1, len(l.matches())-1))
	case filter != l.filter:
		l.filter, l.at = filter, 0
	}
}

// rows shows the matches around the cursor.
func (l *pickList) rows(style screen.Style, room int) (rows []string) {
	matches := l.matches()
	if len(matches) == 0 {
		return []string{style.Dim("  nothing matches")}
	}
	first := max(0, l.at-max(1, room)+1)
	end := min(len(matches), first+max(1, room))
	for at := first; at < end; at++ {
		item := screen.Line(l.items[matches[at]])
		if at == l.at {
			rows = append(rows, style.Cyan("❯ "+item))
		} else {
			rows = append(rows, "  "+item)
		}
	}
	if below := len(matches) - end; below > 0 {
		rows = append(rows, style.Dim(fmt.Sprintf("  … %d more", below)))
	}
	return rows
}

func (t *Terminal) pickByNumber(ctx context.Context, title string, items []string) (int, error) {
	for i, item := range items {
		t.print(fmt.Sprintf("%3d. %s\n", i+1, screen.Line(item)))
	}
	for {
		line, err := t.ReadLine(ctx, fmt.Sprintf("? %s (1 to %d) ", title, len(items)), true)
		if err != nil {
			return 0, err
		}
		if number, _ := strconv.Atoi(strings.TrimSpace(line)); number >= 1 && number <= len(items) {
			return number - 1, nil
		}
	}
}
