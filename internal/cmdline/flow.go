package cmdline

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/rules"
)

// list reads statements that run one after the other, with input on their stdin.
func (r *reader) list(stmts []*syntax.Stmt, from states, input string) outcome {
	out := outcome{ok: from}
	defer r.leave()
	if !r.enter() {
		return out
	}
	for _, stmt := range stmts {
		printed, reached := out.output != "", r.ends(out)
		from = reached.or(from)
		out = r.stmt(stmt, from, input)
		if printed {
			out.output = anyText
		}
	}
	return out
}

func (r *reader) stmt(stmt *syntax.Stmt, from states, input string) outcome {
	var out outcome
	for i, s := range from {
		r.steps++
		if r.steps > maxSteps {
			r.giveUp("the line runs more than 10,000 commands")
		}
		if r.gaveUp {
			return outcome{from, from, anyText}
		}
		stdin, redirected := r.redirect(stmt.Redirs, &s, input)
		one := r.command(stmt.Cmd, s, stdin)
		if redirected || (i > 0 && one.output != out.output) {
			one.output = anyText
		}
		if i == 0 {
			out = one
		} else {
			out = outcome{r.union(out.ok, one.ok), r.union(out.failed, one.failed), one.output}
		}
	}
	if stmt.Disown {
		r.add(rules.Effect{Kind: rules.Detach, Part: clip(r.textOf(stmt))})
	}
	switch {
	case stmt.Background || stmt.Disown || stmt.Coprocess:
		return outcome{from, from, anyText}
	case stmt.Negated:
		out.ok, out.failed = out.failed, out.ok
	}
	return out
}

// command reads the kinds of command that the reader understands. Any other is unknown.
func (r *reader) command(cmd syntax.Command, s state, input string) outcome {
	from := states{s}
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return r.call(c, s, input)
	case *syntax.BinaryCmd:
		return r.chain(c, from, input)
	case *syntax.Block:
		return r.list(c.Stmts, from, input)
	case *syntax.Subshell:
		return outcome{from, from, r.list(c.Stmts, from, input).output}
	case *syntax.IfClause:
		return r.ifClause(c, from, input)
	case *syntax.CaseClause:
		return r.caseClause(c, s, input)
	case *syntax.ForClause:
		return r.forClause(c, s, input)
	case *syntax.WhileClause:
		return r.repeat(s, func(from states) states {
			cond := r.list(c.Cond, from, input)
			return r.union(r.ends(cond), r.ends(r.list(c.Do, r.ends(cond).or(from), input)))
		})
	case *syntax.RepeatClause:
		r.needNumber(r.word(c.Count, &s), &s)
		return r.repeat(s, func(from states) states { return r.ends(r.list(c.Do, from, input)) })
	case *syntax.TryClause:
		tried := r.union(from, r.ends(r.list(c.Try.Stmts, from, input)))
		return r.either(r.ends(r.list(c.Always.Stmts, tried, input)))
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return r.list([]*syntax.Stmt{c.Stmt}, from, input)
		}
	case *syntax.FuncDecl:
		return r.define(c, s, input)
	case *syntax.DeclClause:
		r.declare(c, &s)
	case *syntax.TestClause:
		r.test(c.X, &s, clip(r.textOf(c)))
	case *syntax.ArithmCmd:
		r.arithmetic(c.X, &s)
	case *syntax.LetClause:
		for _, expr := range c.Exprs {
			r.arithmetic(expr, &s)
		}
	default:
		r.hidden(r.textOf(cmd), "efr does not know this syntax", &s)
	}
	return unchanged(s)
}

func (r *reader) either(ends states) outcome { return outcome{ends, ends, anyText} }

// chain reads commands joined by "&&", "||" and "|". The parser nests them to the left, as deep as
// the chain is long, so they are put in a row first.
func (r *reader) chain(last *syntax.BinaryCmd, from states, input string) outcome {
	links := []*syntax.BinaryCmd{last}
	for {
		x := links[len(links)-1].X
		inner, ok := x.Cmd.(*syntax.BinaryCmd)
		if !ok || x.Negated || len(x.Redirs) > 0 || isPipe(inner) != isPipe(last) {
			break
		}
		links = append(links, inner)
	}
	out := r.stmt(links[len(links)-1].X, from, input)
	for _, link := range slices.Backward(links) {
		switch link.Op {
		case syntax.AndStmt:
			next := r.stmt(link.Y, out.ok.or(from), input)
			if out.output != "" || len(out.failed) > 0 {
				next.output = anyText
			}
			out = outcome{next.ok, r.union(out.failed, next.failed), next.output}
		case syntax.OrStmt:
			next := r.stmt(link.Y, out.failed.or(from), input)
			if len(out.failed) == 0 {
				continue
			}
			out = outcome{r.union(out.ok, next.ok), next.failed, anyText}
		default:
			piped := r.piped
			r.piped = true
			out = r.stmt(link.Y, from, out.output)
			r.piped = piped
			if link != last || r.dialect == posixShell { // zsh runs a pipe's last command in the shell itself
				out.ok, out.failed = from, from
			}
		}
	}
	return out
}

