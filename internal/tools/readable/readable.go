// Package readable reduces an HTML page to what a person would read, as Markdown.
package readable

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
)

// Text returns a page's title and content, with its links made absolute against address.
func Text(page io.Reader, address *url.URL) (string, error) {
	root, err := html.Parse(page)
	if err != nil {
		return "", err
	}
	title := ""
	if node := find(root, "title"); node != nil {
		title = strings.Join(strings.Fields(dom.CollectText(node)), " ")
	}
	if main := find(root, "main"); main != nil && strings.TrimSpace(dom.CollectText(main)) != "" {
		root = main
	}
	prune(root, address, 0)
	text, err := newConverter().ConvertNode(root)
	return strings.TrimSpace(title + "\n\n" + string(text)), err
}

// newConverter writes Markdown for a model and not for a renderer, so it escapes nothing.
func newConverter() *converter.Converter {
	c := converter.NewConverter(
		converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip))))
	// Between these two, the base plugin finds no "<" to write as "&lt;".
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return html.EscapeString(text) }, converter.PriorityEarly)
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return html.UnescapeString(text) }, converter.PriorityLate)
	return c
}

func find(root *html.Node, tag string) *html.Node {
	return dom.FindFirstNode(root, func(n *html.Node) bool { return n.Namespace == "" && dom.NodeName(n) == tag })
}

var (
	skipped   = strings.Fields("#comment head script style link meta template noscript svg canvas iframe nav select button input textarea")
	indenting = strings.Fields("blockquote ul ol")
)

// maxIndent keeps a page from multiplying its size: each level adds to every line below it.
const maxIndent = 8

// prune takes out what a reader does not see, and what would only cost the model tokens.
func prune(parent *html.Node, address *url.URL, indent int) {
	for _, n := range dom.AllChildNodes(parent) {
		if _, hidden := dom.GetAttribute(n, "hidden"); hidden || slices.Contains(skipped, dom.NodeName(n)) {
			blank(n)
		}
		if n.Type != html.ElementNode {
			continue
		}
		below := indent
		if slices.Contains(indenting, n.Data) {
			below++
		}
		prune(n, address, below)
		switch {
		case below > maxIndent && below > indent:
			n.Data = "div"
		case n.Data == "a":
			n.Attr = linkOf(n, address)
		case n.Data == "img":
			alt := strings.TrimSpace(dom.GetAttributeOr(n, "alt", ""))
			blank(n)
			if alt != "" {
				n.AppendChild(textNode("[image: " + alt + "]"))
			}
		// The library's tables pad each row to the longest, and leave out a table with a list in a cell.
		case n.Data == "td" || n.Data == "th":
			n.InsertBefore(textNode(" | "), n.FirstChild)
		case n.Data == "tr":
			n.Data = "div"
		}
	}
}

// blank makes a node an empty span. If it were removed, the library would join the texts on both sides,
// in a time that grows with the square of their number.
func blank(n *html.Node) {
	n.Type, n.Data, n.Attr, n.FirstChild, n.LastChild = html.ElementNode, "span", nil, nil, nil
}

func textNode(text string) *html.Node { return &html.Node{Type: html.TextNode, Data: text} }

// linkOf returns the attributes of a link that leads to another web page, and none for any other.
func linkOf(link *html.Node, address *url.URL) []html.Attribute {
	href := strings.TrimSpace(dom.GetAttributeOr(link, "href", ""))
	target, err := address.Parse(href)
	if err != nil || href == "" || href[0] == '#' || !strings.HasPrefix(target.Scheme, "http") {
		return nil
	}
	return []html.Attribute{{Key: "href", Val: target.String()}}
}
