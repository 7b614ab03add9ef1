// Package programs is what efr knows of programs, as data: one file a family, one row for those that are alike.
// The rows of package managers and cloud tools are made from the [catalog].
package programs

import (
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
)

// A class says how much of what a program does the table knows.
type class uint8

// The classes.
const (
	Opaque    class = iota // it may do anything
	FullyRead              // it does nothing but its effects
	ReadOnly               // the same, and cautious runs it unless an argument makes it write
	Wrapper                // it only starts another command
)

// A Row is one row of the table: what efr knows of some programs or subcommands that are alike.
type Row struct {
	Names string
	Is    class
	// Options lists those that matter, as in "-o,--output=write". All spellings go by the first. An
	// "=" says that a value follows, and may name its role; "=?" is a value that must be attached. A
	// final "!" says that the option makes the program more than read-only.
	Options string
	// Operands gives a role to each operand in turn, as in "text read*". A "*" repeats the last, and a
	// final "." stands for the current directory if there is no operand for it. An opaque program's
	// default is "path*"; for the others it is "text*".
	//
	// The roles are the names in accesses, and: text, of no effect; path, which may name a file; names,
	// a file that lists files; code, a program or text that runs unread; script, shell text; url;
	// cd, the directory to act in; and command, the rest of the line.
	Operands string
	// Does lists effects that it always has; signs those that its words show, of which the first counts.
	Does  []rules.Kind
	Signs []Sign
	// Verbs are subcommands with rows of their own.
	Verbs []Row
	// First reads the program's own options, before its subcommand is read.
	First StepName
	// Then reads what the fields above cannot say. With raw, it reads the arguments all by itself.
	Then StepName
	Raw  bool
	// Prints says what its output is, for a substitution or a pipe.
	Prints StepName
	// Only says, for the manual, when the program is read-only, if then decides that.
	Only string
}

// A StepName names a piece of the reader of lines, for what a row cannot say as data.
type StepName string

// A Sign is a set of command forms and their effects. A form is a list of words: operands in their
// order, with "|" and "*" as in a rule and "…" for any operands, and options anywhere.
type Sign struct {
	Forms string // parted by ";"
	Does  []rules.Kind
}

func does(kinds ...rules.Kind) []rules.Kind { return kinds }

// A Spec is a row made ready for use.
type Spec struct {
	*Row
	Option map[string]*Option
	Long   []string // sorted
	Roles  []string
	// Repeats and orHere are the operands' final "*" and ".".
	Repeats, OrHere bool
	Verb            map[string]*Spec
	// Exposed says that an option or an operand can do harm, so that an unknown word matters.
	Exposed bool
}

// Option is one option of a row, in all its spellings.
type Option struct {
	Name, Role       string
	Takes, Attached  bool
	MoreThanReadOnly bool
}

// A Family is the rows of one file, under the heading that the manual gives them.
type Family struct {
	Title    string
	Programs []Row
}

// Families returns the whole table.
func Families() []Family {
	return []Family{
		{"The shell", builtins()}, {"Wrappers", wrappers()}, {"Text", textPrograms()}, {"Files", filePrograms()},
		{"Searching", searchPrograms()}, {"Archives", archivePrograms()}, {"Git", gitPrograms()},
		{"The system", systemPrograms()}, {"Processes", processPrograms()}, {"The network", networkPrograms()},
		{"Languages and packages", packagePrograms()}, {"Clouds", rowsOf(catalog.Clouds)},
	}
}

var (
	table     map[string]*Spec
	tableOnce sync.Once
	// Any stands for one that the table does not have.
	Any = &Spec{Row: &Row{}, Roles: []string{"path"}, Repeats: true}
)

// LookUp finds a program's row. A version in the name, as in python3.12, makes no difference.
func LookUp(name string) *Spec {
	tableOnce.Do(func() {
		table = map[string]*Spec{}
		for _, f := range Families() {
			index(table, f.Programs)
		}
	})
	if s := table[name]; s != nil {
		return s
	}
	stem, _, _ := strings.Cut(name, ".")
	if s := table[strings.TrimRight(stem, "0123456789")]; s != nil && s.Is == Opaque {
		return s
	}
	return Any
}

func index(into map[string]*Spec, programs []Row) {
	for i := range programs {
		s := Compile(&programs[i])
		for name := range strings.FieldsSeq(s.Names) {
			into[name] = s
		}
	}
}

// Compile makes a row ready for use.
func Compile(p *Row) *Spec {
	s := &Spec{Row: p, Option: map[string]*Option{}, Exposed: p.Then != ""}
	for text := range strings.FieldsSeq(p.Options) {
		o := &Option{}
		text, o.MoreThanReadOnly = strings.CutSuffix(text, "!")
		text, o.Role, o.Takes = strings.Cut(text, "=")
		o.Role, o.Attached = strings.CutPrefix(o.Role, "?")
		s.Exposed = s.Exposed || o.MoreThanReadOnly || o.Role != ""
		for name := range strings.SplitSeq(text, ",") {
			s.Option[name] = o
			if o.Name == "" {
				o.Name = name
			}
			if strings.HasPrefix(name, "--") {
				s.Long = append(s.Long, name)
			}
		}
	}
	slices.Sort(s.Long)
	operands := p.Operands
	if operands == "" && p.Is == Opaque {
		operands = "path*"
	}
	operands, s.OrHere = strings.CutSuffix(operands, ".")
	operands, s.Repeats = strings.CutSuffix(operands, "*")
	s.Roles = strings.Fields(operands)
	if len(p.Verbs) > 0 {
		s.Verb = map[string]*Spec{}
		index(s.Verb, p.Verbs)
	}
	return s
}
