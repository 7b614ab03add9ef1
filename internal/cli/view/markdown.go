package view

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/internal/screen"
)

// markdown renders a reply while it streams. A parser of whole documents cannot say which rows later
// text will leave alone, and a row that has scrolled away cannot be drawn again; so this one reads
// word by word, and hands each row to emit as soon as it is final.
type markdown struct {
	style screen.Style
	width int
	emit  func(row string)

	// source is what has not been rendered of the current line.
	source string
	// prose is the current line once its start has shown it to be text that wraps.
	prose *screen.Paragraph
	// fence is the mark that opened the current code block, and language its label.
	fence, language string
	table           []string
}

// write takes safe text.
func (m *markdown) write(text string) {
	for {
		line, rest, ended := strings.Cut(text, "\n")
		m.source += line
		// Only a space can make a word final, and a long run without one is not read again and again.
		if ended || strings.Contains(line, " ") {
			m.advance(ended)
		}
		if text = rest; !ended {
			return
		}
	}
}

// end finishes the reply.
func (m *markdown) end() {
	if m.source != "" || m.prose != nil {
		m.advance(true)
	}
	m.endTable()
	m.fence = ""
}

// unfinished returns the rows that may still change.
func (m *markdown) unfinished() []string {
	// Only the end of an overlong word can be on the screen.
	const visible = 2000
	text := strings.ToValidUTF8(m.source[max(0, len(m.source)-visible):], "")
	if m.prose != nil {
		text = m.prose.Unfinished() + text
	}
	rows := m.tableRows(m.table[max(0, len(m.table)-maxLiveRows):])
	if text != "" {
		rows = append(rows, strings.Split(ansi.Wrap(expandTabs(text), m.width, ""), "\n")...)
	}
	return rows
}

func (m *markdown) advance(ended bool) {
	if m.prose == nil && !m.startProse(ended) {
		if ended {
			m.wholeLine(m.source)
			m.source = ""
		}
		return
	}
	var styled string
	styled, m.source = inline(m.style, expandTabs(m.source), ended)
	m.prose.Add(styled, m.width, m.emit)
	if ended {
		m.emit(m.prose.Row)
		m.prose = nil
	}
}

// startProse reads the mark at the start of a line, once enough of the line is there.
func (m *markdown) startProse(ended bool) bool {
	text := strings.TrimLeft(m.source, " \t")
	mark, rest, spaced := strings.Cut(text, " ")
	onlyMarks := strings.Trim(text, "-*_ ") == ""
	if m.fence != "" || onlyMarks || fenceOf(text) != "" || text[0] == '|' || (!ended && (!spaced || strings.TrimSpace(rest) == "")) {
		return false
	}
	m.endTable()

	indent := expandTabs(m.source[:len(m.source)-len(text)])
	p := &screen.Paragraph{Row: indent, Indent: indent}
	switch {
	case strings.TrimSpace(rest) == "":
		rest = text
	case strings.Trim(mark, "#") == "":
		p.Paint = m.style.Bold
	case mark == ">":
		p.Row += m.style.Dim("│ ")
		p.Indent = p.Row
	case mark == "-" || mark == "*":
		p.Row, p.Indent = indent+"• ", indent+"  "
	case len(mark) > 1 && strings.TrimLeft(mark, "0123456789") == ".":
		p.Row, p.Indent = indent+mark+" ", indent+strings.Repeat(" ", len(mark)+1)
	default:
		rest = text
	}
	m.prose, m.source = p, rest
	return true
}

// wholeLine renders a line that does not wrap. Code is not indented or broken, so that it can be copied.
func (m *markdown) wholeLine(line string) {
	text := strings.TrimSpace(line)
	if m.fence == "" && strings.HasPrefix(text, "|") {
		m.table = append(m.table, text)
		return
	}
	m.endTable()
	switch mark := fenceOf(text); {
	case m.fence != "" && mark == text && strings.HasPrefix(mark, m.fence):
		m.fence = ""
	case m.fence != "" && m.language == "diff":
		m.emit(m.style.Diff(line))
	case m.fence != "":
		m.emit(m.style.Cyan(line))
	case mark != "" && !strings.Contains(text[len(mark):], mark):
		m.fence, m.language = mark, text[len(mark):]
	case len(text) >= 3 && mark == "":
		m.emit(m.style.Dim(strings.Repeat("─", min(m.width, 40))))
	default:
		m.emit(text)
	}
}

func fenceOf(text string) string {
	if strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~") {
		return run(text)
	}
	return ""
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }
