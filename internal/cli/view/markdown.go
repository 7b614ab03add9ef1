package view

import (
	"slices"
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
	// code holds the last lines of that block, of which those from shown on have not been emitted.
	code  []string
	shown int
	table []string
	// dashed holds the rows of items that start with a dash, until the next line tells a list from a diff.
	// afterPlus says that an item with a plus has told already.
	dashed    []string
	afterPlus bool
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
		text = rest
		if !ended {
			m.emitCode()
			return
		}
	}
}

// end finishes the reply.
func (m *markdown) end() {
	if m.source != "" || m.prose != nil {
		m.advance(true)
	}
	m.emitCode()
	m.endTable()
	m.endDashed()
	m.fence, m.afterPlus = "", false
}

// unfinished returns the rows that may still change.
func (m *markdown) unfinished() []string {
	// Only the end of an overlong word can be on the screen.
	const visible = 2000
	text := strings.ToValidUTF8(m.source[max(0, len(m.source)-visible):], "")
	if m.prose != nil {
		text = m.prose.Unfinished() + text
	}
	rows := append(slices.Clone(m.dashed), m.tableRows(m.lastOfTable())...)
	if text != "" {
		rows = append(rows, strings.Split(ansi.Wrap(expandTabs(text), m.width, ""), "\n")...)
	}
	for i, row := range rows {
		rows[i] = strings.Replace(row, dash, "•", 1)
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
	m.prose.Add(styled, m.width, m.emitProse)
	if ended {
		m.emitProse(m.prose.Row)
		m.prose = nil
	}
}

// dash holds the place of an item's dash. It is one column wide, and Unicode keeps it out of text.
const dash = "\uFDD0"

// emitProse holds back the items with a dash, as many as the live rows can show.
func (m *markdown) emitProse(row string) {
	if len(m.dashed) == 0 && !strings.HasPrefix(strings.TrimLeft(row, " "), dash) {
		m.emit(row)
		return
	}
	m.dashed = append(m.dashed, row)
	if m.afterPlus || len(m.dashed) >= maxLiveRows/2 {
		m.endDashed()
	}
}

// endDashed gives the items their bullets. Beside an item with a plus, a dash is a minus and stays one.
func (m *markdown) endDashed() {
	mark := "•"
	if m.afterPlus {
		mark = "-"
	}
	for _, row := range m.dashed {
		m.emit(strings.Replace(row, dash, mark, 1))
	}
	m.dashed = nil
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
	if mark != "-" {
		m.afterPlus = mark == "+"
		m.endDashed()
	}
	switch {
	case strings.TrimSpace(rest) == "":
		rest = text
	case strings.Trim(mark, "#") == "" && indent == "": // an indented one is a comment
		p.Paint = m.style.Bold
	case mark == ">":
		p.Row += m.style.Dim("│ ")
		p.Indent = p.Row
	case mark == "-":
		p.Row, p.Indent = indent+dash+" ", indent+"  "
	case mark == "*":
		p.Row, p.Indent = indent+"• ", indent+"  "
	case mark == "+", len(mark) > 1 && strings.TrimLeft(mark, "0123456789") == ".":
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
	m.endDashed()
	m.afterPlus = false
	if m.fence == "" && strings.HasPrefix(text, "|") {
		m.table = append(m.table, line)
		return
	}
	m.endTable()
	switch mark := fenceOf(text); {
	case m.fence != "" && mark == text && strings.HasPrefix(mark, m.fence):
		m.emitCode()
		m.fence = ""
	case m.fence != "":
		m.code = append(m.code, line)
	case mark != "" && !strings.Contains(text[len(mark):], mark):
		m.fence, m.code, m.shown = mark, nil, 0
		m.language, _, _ = strings.Cut(strings.TrimSpace(text[len(mark):]), " ")
	case len(text) >= 3 && mark == "" && strings.Trim(text, text[:1]+" ") == "":
		m.emit(m.style.Dim(strings.Repeat("─", min(m.width, 40))))
	default:
		m.emit(text)
	}
}

// emitCode colours the new lines of a code block, after some earlier ones that may have opened a string
// or a comment.
func (m *markdown) emitCode() {
	const earlier = 40
	if m.shown == len(m.code) {
		return
	}
	var rows []string
	if m.language == "diff" || m.language == "patch" {
		rows = strings.Split(m.style.Diff(strings.Join(m.code, "\n")), "\n")
	} else {
		rows = m.style.Code(m.language, m.code)
	}
	for _, row := range rows[m.shown:] {
		m.emit(row)
	}
	m.code = m.code[max(0, len(m.code)-earlier):]
	m.shown = len(m.code)
}

func fenceOf(text string) string {
	if strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~") {
		return run(text)
	}
	return ""
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }
