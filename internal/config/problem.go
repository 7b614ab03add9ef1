package config

import (
	"fmt"
	"slices"
	"strings"
)

// Problem is one thing that is wrong in a file.
type Problem struct {
	File    string
	Line    int
	Message string
}

func (p *Problem) Error() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is all that is wrong in a file, in the order of its lines.
type Problems []*Problem

// maxProblems keeps the error about a file that is no config at all short.
const maxProblems = 20

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// suggest ends the message about an unknown name: with the nearest valid one, and with all of them
// when that is no close match.
func suggest(name string, valid []string) string {
	best, near := Nearest(name, valid)
	if near {
		return "did you mean " + best + "?"
	}
	return "choices: " + strings.Join(valid, ", ")
}

// Nearest returns the valid name that is most like a mistyped one, and whether it is near enough to be meant.
func Nearest(name string, valid []string) (best string, near bool) {
	const longest = 64 // no valid name is longer, and distance takes time by the square
	name = strings.ToLower(name[:min(len(name), longest)])
	if len(valid) == 0 {
		return "", false
	}
	best = slices.MinFunc(valid, func(a, b string) int { return distance(name, a) - distance(name, b) })
	return best, distance(name, best) <= max(2, len(best)/3)
}

// distance counts the letters to insert, delete or replace to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