func isPipe(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }

func (r *reader) ifClause(c *syntax.IfClause, from states, input string) outcome {
	var ends states
	for ; c != nil; c = c.Else {
		cond := r.list(c.Cond, from, input)
		ends = r.union(ends, r.ends(r.list(c.Then, cond.ok.or(from), input)))
		if len(c.Cond) == 0 {
			return r.either(ends)
		}
		from = cond.failed.or(from)
	}
	return r.either(r.union(ends, from))
}

func (r *reader) caseClause(c *syntax.CaseClause, s state, input string) outcome {
	r.word(c.Word, &s)
	from, ends := states{s}, states{s}
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			r.word(pattern, &s)
		}
		reached := r.ends(r.list(item.Stmts, from, input))
		ends = r.union(ends, reached)
		if item.Op != syntax.Break {
			from = r.union(from, reached)
		}
	}
	return r.either(ends)
}

// maxUnrolled is the longest list of numbers that a loop is read for one by one.
const maxUnrolled = 16

func (r *reader) forClause(c *syntax.ForClause, s state, input string) outcome {
	body := func(from states) states { return r.ends(r.list(c.Do, from, input)) }
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		counted := c.Loop.(*syntax.CStyleLoop)
		r.arithmetic(counted.Init, &s)
		return r.repeat(s, func(from states) states {
			next := from[0]
			r.arithmetic(counted.Cond, &next)
			r.arithmetic(counted.Post, &next)
			return body(r.union(from, states{next}))
		})
	}
	items := r.words(loop.Items, &s)
	if loop.Name == nil || c.Select || len(items) == 0 {
		for _, name := range append(slices.Clip(loop.Names), loop.Name) {
			if name != nil {
				r.assign(&s, name.Value, []string{anyText}, false)
			}
		}
		return r.repeat(s, body)
	}
	if len(items) > maxUnrolled && !slices.ContainsFunc(items, func(item string) bool { return !numeric(item) }) {
		items = []string{anyNumber}
	}
	from, left := states{s}, len(r.jumps)
	for _, item := range items {
		from = slices.Clone(from)
		for i := range from {
			r.assign(&from[i], loop.Name.Value, []string{item}, false)
		}
		if known(item) {
			from = r.union(body(from).or(from), r.jumps[left:])
		} else {
			start, _ := r.blur(from[0], from[1:])
			from = r.repeat(start, body).ok
		}
	}
	return r.either(from)
}

// repeat reads a loop's body until another round could show nothing new.
func (r *reader) repeat(s state, body func(states) states) outcome {
	left := len(r.jumps)
	for changed := true; changed && !r.gaveUp; {
		s, changed = r.blur(s, r.union(body(states{s}), r.jumps[left:]))
	}
	return unchanged(s)
}

// A function is one that the line defines.
type function struct {
	source
	body            *syntax.Stmt
	defined         state
	called, running bool
}

func (r *reader) define(c *syntax.FuncDecl, s state, input string) outcome {
	f := &function{source: r.source, body: c.Body, defined: s}
	if c.Name == nil && len(c.Names) == 0 {
		return r.callFunction(f, r.words(c.Args, &s), s, input)
	}
	if r.functions == nil {
		r.functions = map[string][]*function{}
	}
	for _, name := range append(slices.Clip(c.Names), c.Name) {
		if name != nil && !slices.ContainsFunc(r.functions[name.Value], func(old *function) bool { return old.body == f.body }) {
			r.functions[name.Value] = append(r.functions[name.Value], f)
			r.add(rules.Effect{Kind: rules.Unread, Part: clip(name.Value) + "()", Detail: "a function stays, and changes what later lines mean"})
		}
	}
	return unchanged(s)
}

func (r *reader) callFunction(f *function, args []string, s state, input string) outcome {
	if f.running {
		r.giveUp("a function of the line calls itself")
		return unchanged(s)
	}
	outer, jumps, locals, inner := r.source, len(r.jumps), len(r.locals), s
	r.source, f.called, f.running = f.source, true, true
	inner.bind("@", args, false)
	ends := slices.Clone(r.union(r.ends(r.list([]*syntax.Stmt{f.body}, states{inner}, input)), r.jumps[jumps:]))
	for i := range ends {
		for _, name := range slices.Concat(r.locals[locals:], []string{"@"}) {
			ends[i].bind(name, []string{r.value(&s, name)}, false)
		}
	}
	r.source, r.locals, r.jumps, f.running = outer, r.locals[:locals], r.jumps[:jumps], false
	return r.either(ends)
}

// readUncalled reads the functions that the line leaves for a later one, or for zsh itself, to call.
func (r *reader) readUncalled() {
	for again := len(r.functions) > 0; again && !r.gaveUp; {
		again = false
		for _, name := range slices.Sorted(maps.Keys(r.functions)) {
			for _, f := range r.functions[name] {
				if !f.called {
					again = true
					r.callFunction(f, []string{anyText}, f.defined, anyText)
				}
			}
		}
	}
}
