package cmdline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// An expansion turns the parts of one word into fields. Until the end, a field is a glob pattern in
// which quoted text is escaped.
type expansion struct {
	*reader
	state *state
	// splits says that the word is an argument, so that it may become several.
	splits bool
	// assigns says that it is the value of a variable, where "~" also counts after a ":".
	assigns bool
	// braced says that braces made the word. The hidden shell expands them after "~" and variables.
	braced, noTilde bool

	fields  []string
	current strings.Builder
	started bool
	// spills says that unknown text stands unquoted, and may so bring more words with it.
	spills bool
	// lost says that the shells differ on which words come of it.
	lost bool
}

// wordCost is what a word counts against the line's limit besides its bytes.
const wordCost = 64

const globCharacters = `*?[\`

var escapeGlob = strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`).Replace

// words expands the arguments of a command.
func (r *reader) words(list []*syntax.Word, s *state) []string {
	words := make([]string, 0, len(list))
	for _, word := range list {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, globCharacters+"~{(<$") {
			words = append(words, lit.Value)
			continue
		}
		words = append(words, r.fields(word, s)...)
		if r.gaveUp {
			return nil
		}
	}
	return words
}

// fields expands one argument into the words that it becomes.
func (r *reader) fields(word *syntax.Word, s *state) []string {
	var words []string
	variants, lost := r.braces(word)
	for _, variant := range variants {
		x := expansion{reader: r, state: s, splits: true, braced: variant != word}
		x.noTilde = x.braced && r.dialect == hiddenShell && !strings.HasPrefix(r.textOf(word), "~")
		x.unquoted(variant.Parts)
		x.endField()
		if lost || x.lost || (x.spills && x.braced) {
			return []string{anyText, anyText}
		}
		for _, field := range x.fields {
			words = r.glob(words, field, s)
		}
		if x.spills {
			words = append(words, anyText)
		}
	}
	return words
}

// word expands a word that stays one and is not globbed, such as the subject of a case.
func (r *reader) word(word *syntax.Word, s *state) string { return unescape(r.pattern(word, s)) }

// pattern expands a word that stays one, and keeps its quoted text escaped.
func (r *reader) pattern(word *syntax.Word, s *state) string {
	if word == nil {
		return ""
	}
	x := expansion{reader: r, state: s, assigns: true}
	x.unquoted(word.Parts)
	return x.current.String()
}

var lateBraces = regexp.MustCompile(`\{[^{},/]*([$\x60"'][^{},/]*\.\.|\.\.[^{},/]*[$\x60"'])|\$\$\{`)

// braces expands "{a,b}" and "{1..3}". It reports whether the words that come of it cannot be known.
func (r *reader) braces(word *syntax.Word) (variants []*syntax.Word, lost bool) {
	opens := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok && lit.Value != "{}" {
			opens += strings.Count(lit.Value, "{")
		}
	}
	tooMany := func(marker string) ([]*syntax.Word, bool) {
		// The substitutions in the word still run.
		parts := slices.DeleteFunc(slices.Clone(word.Parts), func(part syntax.WordPart) bool { _, ok := part.(*syntax.Lit); return ok })
		unknown := []syntax.WordPart{&syntax.SglQuoted{Value: marker}}
		return []*syntax.Word{{Parts: slices.Concat(unknown, parts, unknown)}}, marker == anyText
	}
	// zsh also makes a range of a variable's value, as in {1..$n}.
	if opens > maxDepth || (opens > 0 && lateBraces.MatchString(r.textOf(word))) {
		return tooMany(anyText)
	}
	split := &syntax.Word{Parts: slices.Clone(word.Parts)}
	if opens == 0 || !syntax.SplitBraces(split) {
		return []*syntax.Word{word}, false
	}
	size := len(r.textOf(word))
	for variant, err := range expand.BracesSeq(nil, split) {
		if err != nil || len(variants) == maxBraces || !r.spend(size) {
			if text := word.Lit(); text != "" && strings.Trim(text, "{}.0123456789") == "" {
				return tooMany(anyNumber)
			}
			return tooMany(anyText)
		}
		variants = append(variants, &syntax.Word{Parts: joinLiterals(variant.Parts)})
	}
	return variants, false
}

