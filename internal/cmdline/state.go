package cmdline

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// A state is what the shell holds at one point of one way through a line. It is a value: a branch or
// a subshell takes a copy.
type state struct {
	// dir is $PWD, with its links; "" if it is not known. pushed is the stack of pushd, a line each.
	dir, oldDir, pushed string
	vars                *binding
	// cleared says that the environment of the Context no longer holds.
	cleared bool
	// altered says that a variable was set that can make any program run other code.
	altered bool
}

// A binding is the newest of a list of assignments that states share.
type binding struct {
	name     string
	values   []string // one, unless it is an array; nil if the variable is unset
	exported bool
	older    *binding
	length   int
}

func (b *binding) len() int {
	if b == nil {
		return 0
	}
	return b.length
}

func (s *state) find(name string) *binding {
	b := s.vars
	for b != nil && b.name != name {
		b = b.older
	}
	return b
}

func (s *state) bind(name string, values []string, exported bool) {
	s.vars = &binding{name, values, exported, s.vars, s.vars.len() + 1}
}

// variable returns the values of a variable, and whether anything is known of it.
func (r *reader) variable(s *state, name string) (values []string, found bool) {
	if b := s.find(name); b != nil {
		return b.values, true
	}
	switch {
	case name == "PWD" && s.dir != "":
		return []string{s.dir}, true
	case name == "OLDPWD" && s.oldDir != "":
		return []string{s.oldDir}, true
	case name == "PPID" && r.Daemon != 0:
		return []string{strconv.Itoa(r.Daemon)}, true
	case name == "UID" || name == "EUID":
		return []string{strconv.Itoa(os.Getuid())}, true
	case numberVariables[name]:
		return []string{anyNumber}, true
	case s.cleared || shellVariables[name]:
		return []string{anyText}, true
	case name == "SCRATCH" && r.Places.Scratch != "":
		return []string{r.Places.Scratch}, true
	}
	value, found := rules.LookupEnv(r.Env, name)
	switch {
	case !found && name == "HOME":
		return []string{r.Places.Home}, true
	case !found:
		return nil, false
	case rules.SecretVariable(name):
		return []string{anyText}, true // a reason must never quote it
	}
	return []string{value}, true
}

// value returns a variable as one word. One that nothing sets is not taken to be empty: the line
// expects a value there, and efr does not guess it.
func (r *reader) value(s *state, name string) string {
	values, found := r.variable(s, name)
	if !found {
		return anyText
	}
	return strings.Join(values, " ")
}

// child returns the state of a shell that the line starts, which sees only what is exported.
func (s state) child() state {
	child := state{dir: s.dir, cleared: s.cleared, altered: s.altered}
	seen := map[string]bool{}
	for b := s.vars; b != nil; b = b.older {
		if !seen[b.name] && b.exported {
			child.bind(b.name, b.values, true)
		}
		seen[b.name] = true
	}
	return child
}

// states are the states that the shell may be in.
type states []state

// maxStates bounds the ways through a line that are followed one by one. More are blurred into one.
const maxStates = 8

func (r *reader) union(a, b states) states {
	for _, s := range b {
		if !slices.Contains(a, s) {
			a = append(slices.Clip(a), s)
		}
	}
	if len(a) <= maxStates {
		return a
	}
	blurred, _ := r.blur(a[0], a[1:])
	return states{blurred}
}

// blur returns a state that knows only what s and all others agree on, and whether that is less than s.
func (r *reader) blur(s state, others states) (state, bool) {
	start := s
	for _, other := range others {
		for _, field := range [][2]*string{{&s.dir, &other.dir}, {&s.oldDir, &other.oldDir}, {&s.pushed, &other.pushed}} {
			if *field[0] != *field[1] {
				*field[0] = ""
			}
		}
		s.cleared, s.altered = s.cleared || other.cleared, s.altered || other.altered
		for name := range differing(s.vars, other.vars) {
			mine, theirs := r.value(&s, name), r.value(&other, name)
			both := anyText
			if numeric(mine) && numeric(theirs) {
				both = anyNumber
			}
			if mine != theirs && (mine != both || s.find(name) == nil) {
				s.bind(name, []string{both}, true)
			}
		}
	}
	return s, s != start
}

// differing returns the names that two lists have bound since they parted.
func differing(a, b *binding) map[string]bool {
	names := map[string]bool{}
	for a != b {
		if a.len() < b.len() {
			a, b = b, a
		}
		names[a.name], a = true, a.older
	}
	return names
}

// An outcome is how a command may end.
type outcome struct {
	ok, failed states
	// output is what it prints.
	output string
}

func unchanged(s state) outcome {
	both := states{s}
	return outcome{both, both, anyText}
}

func (r *reader) ends(o outcome) states { return r.union(o.ok, o.failed) }

// or returns s, or if no way leads here, a fallback: code that seems dead is read all the same.
func (s states) or(fallback states) states {
	if len(s) == 0 {
		return fallback
	}
	return s
}
