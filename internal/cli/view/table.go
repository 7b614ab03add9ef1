package view

import (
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

// tableRows aligns the columns of a table. One that is too wide for that wraps row by row.
func (m *markdown) tableRows(lines []string) []string {
	var table [][]string
	var widths []int
	for i, line := range lines {
		if i == 1 && isRuler(line) {
			continue
		}
		cells := m.cells(line)
		for column, cell := range cells {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], ansi.StringWidth(cell))
			if i == 0 && len(lines) > 1 && isRuler(lines[1]) {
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

func isRuler(line string) bool { return strings.Trim(line, "|-: ") == "" }

func (m *markdown) cells(line string) []string {
	// Safe text holds no NUL, so it can stand in for an escaped bar.
	line = strings.ReplaceAll(expandTabs(line), `\|`, "\x00")
	cells := strings.Split(strings.TrimSuffix(line[1:], "|"), "|")
	for i, cell := range cells {
		cells[i], _ = inline(m.style, strings.ReplaceAll(strings.TrimSpace(cell), "\x00", "|"), true)
	}
	return cells
}
