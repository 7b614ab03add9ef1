package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Paragraph fills rows with words as they come.
type Paragraph struct {
	// Row is the row being filled, and Indent the start of each further one.
	Row, Indent string
	// Paint, if set, styles each word.
	Paint func(string) string

	// spaces go before the next word, unless it starts a row.
	spaces string
	filled bool
}

// Add hands each row that is full to emit. A word that is wider than a row, such as an address, is
// left whole for the terminal to wrap.
func (p *Paragraph) Add(words string, width int, emit func(row string)) {
	column := ansi.StringWidth(p.Row)
	for i, word := range strings.Split(words, " ") {
		if i > 0 {
			p.spaces += " "
		}
		if word == "" {
			continue
		}
		size := ansi.StringWidth(word)
		if p.filled && column+len(p.spaces)+size > width {
			emit(p.Row)
			p.Row, p.spaces, column = p.Indent, "", ansi.StringWidth(p.Indent)
		}
		if p.Paint != nil {
			word = p.Paint(word)
		}
		column += len(p.spaces) + size
		p.Row, p.spaces, p.filled = p.Row+p.spaces+word, "", true
	}
}

// Unfinished is the last row with the spaces after it.
func (p *Paragraph) Unfinished() string { return p.Row + p.spaces }

// Hang wraps text at spaces, with one prefix before the first row and another before the others.
func Hang(first, text, indent string, width int) []string {
	var rows []string
	p := Paragraph{Row: first, Indent: indent}
	p.Add(text, width, func(row string) { rows = append(rows, row) })
	return append(rows, p.Row)
}

// EachWord styles the words of a text one by one, so that a row can end at any space.
func EachWord(text string, paint func(string) string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i] = paint(word)
	}
	return strings.Join(words, " ")
}
