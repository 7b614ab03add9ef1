package screen

import (
	"math"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Size returns the columns and rows of the terminal behind a file, or the classic ones if it does not
// know them. A pipe has no limit.
func Size(file *os.File) (width, height int) {
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return math.MaxInt32, math.MaxInt32
	}
	if width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Width is the first of [Size].
func Width(file *os.File) int {
	width, _ := Size(file)
	return width
}

// Flow sets items side by side, each after a gap, and starts a new line rather than break one.
func Flow(items []string, gap string, width int) string {
	var out strings.Builder
	column := 0
	for _, item := range items {
		size := ansi.StringWidth(gap + item)
		if column > 0 && column+size > width {
			out.WriteByte('\n')
			column = 0
		}
		out.WriteString(gap + item)
		column += size
	}
	return out.String()
}

// Path writes the home directory in a path as ~.
func Path(path string) string {
	home := strings.TrimSuffix(os.Getenv("HOME"), "/")
	if rest, ok := strings.CutPrefix(path, home); ok && home != "" && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return path
}

// PathsIn writes the home directory as ~ in each path of a sentence.
func PathsIn(text string) string {
	home := strings.TrimSuffix(os.Getenv("HOME"), "/")
	if home == "" {
		return text
	}
	return strings.NewReplacer(" "+home+"/", " ~/", "("+home+"/", "(~/").Replace(text)
}

// Rows counts the rows that a text takes once the terminal has wrapped it.
func Rows(text string, width int) (rows int) {
	for line := range strings.SplitSeq(text, "\n") {
		rows += 1 + max(0, ansi.StringWidth(line)-1)/width
	}
	return rows
}

// The codes with which a terminal keeps its title, and puts it back.
const (
	SaveTitle    = "\x1b[22;2t"
	RestoreTitle = "\x1b[23;2t"
)

// Title is the code that sets the terminal's title.
func Title(text string) string { return "\x1b]2;" + Line(text) + "\x1b\\" }
