package remote

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown is the size above which a reply is shown as it is written, and maxDepth the nesting.
const (
	maxMarkdown = 256 << 10
	maxDepth    = 32
)

// node is an element of a rendered reply or, with no tag, a text. The page gets these rather than
// HTML, since its content policy lets it parse no markup at all.
type node struct {
	Tag  string `json:"tag,omitempty"`
	Text string `json:"text,omitempty"`
	// Marker is that of a list's item as it is written, such as "+" or "7.".
	Marker   string `json:"marker,omitempty"`
	Children []node `json:"children,omitempty"`
}

// There is no parser for HTML, links or images, so these stay text: following one could carry data away.
var (
	inlines = parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(emphasis{parser.NewEmphasisParser()}, 500))
	paragraphs = util.Prioritized(parser.NewParagraphParser(), 1000)

	cellParser  = parser.NewParser(inlines, parser.WithBlockParsers(paragraphs))
	replyParser = parser.NewParser(inlines, parser.WithBlockParsers(
		util.Prioritized(parser.NewThematicBreakParser(), 200), util.Prioritized(parser.NewListParser(), 300),
		util.Prioritized(listItem{parser.NewListItemParser()}, 400), util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600), util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(quote{parser.NewBlockquoteParser()}, 800), paragraphs))
)

// emphasis is stricter than CommonMark, which would take the marks out of __init__.py and x**2 + y**2.
type emphasis struct{ parser.InlineParser }

func (emphasis) Trigger() []byte { return []byte{'*'} }

func (e emphasis) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	line, segment := block.PeekLine()
	rest := bytes.TrimLeft(line, "*")
	after, _ := utf8.DecodeRune(rest)
	before := block.PrecendingCharacter()
	isOperator := (wordy(before) || strings.ContainsRune(")]", before)) && (wordy(after) || strings.ContainsRune("([", after))
	inPath := before == '/' || after == '/'
	if !isOperator && !inPath {
		return e.InlineParser.Parse(parent, block, context)
	}
	stars := len(line) - len(rest)
	block.Advance(stars)
	return ast.NewTextSegment(segment.WithStop(segment.Start + stars))
}

func wordy(r rune) bool { return unicode.IsDigit(r) || unicode.Is(unicode.Latin, r) }

// listItem keeps each item's marker, which CommonMark would replace by a bullet or by the next number.
type listItem struct{ parser.BlockParser }

const markerAttribute = "marker"

func (l listItem) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	item, state := l.BlockParser.Open(parent, reader, context)
	if item != nil {
		item.SetAttributeString(markerAttribute, string(bytes.Fields(line)[0]))
	}
	return item, state
}

// quote needs a space after its mark, so that ">= 5" and ">>> x" stay as they are.
type quote struct{ parser.BlockParser }

func (q quote) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	if line, _ := reader.PeekLine(); !bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("> ")) {
		return nil, parser.NoChildren
	}
	return q.BlockParser.Open(parent, reader, context)
}

// render turns a reply into nodes.
func render(reply string) []node { return renderWith(replyParser, reply) }

func renderWith(markdown parser.Parser, written string) []node {
	asWritten := []node{{Tag: "p", Text: written}}
	if len(written) > maxMarkdown {
		return asWritten
	}
	source := []byte(written)
	document := markdown.Parse(text.NewReader(source))
	if nestsDeeper(document, maxDepth) {
		return asWritten
	}
	return renderChildren(document, source)
}

func nestsDeeper(parent ast.Node, limit int) bool {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if limit == 0 || nestsDeeper(child, limit-1) {
			return true
		}
	}
	return false
}

func renderChildren(parent ast.Node, source []byte) (nodes []node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if tags[child.Kind()] == "p" {
			if table := renderTable(string(child.Lines().Value(source))); table != nil {
				nodes = append(nodes, table...)
				continue
			}
		}
		nodes = append(nodes, renderNode(child, source))
	}
	return nodes
}

var tags = map[ast.NodeKind]string{
	ast.KindParagraph: "p", ast.KindTextBlock: "p", ast.KindHeading: "h3", ast.KindBlockquote: "blockquote", ast.KindThematicBreak: "hr",
	ast.KindList: "ul", ast.KindListItem: "li", ast.KindCodeSpan: "code", ast.KindEmphasis: "strong",
}

func renderNode(from ast.Node, source []byte) node {
	rendered := node{Tag: tags[from.Kind()], Children: renderChildren(from, source)}
	switch from := from.(type) {
	case *ast.Text:
		// Backslashes and entities stay: in a programmer's prose they are seldom markup.
		rendered.Text = string(from.Value(source))
		if from.SoftLineBreak() || from.HardLineBreak() {
			rendered.Text += "\n"
		}
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		rendered.Tag, rendered.Text = "pre", string(bytes.TrimSuffix(from.Lines().Value(source), []byte("\n")))
	case *ast.Emphasis:
		// Single stars stay, and slant nothing: no rule can tell a pair of them from two globs or pointers.
		if from.Level == 1 {
			rendered = node{Tag: "span", Text: "*", Children: append(rendered.Children, node{Text: "*"})}
		}
	case *ast.ListItem:
		marker, _ := from.AttributeString(markerAttribute)
		rendered.Marker, _ = marker.(string)
	}
	return rendered
}

var (
	tableRuler = regexp.MustCompile(`(?m)^[ :-]*\|[ |:-]*-[ |:-]*\r?$`)
	// tablePiece matches what may hold a bar that ends no cell, or else one character.
	tablePiece = regexp.MustCompile("``.+?``|`[^`]+`|\\\\\\||.")
)

// renderTable returns nil for a paragraph that holds no table. GitHub's tables, and so goldmark's, split a
// cell at a bar in code, and drop the cells that the first row has no column for.
func renderTable(paragraph string) []node {
	ruler := tableRuler.FindStringIndex(paragraph)
	if ruler == nil || ruler[0] == 0 {
		return nil
	}
	head := strings.LastIndexByte(paragraph[:ruler[0]-1], '\n') + 1
	table := node{Tag: "table"}
	for line := range strings.Lines(paragraph[head:ruler[0]] + strings.TrimPrefix(paragraph[ruler[1]:], "\n")) {
		row := node{Tag: "tr"}
		for _, cell := range cellsOf(strings.TrimSpace(line)) {
			row.Children = append(row.Children, node{Tag: "td", Children: renderWith(cellParser, strings.TrimSpace(cell))})
		}
		table.Children = append(table.Children, row)
	}
	return append(renderWith(cellParser, paragraph[:head]), table)
}

func cellsOf(row string) (cells []string) {
	var cell strings.Builder
	for _, piece := range tablePiece.FindAllString(strings.TrimPrefix(row, "|"), -1) {
		if piece == "|" {
			cells = append(cells, cell.String())
			cell.Reset()
		} else {
			cell.WriteString(strings.ReplaceAll(piece, `\|`, "|"))
		}
	}
	if cell.Len() > 0 {
		cells = append(cells, cell.String())
	}
	return cells
}