func joinLiterals(parts []syntax.WordPart) []syntax.WordPart {
	var joined []syntax.WordPart
	var last *syntax.Lit
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		switch {
		case !ok:
			joined, last = append(joined, part), nil
		case last == nil || last.Value == "$" || lit.Value == "$":
			last = &syntax.Lit{Value: lit.Value}
			joined = append(joined, last)
		default:
			last.Value += lit.Value
		}
	}
	return joined
}

func (x *expansion) raw(pattern string) {
	if x.spend(len(pattern)) {
		x.current.WriteString(pattern)
	}
	x.started = true
}

func (x *expansion) text(text string) { x.raw(escapeGlob(text)) }

func (x *expansion) endField() {
	if x.started && x.spend(wordCost) {
		x.fields = append(x.fields, x.current.String())
	}
	x.current.Reset()
	x.started = false
}

// unquoted and quoted know the kinds of word part that the reader understands. Any other is unknown.
func (x *expansion) unquoted(parts []syntax.WordPart) {
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			x.literal(p.Value, i == 0, parts[i+1:])
		case *syntax.SglQuoted:
			x.text(singleQuoted(p))
		case *syntax.DblQuoted:
			x.started = x.started || len(p.Parts) == 0
			x.quoted(p.Parts, "$`\"\\")
		case *syntax.ProcSubst:
			x.list(p.Stmts, states{*x.state}, anyText)
			x.text("/dev/fd/63")
			if i < len(parts)-1 {
				x.text(anyText)
			}
		default:
			for i, value := range x.substitute(part, parts[i+1:], false) {
				x.separate(i)
				x.split(value)
			}
		}
	}
}

func (x *expansion) quoted(parts []syntax.WordPart, escapable string) {
	for i, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			for i, value := range x.substitute(part, parts[i+1:], true) {
				x.separate(i)
				x.text(value)
			}
			continue
		}
		if !x.strayDollar(lit.Value, parts[i+1:]) {
			x.text(unescapeOnly(lit.Value, escapable))
		}
	}
}

// separate parts the elements of an array.
func (x *expansion) separate(index int) {
	switch {
	case index > 0 && x.braced:
		x.lost = true
	case index > 0 && x.splits:
		x.endField()
	case index > 0:
		x.text(" ")
	}
}

func (x *expansion) substitute(part syntax.WordPart, next []syntax.WordPart, quoted bool) []string {
	defer x.leave()
	if !x.enter() {
		return []string{anyText}
	}
	switch p := part.(type) {
	case *syntax.ParamExp:
		return x.parameter(p, next, quoted)
	case *syntax.ArithmExp:
		x.arithmetic(p.X, x.state)
		return []string{anyNumber}
	case *syntax.CmdSubst:
		output := x.list(p.Stmts, states{*x.state}, anyText).output
		if w, rest, ok := x.walkOf(output); ok {
			w.loose = true
			output = x.mark(w) + rest
		}
		return []string{strings.TrimRight(output, "\n")}
	}
	x.hidden(x.textOf(part), "efr does not know this syntax", x.state)
	return []string{anyText}
}

