package remote

import (
	"strings"
	"testing"
)

// spell writes nodes as tag(content).
func spell(nodes []node) string {
	var out strings.Builder
	for _, n := range nodes {
		if content := n.Text + spell(n.Children); n.Tag == "" {
			out.WriteString(content)
		} else {
			out.WriteString(n.Tag + "(" + content + ")")
		}
	}
	return out.String()
}

func TestARenderedReplyKeepsItsCode(t *testing.T) {
	deep := strings.Repeat("> ", 100) + "x"
	for reply, want := range map[string]string{
		"1. Try:\n\n   ```py\n   x**2 + y**2\n     z\n   ```": "ol(li(p(Try:)pre(x**2 + y**2\n  z)))",
		"- a\n  ~~~\n  **b** `c`\n  ~~~":                      "ul(li(p(a)pre(**b** `c`)))",
		"x**2 + y**2, __init__.py and src/**/*.go":            "p(x**2 + y**2, __init__.py and src/**/*.go)",
		"**Bold**, *slanted* and `a*b*c`":                     "p(strong(Bold), em(slanted) and code(a*b*c))",
		"<script>alert(1)</script>\n<b>x</b> &lt;":            "p(<script>alert(1)</script>\n<b>x</b> &lt;)",
		"![a](http://example.org/a) [b](javascript:c)":        "p(![a](http://example.org/a) [b](javascript:c))",
		"[name]: value": "p([name]: value)",
		"# Title\r\n\r\n| a | b |\r\n|---|---|\r\n| 1 | 2 |": "h3(Title)table(tr(td(a)td(b))tr(td(1)td(2)))",
		deep: "p(" + deep + ")",
	} {
		if got := spell(render(reply)); got != want {
			t.Errorf("%q renders as %q, want %q", reply, got, want)
		}
	}
}
