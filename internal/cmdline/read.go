package cmdline

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// The limits of one line. Past the first five it counts as a line that does not parse; an expansion
// past its limit is unknown, or for a glob stands for the whole tree that it searches.
const (
	maxLine     = 1 << 20
	maxDepth    = 100
	maxSteps    = 10_000   // commands, with loops unrolled
	maxEffects  = 50_000   // a few large globs
	maxExpanded = 16 << 20 // bytes in all words together
	maxBraces   = 1024     // words from one brace expansion
	maxMatches  = 2000     // paths from one glob
	maxListed   = 50_000   // directory entries that all globs together may look at
)

// Read returns what a line would do. It never fails: what it cannot follow is an effect too.
func Read(line string, ctx Context) (effects []rules.Effect) {
	defer func() {
		// The parser's zsh support is experimental, and a line must never take the daemon down.
		if fault := recover(); fault != nil {
			effects = []rules.Effect{{Kind: rules.Unparsed, Part: clip(line), Detail: fmt.Sprint("efr failed to read the line: ", fault)}}
		}
	}()
	return read(line, ctx)
}

func read(line string, ctx Context) []rules.Effect {
	r := &reader{Context: &ctx, disk: ctx.disk(), line: line, effects: make([]rules.Effect, 0, 4)}
	switch {
	case len(line) > maxLine:
		r.giveUp("the line is longer than 1 MiB")
	case strings.ContainsRune(line, 0):
		r.giveUp("the line holds a NUL byte")
	default:
		r.script(line, hiddenShell, state{dir: ctx.Dir}, anyText)
		r.readUncalled()
	}
	if len(r.effects) == 0 {
		r.add(rules.Effect{Kind: rules.Execute, Part: clip(line), Command: &rules.Command{Program: ":", Dir: ctx.Dir, ReadOnly: true}})
	}
	return r.effects
}

// A dialect is the way in which a shell reads its text.
type dialect uint8

const (
	hiddenShell dialect = iota // zsh with ZshOptions
	plainZsh                   // zsh as a line starts it: it neither splits nor globs a variable's value
	posixShell                 // sh or bash
)

// A source is a text that is being read: the line, or a script within it.
type source struct {
	text    string
	dialect dialect
}

// A reader follows one line as the shell would, through every branch that it might take.
type reader struct {
	*Context
	source
	line    string
	disk    safepath.Disk
	effects []rules.Effect

	walks     []walk
	functions map[string][]*function
	// globbed maps each word that a glob made to the glob.
	globbed map[string]string
	// repositories holds each one that was needed, by its work tree, as the line has left it so far.
	repositories map[string]*repository
	// suspecting says that the words being read follow a program that may or may not run them.
	suspecting bool
	// piped says that the command being read has a pipe on its stdin.
	piped bool
	// dotGlobs says that the line may have told globs to match hidden files.
	dotGlobs bool
	// jumps holds the states at a break, continue or return, and locals the names that a function made its own.
	jumps  states
	locals []string

	depth, steps, expanded, listed int
	gaveUp                         bool
}

func (r *reader) add(e rules.Effect) {
	if len(r.effects) == maxEffects {
		r.giveUp("the line names too many files")
	}
	if !r.gaveUp {
		r.effects = append(r.effects, e)
	}
}

// unknown records text that the reader cannot follow.
func (r *reader) unknown(part, why string) {
	r.add(rules.Effect{Kind: rules.Unknown, Part: clip(part), Detail: why})
}

func (r *reader) giveUp(why string) {
	if !r.gaveUp {
		r.gaveUp = true
		r.effects = append(r.effects, rules.Effect{Kind: rules.Unparsed, Part: clip(r.line), Detail: why})
	}
}

// enter goes one level deeper, and reports whether the reader may go on. Each call needs a leave.
func (r *reader) enter() bool {
	r.depth++
	if r.depth > maxDepth {
		r.giveUp("the line is nested deeper than 100 levels")
	}
	return !r.gaveUp
}

func (r *reader) leave() { r.depth-- }

// spend counts text against the line's limit, which stops a variable that doubles in a loop.
func (r *reader) spend(bytes int) bool {
	r.expanded += bytes
	if r.expanded > maxExpanded {
		r.giveUp("the line expands to more than 16 MiB")
	}
	return !r.gaveUp
}

// script reads shell text, starting from a state.
func (r *reader) script(text string, d dialect, from state, input string) outcome {
	if !r.spend(len(text)) {
		return unchanged(from)
	}
	outer := r.source
	defer func() { r.source = outer }()
	// The parser takes a carriage return for a space, and so a "#" after it for a comment. No shell does.
	r.source = source{strings.ReplaceAll(text, "\r", "␍"), d}
	file, err := r.parser().Parse(strings.NewReader(r.text), "")
	if err == nil {
		return r.list(file.Stmts, states{from}, input)
	}
	// A shell may run the commands before the faulty one.
	var before []*syntax.Stmt
	for stmt, err := range r.parser().StmtsSeq(strings.NewReader(r.text)) {
		if err == nil {
			before = append(before, stmt)
		}
	}
	out := r.list(before, states{from}, input)
	r.add(rules.Effect{Kind: rules.Unparsed, Part: clip(text), Detail: "the line does not parse (" + clip(err.Error()) + ")"})
	return out
}

func (r *reader) parser() *syntax.Parser {
	if r.dialect == posixShell {
		return syntax.NewParser(syntax.Variant(syntax.LangBash))
	}
	return syntax.NewParser(syntax.Variant(syntax.LangZsh))
}

// hidden marks text that zsh evaluates although the parser shows it as plain, and reads the commands
// that can be found in it.
func (r *reader) hidden(text, why string, s *state) {
	r.unknown(text, why)
	if !known(text) || (!strings.Contains(text, "$(") && !strings.Contains(text, "`")) {
		return
	}
	defer r.leave()
	if !r.enter() || !r.spend(len(text)) {
		return
	}
	word, err := r.parser().Document(strings.NewReader(text))
	if err != nil || word == nil {
		return
	}
	outer := r.text
	r.text = text
	for _, part := range word.Parts {
		if subst, ok := part.(*syntax.CmdSubst); ok {
			r.list(subst.Stmts, states{*s}, anyText)
		}
	}
	r.text = outer
}

// between returns the source from one position to another.
func (r *reader) between(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(r.text))
	return r.text[min(int(from.Offset()), end):end]
}

func (r *reader) textOf(node syntax.Node) string { return r.between(node.Pos(), node.End()) }

// maxPart keeps the name of a part to one short line.
const maxPart = 80

// clip makes text fit to name a part of a line.
func clip(text string) string {
	line, _, cut := strings.Cut(text, "\n")
	if len(line) > maxPart {
		end := maxPart
		for end > 0 && !utf8.RuneStart(line[end]) {
			end--
		}
		line, cut = line[:end], true
	}
	line = replaceUnknown(line, "…")
	if cut {
		line += "…"
	}
	return line
}
