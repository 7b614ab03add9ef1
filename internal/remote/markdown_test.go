package remote

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// spell writes nodes as tag(content), with a list item's marker before its content.
func spell(nodes []node) string {
	var out strings.Builder
	for _, n := range nodes {
		if content := n.Marker + n.Text + spell(n.Children); n.Tag == "" || n.Tag == "span" {
			out.WriteString(content)
		} else {
			out.WriteString(n.Tag + "(" + content + ")")
		}
	}
	return out.String()
}

var renderings = map[string]string{
	"1. Try:\n\n   ```py\n   x**2 + y**2\n     z\n   ```": "ul(li(1.p(Try:)pre(x**2 + y**2\n  z)))",
	"- a\n  ~~~\n  **b** `c`\n  ~~~":                      "ul(li(-p(a)pre(**b** `c`)))",
	"**Bold**, *starred* and `a*b*c`":                     "p(strong(Bold), *starred* and code(a*b*c))",
	"3. c\n7. g\n1) a":                                    "ul(li(3.p(c))li(7.p(g)))ul(li(1)p(a)))",
	"- old\n+ new":                                        "ul(li(-p(old)))ul(li(+p(new)))",
	"> said":                                              "blockquote(p(said))",
	"# Title\r\n\r\n| a | b |\r\n|---|---|\r\n| 1 | 2 |":  "h3(Title)table(tr(td(p(a))td(p(b)))tr(td(p(1))td(p(2))))",
	"Ops:\n| a | b |\n|:--|--:|\n| `a | b` | last |":      "p(Ops:)table(tr(td(p(a))td(p(b)))tr(td(p(code(a | b)))td(p(last))))",
	"a | b\n--- | ---\n- \\| x | | extra":                 "table(tr(td(p(a))td(p(b))))ul(li(-p(\\| x | | extra)))",
	"|a|\n|-|\n|x \\| y||extra|":                          "table(tr(td(p(a)))tr(td(p(x | y))td()td(p(extra))))",
}

func TestARenderedReplyKeepsItsMeaning(t *testing.T) {
	for reply, want := range renderings {
		if got := spell(render(reply)); got != want {
			t.Errorf("%q renders as %q, want %q", reply, got, want)
		}
	}
}

func TestWhatOnlyLooksLikeMarkupStaysAsWritten(t *testing.T) {
	for _, reply := range []string{
		"x**2 + y**2, __init__.py and src/**/*.go", "(a+b)**2 + c**(1/2)", "COUNT(*) and COUNT(*)", "*.log and test_*.py", "*p = q*",
		"f(*args, **kwargs)", ">= 5", ">>> print(1)", "<script>alert(1)</script>\n<b>x</b> &lt;",
		"![a](http://example.org/a) [b](javascript:c)", "[name]: value", strings.Repeat("> ", 100) + "x",
	} {
		if got := spell(render(reply)); got != "p("+reply+")" {
			t.Errorf("%q renders as %q", reply, got)
		}
	}
}

func FuzzRenderingLosesNoLetterOrDigit(f *testing.F) {
	for reply := range renderings {
		f.Add(reply)
	}
	var textOf func([]node) string
	textOf = func(nodes []node) (all string) {
		for _, n := range nodes {
			all += n.Marker + n.Text + textOf(n.Children)
		}
		return all
	}
	letters := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	}
	f.Fuzz(func(t *testing.T, reply string) {
		namesLanguage := strings.Contains(reply, "```") || strings.Contains(reply, "~~~")
		if got := textOf(render(reply)); utf8.ValidString(reply) && !namesLanguage && letters(got) != letters(reply) {
			t.Errorf("%q renders as %q", reply, got)
		}
	})
}
