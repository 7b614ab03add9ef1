package remote

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tableast "github.com/yuin/goldmark/extension/ast"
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
	Tag      string `json:"tag,omitempty"`
	Text     string `json:"text,omitempty"`
	Start    int    `json:"start,omitempty"`
	Children []node `json:"children,omitempty"`
}

// markdown has no parser for HTML, links or images, so these stay text: following one could carry data away.
var markdown = parser.NewParser(
	parser.WithBlockParsers(
		util.Prioritized(parser.NewThematicBreakParser(), 200), util.Prioritized(parser.NewListParser(), 300),
		util.Prioritized(parser.NewListItemParser(), 400), util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600), util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(parser.NewBlockquoteParser(), 800), util.Prioritized(parser.NewParagraphParser(), 1000)),
	parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(emphasis{parser.NewEmphasisParser()}, 500)),
	parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
	parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0)),
)

// emphasis is stricter than CommonMark, which would take the marks out of __init__.py and x**2 + y**2.
type emphasis struct{ parser.InlineParser }

func (emphasis) Trigger() []byte { return []byte{'*'} }

func (e emphasis) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	line, segment := block.PeekLine()
	rest := bytes.TrimLeft(line, "*")
	after, _ := utf8.DecodeRune(rest)
	before := block.PrecendingCharacter()
	inWord, inPath := wordy(before) && wordy(after), before == '/' || after == '/'
	if !inWord && !inPath {
		return e.InlineParser.Parse(parent, block, context)
	}
	stars := len(line) - len(rest)
	block.Advance(stars)
	return ast.NewTextSegment(segment.WithStop(segment.Start + stars))
}

func wordy(r rune) bool { return unicode.IsDigit(r) || unicode.Is(unicode.Latin, r) }

// render turns a reply into nodes.
func render(reply string) []node {
	asWritten := []node{{Tag: "p", Text: reply}}
	if len(reply) > maxMarkdown {
		return asWritten
	}
	source := []byte(reply)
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
		nodes = append(nodes, renderNode(child, source))
	}
	return nodes
}

var tags = map[ast.NodeKind]string{
	ast.KindParagraph: "p", ast.KindTextBlock: "p", ast.KindHeading: "h3", ast.KindBlockquote: "blockquote", ast.KindThematicBreak: "hr",
	ast.KindList: "ul", ast.KindListItem: "li", ast.KindCodeSpan: "code", ast.KindEmphasis: "em",
	tableast.KindTable: "table", tableast.KindTableHeader: "tr", tableast.KindTableRow: "tr", tableast.KindTableCell: "td",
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
		if from.Level > 1 {
			rendered.Tag = "strong"
		}
	case *ast.List:
		if from.IsOrdered() {
			rendered.Tag, rendered.Start = "ol", from.Start
		}
	}
	return rendered
}
