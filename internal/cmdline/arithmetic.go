package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic reads an expression. zsh evaluates a variable's value as an expression too, where a
// subscript can run a command, so each operand must be known to be a number.
func (r *reader) arithmetic(expr syntax.ArithmExpr, s *state) {
	defer r.leave()
	if !r.enter() {
		return
	}
	switch e := expr.(type) {
	case nil:
	case *syntax.Word:
		r.needNumber(r.word(e, s), s)
	case *syntax.ParenArithm:
		r.arithmetic(e.X, s)
	case *syntax.UnaryArithm:
		r.arithmetic(e.X, s)
		if e.Op == syntax.Inc || e.Op == syntax.Dec {
			r.assignNumber(e.X, s)
		}
	case *syntax.BinaryArithm:
		if e.Op != syntax.Assgn {
			r.arithmetic(e.X, s)
		}
		r.arithmetic(e.Y, s)
		if op := e.Op.String(); strings.HasSuffix(op, "=") && !comparisons[op] {
			r.assignNumber(e.X, s)
		}
	default:
		r.hidden(r.textOf(expr), "efr does not know this arithmetic", s)
	}
}

var comparisons = setOf("== != <= >=")

func (r *reader) assignNumber(target syntax.ArithmExpr, s *state) {
	if word, ok := target.(*syntax.Word); ok {
		r.assign(s, r.word(word, s), []string{anyNumber}, false)
	}
}

// needNumber checks a word that the shell evaluates as arithmetic.
func (r *reader) needNumber(word string, s *state) {
	value := word
	if syntax.ValidName(word) {
		values, _ := r.variable(s, word)
		value = strings.Join(values, " ")
	}
	if (!numeric(value) && strings.Trim(value, "0123456789abcdefABCDEFx#") != "") || syntax.ValidName(value) {
		r.hidden(value, "zsh evaluates it as arithmetic, which can run a command", s)
	}
}

// test reads the condition within [[ ]].
func (r *reader) test(expr syntax.TestExpr, s *state, part string) {
	defer r.leave()
	if !r.enter() {
		return
	}
	operand := func(expr syntax.TestExpr) string {
		if word, ok := expr.(*syntax.Word); ok {
			return r.word(word, s)
		}
		r.test(expr, s, part)
		return ""
	}
	in := invocation{reader: r, at: *s, part: part}
	switch e := expr.(type) {
	case *syntax.Word:
		r.word(e, s)
	case *syntax.ParenTest:
		r.test(e.X, s, part)
	case *syntax.UnaryTest:
		in.testOperand(e.Op.String(), operand(e.X))
	case *syntax.BinaryTest:
		in.testOperand(e.Op.String(), operand(e.X))
		in.testOperand(e.Op.String(), operand(e.Y))
	}
}

var (
	fileTests   = setOf("-b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S -nt -ot -ef")
	numberTests = setOf("-eq -ne -lt -le -gt -ge -t")
)

func (in *invocation) testOperand(operator, word string) {
	switch {
	case fileTests[operator]:
		in.touch(looks, word)
	case numberTests[operator]:
		in.needNumber(word, &in.at)
	case (operator == "-v" || operator == "-R") && !syntax.ValidName(word):
		in.hidden(word, "a subscript in a variable's name can run a command", &in.at)
	}
}
