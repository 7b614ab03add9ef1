package view

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/internal/screen"
)

var color = screen.Style{Color: true}

var documents = []struct{ name, source, want string }{
	{"wrapping", "one two three four five six seven eight nine", "one two three four five six\nseven eight nine"},
	{"an address stays whole", "see https://example.org/a/very/long/address/indeed now", "see\nhttps://example.org/a/very/long/address/indeed\nnow"},
	{"emphasis", "**a b** and *c* and _d_", color.Bold("a") + " " + color.Bold("b") + " and " + color.Italic("*c*") + " and " + color.Italic("_d_")},
	{"code", "run `a *b*` or ``x`y``", "run " + color.Cyan("a") + " " + color.Cyan("*b*") + " or " + color.Cyan("x`y")},
	{"code in bold", "**`a`**", color.Bold(color.Cyan("a"))},
	{"globs and names", "*.go **/*.c a*b*c 2 * 3 * 4\n__init__.py my_var_name *ptr", "*.go **/*.c a*b*c 2 * 3 * 4\n__init__.py my_var_name *ptr"},
	{"counts", "COUNT(*) and COUNT(*)\n*.log and test_*.py\n(a)**2 + (b)**(3)", "COUNT(*) and COUNT(*)\n*.log and test_*.py\n(a)**2 + (b)**(3)"},
	{"backslashes", `find -name \*.go 'a\|b'`, `find -name \*.go 'a\|b'`},
	{"numbers", "3. a\n7. b", "3. a\n7. b"},
	{"a diff with no fence", "- old\n- older\n+ new\n- gone\n\n- item", "- old\n- older\n+ new\n- gone\n\n• item"},
	{"a comment", "    # keep", "    # keep"},
	{"bars that are no table", "  | grep x\n  | sort", "  | grep x\n  | sort"},
	{"a bar in a cell's code", "|a|b|\n|-|-|\n|`x|y`|z|", color.Bold("a") + "  " + color.Dim(" │ ") + color.Bold("b") + "\n" + color.Cyan("x|y") + color.Dim(" │ ") + "z"},
	{"a link", "[docs](http://x) a[i](j) [b]", color.Underline("docs") + " " + color.Dim("(http://x)") + " a[i](j) [b]"},
	{"a heading", "## Big news\n#1 is none", color.Bold("Big") + " " + color.Bold("news") + "\n#1 is none"},
	{"lists", "- one two three four five six seven\n  * inner\n10. ten", "• one two three four five six\n  seven\n  • inner\n10. ten"},
	{"a quote", "> so", color.Dim("│ ") + "so"},
	{"a block", "```sh\n\t# *not* a heading, and not wrapped\n\n```\nafter", color.Cyan("\t# *not* a heading, and not wrapped") + "\n\nafter"},
	{"a diff", "```diff\n-a\n+b\n```", color.Red("-a") + "\n" + color.Green("+b")},
	{"a table", "| a | b |\n|---|---|\n| long | x\\|y |\nend", color.Bold("a") + "   " + color.Dim(" │ ") + color.Bold("b") + "\nlong" + color.Dim(" │ ") + "x|y\nend"},
}

// render streams a document in pieces of a size.
func render(source string, size int) string {
	var rows []string
	m := markdown{style: color, width: 30, emit: func(row string) { rows = append(rows, row) }}
	for piece := range slices.Chunk([]rune(source), size) {
		m.write(string(piece))
		m.unfinished()
	}
	m.end()
	return strings.Join(rows, "\n")
}

func TestMarkdown(t *testing.T) {
	for _, d := range documents {
		if got := render(d.source, len(d.source)); got != d.want {
			t.Errorf("%s:\n got %q\nwant %q", d.name, got, d.want)
		}
	}
}

func FuzzMarkdownIgnoresHowItIsStreamed(f *testing.F) {
	for _, d := range documents {
		f.Add(d.source, uint8(0))
	}
	f.Add("*open "+strings.Repeat("word ", 100)+"late*", uint8(6))
	f.Fuzz(func(t *testing.T, source string, size uint8) {
		source = screen.Text(source)
		if streamed, whole := render(source, int(size)+1), render(source, len(source)+1); streamed != whole {
			t.Errorf("%q\nstreamed %q\n   whole %q", source, streamed, whole)
		}
	})
}

func TestAnOpenMarkDoesNotHoldBackAParagraph(t *testing.T) {
	rows := 0
	m := markdown{style: color, width: 30, emit: func(string) { rows++ }}
	m.write("a `b " + strings.Repeat("word ", 200))
	if live := m.unfinished(); rows < 30 || len(live) != 1 || !strings.Contains(ansi.Strip(live[0]), "word") {
		t.Errorf("%d rows are final, and these are live: %q", rows, live)
	}
}
