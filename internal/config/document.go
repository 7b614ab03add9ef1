package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const byteOrderMark = "\uFEFF"

// document is a TOML file's text together with where each value stands in it.
type document struct {
	file string
	bom  string
	text string // without the byte order mark
	root *value
	// statements are the headers and the "key = value" lines, in order.
	statements []statement
}

type statement struct {
	span
	path keyPath
	// section is the path of the header that the statement stands under, or is.
	section keyPath
}

func parseDocument(file, content string) (*document, error) {
	text := strings.TrimPrefix(content, byteOrderMark)
	d := &document{file: file, bom: content[:len(content)-len(text)], text: text, root: newTable()}
	if err := d.checkSyntax(); err != nil {
		return nil, err
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table, section := d.root, keyPath(nil)
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			key, v := d.addPair(table, node)
			d.statements = append(d.statements, statement{v.whole, section.key(key...), section})
		} else {
			table, section = d.addHeader(node)
			d.statements = append(d.statements, statement{table.whole, section, section})
		}
	}
	return d, parser.Error()
}

// checkSyntax leaves all of TOML's own rules, such as that no key comes twice, to the library.
func (d *document) checkSyntax() error {
	if !utf8.ValidString(d.text) || strings.Contains(d.text, "\x00") {
		at := strings.IndexAny(d.text, "\x00\uFFFD")
		return &Problem{d.file, d.line(at), "this is not UTF-8 text; save the file as UTF-8"}
	}
	// The search for a key that comes twice takes time by the square. This allows some 5,000 rules.
	const maxEntries = 30_000
	if strings.Count(d.text, "=")+strings.Count(d.text, "[") > maxEntries {
		return &Problem{d.file, 1, fmt.Sprintf("the file has more than %d keys, lists and tables; shorten it", maxEntries)}
	}
	var discard map[string]any
	err := toml.Unmarshal([]byte(d.text), &discard)
	if err == nil {
		return nil
	}
	problem := &Problem{d.file, 1, "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		problem.Line, _ = located.Position()
		if lines := strings.Split(d.text, "\n"); problem.Line <= len(lines) {
			problem.Message += syntaxHint(strings.TrimSpace(lines[problem.Line-1]))
		}
	}
	return problem
}

// syntaxHint names the slips that the parser's own words make hard to see.
func syntaxHint(line string) string {
	_, written, assigns := strings.Cut(line, "=")
	written = strings.TrimSpace(written)
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		return `; use straight quotes (")`
	case strings.Contains(line, "\r"):
		return "; end lines with LF or CRLF"
	case strings.Contains(line, "\u00A0"):
		return "; the line holds a no-break space"
	case assigns && written != "" && !strings.ContainsAny(written, `"'[{`):
		return "; text needs quotes, and true and false are lower-case"
	}
	return ""
}

func (d *document) line(offset int) int { return 1 + strings.Count(d.text[:offset], "\n") }

func spanOf(r unstable.Range) span { return span{int(r.Offset), int(r.Offset + r.Length)} }

// keyNames returns the parts of a node's dotted key, and where the key stands.
func keyNames(node *unstable.Node) (names []string, at span) {
	for it := node.Key(); it.Next(); {
		part := spanOf(it.Node().Raw)
		if names == nil {
			at.start = part.start
		}
		names, at.end = append(names, string(it.Node().Data)), part.end
	}
	return names, at
}

// descend walks to the table that names lead to, making those that are only implied.
func descend(table *value, names []string, at span) (*value, keyPath) {
	var path keyPath
	for _, name := range names {
		next := table.child(step{name: name})
		if next == nil {
			next = table.add(name, &value{kind: unstable.Table, whole: at})
		}
		table, path = next, path.key(name)
		if last := len(next.items) - 1; next.isList() {
			table, path = next.items[last], path.item(last)
		}
	}
	return table, path
}

func (d *document) addHeader(node *unstable.Node) (*value, keyPath) {
	names, at := keyNames(node)
	at.start = d.lineStart(at.start)
	if last := len(names) - 1; node.Kind == unstable.ArrayTable {
		parent, _ := descend(d.root, names[:last], at)
		list := parent.child(step{name: names[last]})
		if list == nil {
			list = parent.add(names[last], &value{kind: unstable.Array, whole: at})
		}
		list.items = append(list.items, newTable())
	}
	table, path := descend(d.root, names, at)
	table.whole = at
	return table, path
}

func (d *document) addPair(table *value, node *unstable.Node) ([]string, *value) {
	names, key := keyNames(node)
	equals := d.skipFiller(key.end)
	v := d.readValue(node.Value(), d.skipFiller(equals+1))
	v.whole.start = key.start
	parent, _ := descend(table, names[:len(names)-1], v.whole)
	return names, parent.add(names[len(names)-1], v)
}

// readValue converts the value that starts at an offset. The parser does not say where a list or an
// inline table ends, so that is found from its last member.
func (d *document) readValue(node *unstable.Node, start int) *value {
	v := &value{kind: node.Kind, inline: true}
	end := start + 1
	switch node.Kind {
	case unstable.Array:
		for it := node.Children(); it.Next(); {
			item := d.readValue(it.Node(), d.skipFiller(end))
			v.items, end = append(v.items, item), item.own.end
		}
		end = d.skipFiller(end) + 1
	case unstable.InlineTable:
		v.kind = unstable.Table
		for it := node.Children(); it.Next(); {
			_, item := d.addPair(v, it.Node())
			end = item.own.end
		}
		end = d.skipFiller(end) + 1
	default:
		v.text, end = string(node.Data), spanOf(node.Raw).end
	}
	v.own = span{start, end}
	v.whole = v.own
	return v
}

// skipFiller passes white space, commas and comments.
func (d *document) skipFiller(at int) int {
	for at < len(d.text) {
		switch d.text[at] {
		case ' ', '\t', '\r', '\n', ',':
			at++
		case '#':
			at = d.lineEnd(at)
		default:
			return at
		}
	}
	return at
}

func (d *document) lineStart(at int) int { return strings.LastIndexByte(d.text[:at], '\n') + 1 }

// lineEnd is where the next line starts.
func (d *document) lineEnd(at int) int {
	if i := strings.IndexByte(d.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(d.text)
}

// parseValue reads exactly one TOML value, so that text from outside cannot bring other keys along.
func parseValue(text string) (*value, error) {
	d, err := parseDocument("", "v = "+text)
	if err != nil || len(d.statements) != 1 {
		return nil, fmt.Errorf("%q is not a TOML value", text)
	}
	return d.root.items[0], nil
}
