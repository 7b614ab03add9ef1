package script

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// A step is one statement, whether or not the conditions around it hold.
type step struct {
	// variable is set to the words, or in a loop to each in turn. Without one, the words are a command.
	variable string
	words    []*syntax.Word
	isList   bool
	body     []step
}

var (
	// ownFolder matches zsh's ways to name a script's own folder, which the expander does not know.
	ownFolder = regexp.MustCompile(`\$\{(?:0|\$\{\(%\):-%[xN]\})(?::[aAP])?:h\}`)
	// mentionsSource matches a line that may run a file.
	mentionsSource = regexp.MustCompile(`source|(^|[^\w.])\.[ \t]`)
)

// parse takes from a text all that reads as shell. The text may be zsh that is past the parser, or the settings of
// fish, tmux or vim, which only look alike. So it goes on at the line after a statement that it cannot read.
func parse(text string) []step {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	text = ownFolder.ReplaceAllLiteralString(text, "$(dirname)")
	// One wrong start can cost a reading of all the rest, so that is bounded.
	const mostReadings = 16
	var steps []step
	commands := map[string]bool{}
	for rest, budget := text, mostReadings*len(text); rest != "" && budget > 0; {
		reader := strings.NewReader(rest)
		statements, end := statementsOf(reader)
		for _, statement := range statements {
			steps = appendSteps(steps, statement)
			noteCommandLines(commands, statement, rest)
		}
		budget -= len(rest) - reader.Len()
		_, rest, _ = strings.Cut(strings.TrimLeft(rest[min(end, len(rest)):], " \t\n"), "\n")
	}
	// What is a comment to vim opens a quotation to the shell, which swallows the lines after it.
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !commands[line] && mentionsSource.MatchString(line) {
			statements, _ := statementsOf(strings.NewReader(line))
			for _, statement := range statements {
				steps = appendSteps(steps, statement)
			}
		}
	}
	return steps
}

// statementsOf parses as far as it can, and returns the offset at which the last statement ends.
func statementsOf(reader *strings.Reader) (statements []*syntax.Stmt, end int) {
	for statement, err := range syntax.NewParser(syntax.Variant(syntax.LangZsh)).StmtsSeq(reader) {
		if err != nil {
			return statements, end
		}
		statements, end = append(statements, statement), int(statement.End().Offset())
	}
	return statements, int(reader.Size())
}

// noteCommandLines enters the lines of a text on which a command of a statement starts.
func noteCommandLines(lines map[string]bool, statement *syntax.Stmt, text string) {
	for node := range syntax.Preorder(statement) {
		if call, isCall := node.(*syntax.CallExpr); isCall {
			at := min(int(call.Pos().Offset()), len(text))
			line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
			lines[strings.TrimSpace(line)] = true
		}
	}
}

func appendSteps(steps []step, root syntax.Node) []step {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if assignment, isOne := assignmentOf(node); isOne {
				steps = append(steps, assignment)
			}
		case *syntax.CallExpr:
			if len(node.Args) > 0 {
				steps = append(steps, step{words: node.Args})
			}
		case *syntax.ForClause:
			words, overWords := node.Loop.(*syntax.WordIter)
			if !overWords {
				return true
			}
			loop := step{variable: words.Name.Value, words: words.Items, isList: true}
			for _, statement := range node.Do {
				loop.body = appendSteps(loop.body, statement)
			}
			steps = append(appendSteps(steps, words), loop)
			return false
		}
		return true
	})
	return steps
}

func assignmentOf(node *syntax.Assign) (step, bool) {
	switch {
	case node.Name == nil:
	case node.Value != nil:
		return step{variable: node.Name.Value, words: []*syntax.Word{node.Value}}, true
	case node.Array != nil:
		assignment := step{variable: node.Name.Value, isList: true}
		for _, element := range node.Array.Elems {
			if element.Value != nil {
				assignment.words = append(assignment.words, element.Value)
			}
		}
		return assignment, true
	}
	return step{}, false
}

// parsed remembers the steps of the files that have not changed, since each call follows the same ones.
var parsed sync.Map // path to parsedFile

type parsedFile struct {
	size     int64
	modified time.Time
	steps    []step
}
