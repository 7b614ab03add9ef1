package cmdline

import (
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// modifiers are the letters that zsh takes for a history modifier after "$name:".
const modifiers = "aAcefFghlpPqQrstuwWx&"

// parameter expands the forms of $name that the reader understands. Any other is unknown.
func (x *expansion) parameter(p *syntax.ParamExp, next []syntax.WordPart, quoted bool) []string {
	unknown := []string{anyText}
	if p.Param == nil || p.Flags != nil || p.Excl || p.Width || p.Names != 0 || len(p.Subscripts) > 0 ||
		p.Split != syntax.OptUnset || p.GlobSubst != syntax.OptUnset || p.RcExpand != syntax.OptUnset {
		x.hidden(x.textOf(p), "efr does not know this expansion", x.state)
		return unknown
	}
	values, found := x.lookup(p.Param.Value)
	if p.Index != nil {
		if word, ok := p.Index.(*syntax.Word); !ok || (word.Lit() != "@" && word.Lit() != "*") {
			x.arithmetic(p.Index, x.state)
			values, found = unknown, true
		}
	}
	if p.Index == nil && len(values) > 1 && x.dialect != plainZsh && syntax.ValidName(p.Param.Value) {
		values = values[:1]
	}
	if found && quoted && p.Param.Value != "@" && !strings.Contains(x.textOf(p), "[@]") {
		values = []string{strings.Join(values, " ")}
	}
	switch {
	case p.Exp != nil:
		values = x.operate(p, values, found, quoted)
	case p.Slice != nil:
		x.arithmetic(p.Slice.Offset, x.state)
		x.arithmetic(p.Slice.Length, x.state)
		values = unknown
	case p.Repl != nil:
		x.operand(p.Repl.Orig, quoted)
		x.operand(p.Repl.With, quoted)
		values = unknown
	case len(p.Modifiers) > 0:
		if text := x.textOf(p); strings.ContainsAny(text[min(1, len(text)):], "$`") {
			x.hidden(text[1:], "efr does not know this expansion", x.state)
		}
		values = unknown
	case !found || (p.Short && continues(p, next, x.dialect)):
		values = unknown
	}
	if p.Length || p.IsSet {
		if p.Short && !syntax.ValidName(p.Param.Value) {
			x.unknown(x.textOf(p), "efr does not know this expansion")
		}
		return []string{anyNumber}
	}
	return values
}

// continues reports whether zsh reads the text after a $name as a part of it.
func continues(p *syntax.ParamExp, next []syntax.WordPart, d dialect) bool {
	if len(next) == 0 {
		return false
	}
	lit, ok := next[0].(*syntax.Lit)
	if !ok || lit.Value == "" {
		return false
	}
	first := lit.Value[0]
	return first >= 0x80 || (numeric(p.Param.Value) && first >= '0' && first <= '9') ||
		(d == plainZsh && first == ':' && len(lit.Value) > 1 && strings.Contains(modifiers, lit.Value[1:2]))
}

// lookup finds a variable or a positional parameter.
func (x *expansion) lookup(name string) ([]string, bool) {
	if name == "*" {
		name = "@"
	}
	position, err := strconv.Atoi(name)
	if err != nil || position == 0 {
		return x.variable(x.state, name)
	}
	args, found := x.variable(x.state, "@")
	if !found || position > len(args) || strings.Contains(strings.Join(args[:position-1], ""), anyText) {
		return []string{anyText}, true
	}
	return args[position-1 : position], true
}

func (x *expansion) operate(p *syntax.ParamExp, values []string, found, quoted bool) []string {
	value, operand := strings.Join(values, " "), x.operand(p.Exp.Word, quoted)
	absent := !found || values == nil || (value == "" && strings.HasPrefix(p.Exp.Op.String(), ":"))
	switch op := p.Exp.Op; op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if absent && !quoted && (strings.ContainsAny(operand, "*?[") || (strings.ContainsAny(operand, " \t\n") && p.Exp.Word.Lit() != unescape(operand))) {
			values = []string{anyText}
		} else if absent {
			values = []string{unescape(operand)}
		}
		if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
			x.assign(x.state, p.Param.Value, values, false)
		}
		return values
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		if found {
			return values
		}
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix, syntax.RemSmallPrefix, syntax.RemLargePrefix:
		if found && len(values) == 1 && known(value+operand) && len(value)+len(operand) < maxPath && !strings.ContainsAny(x.textOf(p), "(<") {
			return []string{trim(value, operand, op)}
		}
	case syntax.OtherParamOps:
		x.unknown(x.textOf(p), "efr does not know this expansion")
	default:
	}
	return []string{anyText}
}

// operand expands the word within ${name...}. Between double quotes, single ones are only text there.
func (x *expansion) operand(word *syntax.Word, quoted bool) string {
	if word == nil {
		return ""
	}
	text := x.textOf(word)
	if quoted && (strings.Contains(text, "'") || strings.HasPrefix(text, "~")) {
		if strings.ContainsAny(text, "$`") {
			x.hidden(text, "efr does not know this expansion", x.state)
		}
		return anyText
	}
	return x.pattern(word, x.state)
}

// trim takes a prefix or a suffix off a value.
func trim(value, glob string, op syntax.ParExpOperator) string {
	expr, err := pattern.Regexp(glob, pattern.EntireString)
	if err != nil {
		return anyText
	}
	matcher, err := regexp.Compile(expr)
	if err != nil {
		return anyText
	}
	for n := range len(value) + 1 {
		if op == syntax.RemLargePrefix || op == syntax.RemSmallSuffix {
			n = len(value) - n
		}
		cut, kept := value[:n], value[n:]
		if op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix {
			cut, kept = kept, cut
		}
		if matcher.MatchString(cut) {
			return kept
		}
	}
	return value
}
