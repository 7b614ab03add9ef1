package view

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/internal/screen"
)

func (m *markdown) endTable() {
	for _, row := range m.tableRows(m.table) {
		m.emit(row)
	}
	m.table = nil
}

// lastOfTable returns the head of the table that is being read, and as many of its last lines as can be seen.
func (m *markdown) lastOfTable() []string {
	head := min(2, len(m.table))
	return slices.Concat(m.table[:head], m.table[max(head, len(m.table)-maxLiveRows):])
}

// tableRows aligns the columns of a table. One that is too wide for that wraps row by row.
func (m *markdown) tableRows(lines []string) []string {
	// Without a ruler they are lines that start with a bar, as in a long pipe or a compiler's message.
	if len(lines) < 2 || !isRuler(lines[1]) {
		return lines
	}
	var table [][]string
	var widths []int
	for i, line := range lines {
		if i == 1 {
			continue
		}
		cells := m.cells(line)
		for column, cell := range cells {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], ansi.StringWidth(cell))
			if i == 0 {
				cells[column] = screen.EachWord(cell, m.style.Bold)
			}
		}
		table = append(table, cells)
	}

	const bar = " │ "
	total := (len(widths) - 1) * ansi.StringWidth(bar)
	for _, width := range widths {
		total += width
	}
	var rows []string
	for _, cells := range table {
		if total > m.width {
			rows = append(rows, screen.Hang("", strings.Join(cells, m.style.Dim(bar)), "  ", m.width)...)
			continue
		}
		for column, cell := range cells[:len(cells)-1] {
			cells[column] += strings.Repeat(" ", widths[column]-ansi.StringWidth(cell))
		}
		rows = append(rows, strings.Join(cells, m.style.Dim(bar)))
	}
	return rows
}

func isRuler(line string) bool {
	return strings.Trim(line, "|-: \t") == "" && strings.Contains(line, "-")
}

// cells cuts a row at each bar that is neither escaped nor in code.
func (m *markdown) cells(line string) (cells []string) {
	add := func(cell string) {
		styled, _ := inline(m.style, strings.ReplaceAll(strings.TrimSpace(cell), `\|`, "|"), true)
		cells = append(cells, styled)
	}
	line = expandTabs(strings.TrimSpace(line))[1:]
	for i := 0; i < len(line); {
		switch line[i] {
		case '|':
			add(line[:i])
			line, i = line[i+1:], 0
		case '\\':
			i += 2
		case '`':
			_, size, _ := code(m.style, line[i:])
			i += size
		default:
			i++
		}
	}
	if line != "" || cells == nil {
		add(line)
	}
	return cells
}
