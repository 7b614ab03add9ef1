package e2e

import (
	"cmp"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// TestPicture plays the turn that the README shows. With -v it prints the screen as SVG:
//
//	go test ./e2e -run '^TestPicture$' -v | sed -n '/^<svg/,/^<\/svg>/p' > docs/turn.svg
func TestPicture(t *testing.T) {
	rig.NeedSandbox(t)
	rig.NeedProgram(t, "python3")
	const columns, rows = 84, 40
	d := newDesk(t, "",
		modeltest.Call("read_file", `{"path": "cart.py"}`),
		modeltest.Say("`total` takes the discount off as an **amount**, but it is a percentage.").
			And(modeltest.Call("edit", `{"path": "cart.py", "old": "sum(prices) - discount", "new": "sum(prices) * (100 - discount) / 100"}`)),
		modeltest.Shell("make test"),
		modeltest.Say("The test passes now."),
		suggests("find . -name '*.orig' -delete"), modeltest.Say("A merge leaves them as `*.orig`."))
	d.Write("app/cart.py", "def total(prices, discount):\n    return sum(prices) - discount\n")
	d.Write("app/test_cart.py", "from cart import total\n\nassert total([50], 10) == 45, f'the total is {total([50], 10)}, not 45'\n")
	d.Write("app/Makefile", "test:\n\t@python3 -B test_cart.py 2>&1 | tail -n 1 | (! grep .)\n")
	d.Sh(d.app, "git add -A; git commit -qm cart")
	d.Write(".zshenv", "skip_global_compinit=1\n")
	d.Write(".zshrc", "PROMPT='%F{blue}%~%f > '\nEFR_MODE=auto\n"+`eval "$(efr init zsh --capture)"`)

	screen := rig.OnScreen(t, d.Command(d.app, "zsh"), columns, rows)
	screen.Match(`>$`)
	enter(screen, "make test", `Error 1\n~/app >`)
	enter(screen, ", why did that fail? fix it", `(?s)the output of the last.*✓ edit cart.py.*✓ \$ make test.*efr undo.*>`)
	d.wantIn(d.model.Requests()[0].String(), "the total is 40, not 45", true)
	enter(screen, ",, clear away the merge leftovers", `↓ deletes files in ~/app\n~/app > find .* -delete`)
	if testing.Verbose() {
		fmt.Println(pictureOf(screen.Styled(), columns))
	}
}

// pictureOf draws a screen with its colours.
func pictureOf(styled string, columns int) string {
	const cell, line, margin = 8.4, 19.0, 18.0
	lines := strings.Split(strings.TrimRight(styled, " \n"), "\n")
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" xml:space="preserve" font-size="14" `+
		`font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">`+"\n"+
		`<rect width="100%%" height="100%%" rx="8" fill="#16181d"/>`+"\n",
		float64(columns)*cell+2*margin, float64(len(lines))*line+2*margin)

	// A run is a change of style, or words with single spaces between them.
	runs := regexp.MustCompile(`\x1b\[([0-9;]*)m| +|[^\x1b ]+( [^\x1b ]+)*`)
	var pen picturePen
	for row, text := range lines {
		column := 0
		for _, run := range runs.FindAllStringSubmatch(text, -1) {
			width := ansi.StringWidth(run[0])
			if run[0][0] == '\x1b' {
				pen.set(run[1])
			} else if run[0][0] != ' ' {
				fmt.Fprintf(&svg, `<text x="%.1f" y="%.0f" textLength="%.1f" %s>%s</text>`+"\n",
					margin+float64(column)*cell, margin+float64(row+1)*line-5, float64(width)*cell, pen, html.EscapeString(run[0]))
			}
			column += width
		}
	}
	return svg.String() + "</svg>"
}

type picturePen struct{ colour, weight string }

func (p *picturePen) set(codes string) {
	colours := map[string]string{"31": "#f47067", "32": "#6bc46d", "33": "#daaa3f", "34": "#6cb6ff", "35": "#dcbdfb", "36": "#56d4dd", "39": ""}
	weights := map[string]string{"1": ` font-weight="bold"`, "2": ` opacity="0.6"`, "22": ""}
	for code := range strings.SplitSeq(codes, ";") {
		if colour, ok := colours[code]; ok {
			p.colour = colour
		} else if weight, ok := weights[code]; ok {
			p.weight = weight
		} else if code == "" || code == "0" {
			*p = picturePen{}
		}
	}
}

func (p picturePen) String() string { return `fill="` + cmp.Or(p.colour, "#dde1e6") + `"` + p.weight }
