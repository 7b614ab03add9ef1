// Package readable reduces an HTML page to what a person would read, as Markdown-like text.
package readable

import (
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

var (
	skipped = strings.Fields("head script style template noscript svg canvas iframe nav select button")
	// Paragraphs have an empty line around them, and lines do not.
	paragraphs = strings.Fields("p h1 h2 h3 h4 h5 h6 pre table blockquote hr figure dl")
	lines      = strings.Fields("div section article main header footer aside ul ol li tr dt dd br form details summary caption")
)

// Text returns a page's title and content, with its links made absolute against base.
func Text(page io.Reader, base *url.URL) (string, error) {
	root, err := html.Parse(page)
	if err != nil {
		return "", err
	}
	w := writer{base: base}
	if title := find(root, "title"); title != nil {
		w.words(textOf(title))
		w.breakLine(2)
	}
	if main := find(root, "main"); main != nil && strings.TrimSpace(textOf(main)) != "" {
		root = main
	}
	w.children(root)
	return w.out.String(), nil
}

func find(root *html.Node, tag string) *html.Node {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && n.Namespace == "" && n.Data == tag {
			return n
		}
	}
	return nil
}

func textOf(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		} else if n.Data == "br" {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

// writer holds back space, line breaks and a line's marker until there is text to follow them.
type writer struct {
	out    strings.Builder
	base   *url.URL
	breaks int
	space  bool
	marker string
	// items counts the items so far of each open list.
	items []int
}

func (w *writer) breakLine(count int) { w.breaks = max(w.breaks, count) }

func (w *writer) write(text string) {
	switch {
	case w.out.Len() == 0:
	case w.breaks > 0:
		w.out.WriteString(strings.Repeat("\n", w.breaks))
	case w.space:
		w.out.WriteByte(' ')
	}
	w.out.WriteString(w.marker + text)
	w.breaks, w.space, w.marker = 0, false, ""
}

func (w *writer) words(text string) {
	w.space = w.space || strings.TrimLeft(text, " \t\r\n") != text
	if words := strings.Fields(text); len(words) > 0 {
		w.write(strings.Join(words, " "))
		w.space = strings.TrimRight(text, " \t\r\n") != text
	}
}

func (w *writer) children(n *html.Node) {
	for child := range n.ChildNodes() {
		_, hidden := attribute(child, "hidden")
		switch {
		case child.Type == html.TextNode:
			w.words(child.Data)
		case child.Type == html.ElementNode && !hidden && !slices.Contains(skipped, child.Data):
			around := 0
			if slices.Contains(paragraphs, child.Data) {
				around = 2
			} else if slices.Contains(lines, child.Data) {
				around = 1
			}
			w.breakLine(around)
			w.element(child)
			w.breakLine(around)
		}
	}
}

func (w *writer) element(n *html.Node) {
	switch n.Data {
	case "h1", "h2", "h3", "h4", "h5", "h6":
		w.marked(n, strings.Repeat("#", int(n.Data[1]-'0'))+" ")
	case "ul", "ol":
		w.items = append(w.items, 0)
		w.children(n)
		w.items = w.items[:len(w.items)-1]
	case "li":
		w.marked(n, w.itemMarker(n))
	case "td", "th":
		w.words(" | ")
		w.children(n)
	case "pre":
		w.write("```\n" + strings.Trim(textOf(n), "\n") + "\n```")
	case "code":
		w.write("`" + textOf(n) + "`")
	case "img":
		if alt, _ := attribute(n, "alt"); strings.TrimSpace(alt) != "" {
			w.words("[image: " + alt + "]")
		}
	case "a":
		w.link(n)
	default:
		w.children(n)
	}
}

func (w *writer) marked(n *html.Node, marker string) {
	w.marker = marker
	w.children(n)
	w.marker = ""
}

func (w *writer) itemMarker(item *html.Node) string {
	depth := len(w.items) - 1
	if depth < 0 {
		return "- "
	}
	w.items[depth]++
	if item.Parent.Data == "ol" {
		return strings.Repeat("  ", depth) + strconv.Itoa(w.items[depth]) + ". "
	}
	return strings.Repeat("  ", depth) + "- "
}

func (w *writer) link(n *html.Node) {
	before := w.out.Len()
	w.children(n)
	href, _ := attribute(n, "href")
	target, err := w.base.Parse(strings.TrimSpace(href))
	if err == nil && w.out.Len() > before && href != "" && href[0] != '#' && strings.HasPrefix(target.Scheme, "http") {
		w.out.WriteString(" <" + target.String() + ">")
	}
}
