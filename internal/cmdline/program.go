package cmdline

import (
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
)

// A class says how much of what a program does the table knows.
type class uint8

const (
	opaque    class = iota // it may do anything
	fullyRead              // it does nothing but its effects
	readOnly               // the same, and cautious runs it unless an argument makes it write
	wrapper                // it only starts another command
)

// A program is one row of the table: what efr knows of some programs or subcommands that are alike.
type program struct {
	names string
	is    class
	// options lists those that matter, as in "-o,--output=write". All spellings go by the first. An
	// "=" says that a value follows, and may name its role; "=?" is a value that must be attached. A
	// final "!" says that the option makes the program more than read-only.
	options string
	// operands gives a role to each operand in turn, as in "text read*". A "*" repeats the last, and a
	// final "." stands for the current directory if there is no operand for it. An opaque program's
	// default is "path*"; for the others it is "text*".
	//
	// The roles are the names in accesses, and: text, of no effect; path, which may name a file; names,
	// a file that lists files; code, a program or text that runs unread; script, shell text; url;
	// cd, the directory to act in; and command, the rest of the line.
	operands string
	// does lists effects that it always has; signs those that its words show, of which the first counts.
	does  []rules.Kind
	signs []sign
	// verbs are subcommands with rows of their own.
	verbs []program
	// first reads the program's own options, before its subcommand is read.
	first func(*invocation)
	// then reads what the fields above cannot say. With raw, it reads the arguments all by itself.
	then func(*invocation)
	raw  bool
	// prints says what its output is, for a substitution or a pipe.
	prints func(*invocation) string
	// only says, for the manual, when the program is read-only, if then decides that.
	only string
}

// A sign is a set of command forms and their effects. A form is a list of words: operands in their
// order, with "|" and "*" as in a rule and "…" for any operands, and options anywhere.
type sign struct {
	forms string // parted by ";"
	does  []rules.Kind
}

func does(kinds ...rules.Kind) []rules.Kind { return kinds }

// A spec is a row made ready for use.
type spec struct {
	*program
	option map[string]*option
	long   []string // sorted
	roles  []string
	// repeats and orHere are the operands' final "*" and ".".
	repeats, orHere bool
	verb            map[string]*spec
	// exposed says that an option or an operand can do harm, so that an unknown word matters.
	exposed bool
}

type option struct {
	name, role       string
	takes, attached  bool
	moreThanReadOnly bool
}

// A family is the rows of one file, under the heading that the manual gives them.
type family struct {
	title    string
	programs []program
}

func families() []family {
	return []family{
		{"The shell", builtins()}, {"Wrappers", wrappers()}, {"Text", textPrograms()}, {"Files", filePrograms()},
		{"Searching", searchPrograms()}, {"Archives", archivePrograms()}, {"Git", gitPrograms()},
		{"The system", systemPrograms()}, {"Processes", processPrograms()}, {"The network", networkPrograms()},
		{"Languages and packages", packagePrograms()}, {"Clouds", cloudPrograms()},
	}
}

var (
	table     map[string]*spec
	tableOnce sync.Once
	// anyProgram stands for one that the table does not have.
	anyProgram = &spec{program: &program{}, roles: []string{"path"}, repeats: true}
)

// lookUp finds a program's row. A version in the name, as in python3.12, makes no difference.
func lookUp(name string) *spec {
	tableOnce.Do(func() {
		table = map[string]*spec{}
		for _, f := range families() {
			index(table, f.programs)
		}
	})
	if s := table[name]; s != nil {
		return s
	}
	stem, _, _ := strings.Cut(name, ".")
	if s := table[strings.TrimRight(stem, "0123456789")]; s != nil && s.is == opaque {
		return s
	}
	return anyProgram
}

func index(into map[string]*spec, programs []program) {
	for i := range programs {
		s := compile(&programs[i])
		for name := range strings.FieldsSeq(s.names) {
			into[name] = s
		}
	}
}

func compile(p *program) *spec {
	s := &spec{program: p, option: map[string]*option{}, exposed: p.then != nil}
	for text := range strings.FieldsSeq(p.options) {
		o := &option{}
		text, o.moreThanReadOnly = strings.CutSuffix(text, "!")
		text, o.role, o.takes = strings.Cut(text, "=")
		o.role, o.attached = strings.CutPrefix(o.role, "?")
		s.exposed = s.exposed || o.moreThanReadOnly || o.role != ""
		for name := range strings.SplitSeq(text, ",") {
			if s.option[name] = o; o.name == "" {
				o.name = name
			}
			if strings.HasPrefix(name, "--") {
				s.long = append(s.long, name)
			}
		}
	}
	slices.Sort(s.long)
	operands := p.operands
	if operands == "" && p.is == opaque {
		operands = "path*"
	}
	operands, s.orHere = strings.CutSuffix(operands, ".")
	operands, s.repeats = strings.CutSuffix(operands, "*")
	s.roles = strings.Fields(operands)
	if len(p.verbs) > 0 {
		s.verb = map[string]*spec{}
		index(s.verb, p.verbs)
	}
	return s
}
