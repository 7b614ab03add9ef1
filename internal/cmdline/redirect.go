package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirect reads a command's redirections. It returns what the command then finds on stdin, and
// whether its stdout goes elsewhere.
func (r *reader) redirect(redirects []*syntax.Redirect, s *state, input string) (stdin string, redirected bool) {
	stdin, fed := input, r.piped
	feed := func(redirect *syntax.Redirect, text string) {
		if redirect.N != nil && redirect.N.Value != "0" {
			return
		}
		if fed && r.dialect == plainZsh { // it reads all of several inputs, one after the other
			text = stdin + "\n" + text
		}
		stdin, fed = text, true
	}
	for _, redirect := range redirects {
		if redirect.N != nil && strings.HasPrefix(redirect.N.Value, "{") {
			r.assign(s, strings.Trim(redirect.N.Value, "{}"), []string{anyNumber}, false)
		}
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			feed(redirect, r.hereDocument(redirect, s))
		case syntax.WordHdoc:
			feed(redirect, r.word(redirect.Word, s)+"\n")
		case syntax.RdrIn, syntax.DplIn:
			r.redirectFile(redirect, reads, s)
			feed(redirect, anyText)
		case syntax.AppOut, syntax.AppClob, syntax.AppAll, syntax.AppAllClob, syntax.RdrInOut:
			r.redirectFile(redirect, appends, s)
			redirected = redirected || redirect.N == nil || redirect.N.Value != "2"
		default:
			r.redirectFile(redirect, writes, s)
			redirected = redirected || redirect.N == nil || redirect.N.Value != "2"
		}
	}
	return stdin, redirected
}

func (r *reader) redirectFile(redirect *syntax.Redirect, how access, s *state) {
	in := invocation{reader: r, at: *s, part: clip(r.between(redirect.Pos(), redirect.Word.End()))}
	duplicates := redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut
	for _, word := range r.words([]*syntax.Word{redirect.Word}, s) {
		switch {
		case duplicates && numeric(word) && !strings.Contains(word, "."):
		case word == "-":
			in.touch(how, "./-")
		default:
			in.touch(how, word)
		}
	}
}

func (r *reader) hereDocument(redirect *syntax.Redirect, s *state) string {
	if redirect.Hdoc == nil {
		return ""
	}
	text := redirect.Hdoc.Lit()
	if !strings.ContainsAny(r.textOf(redirect.Word), `'"\`) {
		x := expansion{reader: r, state: s}
		x.quoted(redirect.Hdoc.Parts, "$`\\")
		text = unescape(x.current.String())
	}
	if redirect.Op == syntax.DashHdoc {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimLeft(line, "\t")
		}
		text = strings.Join(lines, "\n")
	}
	return text
}