// split adds the unquoted result of a substitution.
func (x *expansion) split(value string) {
	add, escapes := x.raw, strings.Contains(value, `\`)
	if x.dialect == plainZsh || escapes {
		add = x.text
	}
	separators := " \t\n"
	if b := x.state.find("IFS"); b != nil && b.values != nil {
		separators = strings.Join(b.values, "")
	}
	switch {
	case !x.splits:
		x.text(value)
	case strings.Contains(value, anyText) || (escapes && strings.ContainsAny(value, "*?[")) || !known(separators) || (x.dialect == plainZsh && strings.ContainsAny(value, separators)):
		x.spills = true
		x.text(anyText)
	case x.braced && strings.ContainsAny(value, separators):
		x.lost = true
	case !known(value):
		x.text(value)
	default:
		for end := strings.IndexAny(value, separators); end >= 0; end = strings.IndexAny(value, separators) {
			if end > 0 {
				add(value[:end])
			}
			x.endField()
			value = value[end+1:]
		}
		if value != "" {
			add(value)
		}
	}
}

// literal adds unquoted source text.
func (x *expansion) literal(text string, first bool, next []syntax.WordPart) {
	if x.strayDollar(text, next) {
		return
	}
	if first && !x.noTilde && strings.HasPrefix(text, "~") {
		end := strings.IndexAny(text, "/:")
		if end < 0 {
			end = len(text)
		}
		if end == len(text) && len(next) > 0 {
			// The shells differ on a name that goes on past a quote; only ~"/path" is plain to zsh.
			if text != "~" || x.dialect == posixShell || !strings.HasPrefix(strings.TrimLeft(x.textOf(next[0]), `"'`), "/") {
				x.text(anyText)
				return
			}
		}
		x.text(x.home(text[1:end]))
		text = text[end:]
	}
	if x.assigns {
		text = strings.ReplaceAll(text, ":~/", ":"+escapeGlob(x.home(""))+"/")
	}
	// The parser shows a group, a numeric range and a qualifier as plain text, with all that they hold.
	if at := indexUnescaped(text, "(<"); at >= 0 {
		if x.splits || strings.ContainsAny(text[at:], "$`") {
			x.hidden(text, "efr does not read zsh's glob groups and qualifiers", x.state)
		}
		text = text[:at] + "*" + text[max(strings.LastIndexAny(text, ")>"), at)+1:]
	}
	x.raw(text)
}

// strayDollar catches an expansion that the parser took for text, such as $[1+2].
func (x *expansion) strayDollar(text string, next []syntax.WordPart) bool {
	if text != "$" || len(next) == 0 {
		return false
	}
	lit, ok := next[0].(*syntax.Lit)
	if !ok || lit.Value == "" || (lit.Value[0] < 0x80 && !strings.ContainsAny(lit.Value[:1], "[=~^+#")) {
		return false
	}
	x.hidden("$"+lit.Value, "efr does not know this expansion", x.state)
	x.text(anyText)
	return true
}

func (x *expansion) home(name string) string {
	if variable, ok := map[string]string{"": "HOME", "+": "PWD", "-": "OLDPWD"}[name]; ok {
		return x.value(x.state, variable)
	}
	if value := x.value(x.state, name); strings.HasPrefix(value, "/") && x.dialect != posixShell {
		return value // zsh takes a variable that holds a path for a named directory
	}
	return cmp.Or(x.Machine.HomeOf(name), anyText)
}

func singleQuoted(q *syntax.SglQuoted) string {
	if !q.Dollar {
		return q.Value
	}
	// zsh has escapes of its own, such as \C-a, and drops the backslash of one that it does not know.
	for rest := q.Value; strings.Contains(rest, `\`); {
		if _, rest, _ = strings.Cut(rest, `\`); rest == "" || !strings.ContainsAny(rest[:1], `abefnrtvxuU01234567\'"`) {
			return anyText
		}
		rest = rest[1:]
	}
	text, _, err := expand.Format(nil, q.Value, nil)
	if err != nil || !known(text) {
		return anyName
	}
	return text
}

func indexUnescaped(text, chars string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.IndexByte(chars, text[i]) >= 0 {
			return i
		}
	}
	return -1
}

func unescape(pattern string) string { return unescapeOnly(pattern, "") }

// unescapeOnly drops each backslash before one of some characters, or before any if none are given.
func unescapeOnly(text, chars string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (chars == "" || strings.IndexByte(chars, text[i+1]) >= 0) {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}
