package cmdline

import (
	"regexp"
	"slices"
	"strings"
)

func sed(in *invocation) {
	scripts, files := in.values("-e"), in.operands
	if !in.has("-e", "-f") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	how := reads
	if in.has("-i") {
		how = rewrites
	}
	for _, file := range files {
		in.touch(how, file)
	}
	script := strings.ReplaceAll(strings.Join(scripts, "\n"), anyNumber, "1")
	if !in.has("--sandbox") && (!known(script) || !(&sedScript{in, script}).read()) {
		in.runsUnread("its script may run a command or write a file")
	}
}

// A sedScript is what is left to read of one.
type sedScript struct {
	in   *invocation
	rest string
}

// read records the files that the script names. It reports false for what may run a command.
func (s *sedScript) read() bool {
	for {
		if s.rest = strings.TrimLeft(s.rest, " \t\n;{}!,+~$0123456789IM"); s.rest == "" {
			return true
		}
		command := s.take()
		switch {
		case command == '/' || (command == '\\' && s.rest != ""):
			if command == '\\' {
				command = s.take()
			}
			if !s.skipTo(command, true) {
				return false
			}
		case command == 's' || command == 'y':
			if end := s.take(); !s.skipTo(end, command == 's') || !s.skipTo(end, false) {
				return false
			}
			s.rest = strings.TrimLeft(s.rest, "gpiImM0123456789") // the flags e and w read like the commands
		case command == 'w' || command == 'W':
			s.in.touch(writes, s.upTo("\n"))
		case command == 'r' || command == 'R':
			s.in.touch(reads, s.upTo("\n"))
		case command == 'e':
			s.in.runScript(s.upTo("\n"), posixShell)
			return false
		case strings.IndexByte("aic", command) >= 0:
			s.skipTo('\n', false)
		case command == '#':
			s.upTo("\n")
		case strings.IndexByte(":btTv", command) >= 0:
			s.rest = strings.TrimLeft(s.rest, " \t")
			s.upTo("\n; \t}")
		case strings.IndexByte("=dDgGhHlnNpPqQxzF", command) < 0:
			return false
		}
	}
}

func (s *sedScript) take() byte {
	if s.rest == "" {
		return '\n'
	}
	first := s.rest[0]
	s.rest = s.rest[1:]
	return first
}

func (s *sedScript) upTo(ends string) string {
	end := strings.IndexAny(s.rest, ends)
	if end < 0 {
		end = len(s.rest)
	}
	text := s.rest[:end]
	s.rest = s.rest[end:]
	return strings.TrimLeft(text, " \t")
}

var bracketExpression = regexp.MustCompile(`^\^?\]?(\[:[a-z]+:\]|[^\]\n])*\]`)

// skipTo passes a delimiter, which does not count after a backslash or, in a pattern, within brackets.
func (s *sedScript) skipTo(end byte, isPattern bool) bool {
	for s.rest != "" {
		switch c := s.take(); {
		case c == end:
			return true
		case c == '\\':
			s.take()
		case c == '[' && isPattern:
			set := bracketExpression.FindString(s.rest)
			if set == "" {
				return false
			}
			s.rest = s.rest[len(set):]
		}
	}
	return false
}

var awkOptions = beforeCommand(`-F,--field-separator= -v,--assign= -e,--source= -f,--file,-E,--exec=code -i,--include=code -l,--load=code
	-W=code -o,--pretty-print,-p,--profile,-d,--dump-variables,-D,--debug=?code`)

func awk(in *invocation) {
	files := in.leadingOptions(awkOptions)
	in.command.Wrapper = false
	programs := in.values("-e")
	if !in.has("-e", "-f") && len(files) > 0 {
		programs, files = files[:1], files[1:]
	}
	how := reads
	if slices.Contains(in.values("-i"), "inplace") {
		how = rewrites
	}
	for _, file := range files {
		if name, _, assigns := strings.Cut(file, "="); !assigns || strings.ContainsAny(name, "/.") || !known(name) {
			in.touch(how, file)
		}
	}
	text := strings.ReplaceAll(strings.Join(programs, "\n"), anyNumber, "1")
	code, literals, ok := awkCode(text)
	if ok && known(text) && awkOnlyPrints(code) {
		return
	}
	in.runsUnread("its program may run a command or open a file")
	for _, literal := range literals {
		in.mention(literal)
	}
	for _, call := range awkSystem.FindAllStringSubmatch(text, maxItems) {
		in.runScript(unescape(call[1]), posixShell)
	}
}

var (
	awkSystem  = regexp.MustCompile(`system\s*\(\s*"((?:[^"\\]|\\.)*)"\s*\)`)
	awkOpens   = regexp.MustCompile(`system|ARGV|ARGC|SYMTAB|@|getline[^;}\n]*<`)
	awkKeyword = regexp.MustCompile(`\b(print|printf|return|case|else|do|in|exit)$`)
)

// awkCode returns a program with its strings, patterns and comments blanked out, and the strings.
func awkCode(text string) (code string, literals []string, ok bool) {
	var out []byte
	for s := (sedScript{rest: text}); s.rest != ""; {
		start := s.rest
		switch c := s.take(); {
		case c == '#':
			s.upTo("\n")
		case c == '\\':
			s.take()
		case c == '"' || (c == '/' && awkExpectsValue(out)):
			if !s.skipTo(c, c == '/') {
				return "", literals, false
			}
			// Awks differ on a slash within brackets, and on one after "if (...)": what could hide there counts.
			literal := start[1 : len(start)-len(s.rest)-1]
			if c == '"' {
				literals = append(literals, literal)
			} else if strings.Contains(literal, "/") && awkOpens.MatchString(literal) {
				return "", literals, false
			}
			out = append(out, `""`...)
		case c == '/' && strings.HasSuffix(strings.TrimRight(string(out[max(len(out)-16, 0):]), " \t"), ")") && awkAmbiguous(s.rest):
			return "", literals, false
		default:
			out = append(out, c)
		}
	}
	return string(out), literals, true
}

// awkAmbiguous reports whether a division could as well start a pattern that changes what is quoted.
func awkAmbiguous(rest string) bool {
	pattern, _, closed := strings.Cut(rest, "/")
	return closed && (strings.Count(pattern, `"`)%2 == 1 || strings.Contains(pattern, "#"))
}

func awkExpectsValue(code []byte) bool {
	before := strings.TrimRight(string(code[max(len(code)-64, 0):]), " \t")
	if strings.HasSuffix(before, "++") || strings.HasSuffix(before, "--") {
		return false
	}
	return before == "" || strings.ContainsAny(before[len(before)-1:], "\n{};(,!~=&|<>+-*%^?:[") || awkKeyword.MatchString(before)
}

// awkOnlyPrints looks for a pipe, a redirection and the words that open files or run commands.
func awkOnlyPrints(code string) bool {
	if awkOpens.MatchString(code) || strings.Contains(strings.ReplaceAll(code, "||", ""), "|") {
		return false
	}
	printing, depth, last := false, 0, byte(0)
	for i := range len(code) {
		switch c := code[i]; {
		case strings.HasPrefix(code[i:], "print"):
			printing, depth = true, 0
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == '>' && printing && depth <= 0:
			return false
		case c == ';' || c == '}' || (c == '\n' && strings.IndexByte(",&|?:", last) < 0):
			printing = false
		}
		if c := code[i]; c != ' ' && c != '\t' && c != '\n' {
			last = c
		}
	}
	return true
}
