package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// fit matches a command. A strict match, for a rule that allows, takes nothing on trust; a loose one,
// for a rule that asks or denies, also sees past options that stand before or among the words.
func (c *CommandPattern) fit(places *Places, command *Command, strict bool) fit {
	switch {
	case command == nil, !c.holdsDir(places, command.Dir, strict):
		return misses
	case !c.namesProgram(places, command, strict):
		return c.fitBehindProgram(command, strict)
	}
	best := c.fitArgs(command.Args, strict)
	if strict {
		return fitIf(best == fits && !command.Altered)
	}
	afterVerb := command.Args[min(command.Verb, len(command.Args)):]
	return max(best, c.fitArgs(afterVerb, false), c.fitArgs(moveUp(afterVerb, c.Args), false))
}

// fitBehindProgram looks for the command among the arguments of a program that efr does not know.
func (c *CommandPattern) fitBehindProgram(command *Command, strict bool) fit {
	if strict || !command.Unlisted {
		return misses
	}
	for i, arg := range command.Args {
		if !matchWord(filepath.Base(c.Program), filepath.Base(arg)) {
			continue
		}
		if rest := command.Args[i+1:]; max(c.fitArgs(rest, false), c.fitArgs(moveUp(rest, c.Args), false)) != misses {
			return mayFit
		}
	}
	return misses
}

func (c *CommandPattern) namesProgram(places *Places, command *Command, strict bool) bool {
	if !strings.Contains(c.Program, "/") {
		return matchWord(c.Program, command.Program) && (!strict || command.File == "" || command.OnPath)
	}
	if command.File == "" {
		// An installed program is the same one by its name and by its path.
		return filepath.IsAbs(c.Program) && filepath.Base(c.Program) == command.Program
	}
	return places.real(c.Program) == command.File || filepath.Join(command.Dir, c.Program) == command.File
}

func (c *CommandPattern) holdsDir(places *Places, dir string, strict bool) bool {
	switch {
	case c.Under == "":
		return true
	case dir == "":
		return !strict
	case c.Under == "project":
		return Within(dir, places.Project)
	case c.Under == "scratch":
		return Within(dir, places.Scratch)
	}
	return Within(dir, places.real(c.Under))
}

func (c *CommandPattern) fitArgs(args []string, strict bool) fit {
	for i, want := range c.Args {
		switch {
		case i < len(args) && strings.Contains(args[i], UnknownWord):
			return mayFit
		case i == len(args) && i == len(c.Args)-1 && want == "*":
			return fits
		case i == len(args) || !matchWord(want, args[i]):
			return misses
		}
	}
	rest := args[len(c.Args):]
	if len(c.Forbid) == 0 && c.MinOperands == nil && c.MaxOperands == nil && c.MaxOptions == nil {
		return fits
	}
	if slices.ContainsFunc(rest, func(arg string) bool { return strings.Contains(arg, UnknownWord) }) {
		return mayFit
	}
	options, operands := countWords(rest)
	within := func(n int, limit *int) bool { return limit == nil || n <= *limit }
	forbidden := slices.ContainsFunc(args, func(arg string) bool { return c.forbids(arg, strict) })
	return fitIf(!forbidden && within(options, c.MaxOptions) && within(operands, c.MaxOperands) &&
		(c.MinOperands == nil || operands >= *c.MinOperands))
}

// forbids reports whether a word is a spelling of a forbidden option. A loose match takes only the
// plain spelling, so that a look-alike does not slip past a denial.
func (c *CommandPattern) forbids(arg string, anySpelling bool) bool {
	if anySpelling {
		return spellsOneOf(arg, c.Forbid)
	}
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains(c.Forbid, name)
}

// spellsOneOf reports whether a word may be one of some options: alone, with a value, clustered or abbreviated.
func spellsOneOf(arg string, options []string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.ContainsFunc(options, func(option string) bool {
		switch {
		case name == option:
			return true
		case len(name) < 2 || name[0] != '-' || name == "--":
			return false
		case len(option) == 2:
			return name[1] != '-' && strings.Contains(name[1:], option[1:])
		case option[1] != '-':
			return name == "-"+option // Go's flags take one dash or two
		}
		return strings.HasPrefix(option, name) || name == option[1:]
	})
}

func countWords(args []string) (options, operands int) {
	for i, arg := range args {
		switch {
		case arg == "--":
			return options, operands + len(args) - i - 1
		case len(arg) > 1 && arg[0] == '-':
			options++
		default:
			operands++
		}
	}
	return options, operands
}

// moveUp brings to the front the words that a pattern wants, where only their order hides them:
// an option anywhere, alone or in a cluster, and an operand behind options.
func moveUp(args, wanted []string) []string {
	rest := slices.Clone(args)
	var front []string
	for _, want := range wanted {
		i := slices.IndexFunc(rest, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if strings.HasPrefix(want, "-") {
			spellings := CommandPattern{Forbid: strings.Split(want, "|")}
			if slices.ContainsFunc(rest, func(arg string) bool { return matchWord(want, arg) || spellings.forbids(arg, true) }) {
				front = append(front, spellings.Forbid[0])
				continue
			}
			i = slices.IndexFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, UnknownWord) })
		}
		if i < 0 {
			break
		}
		front = append(front, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	return append(front, rest...)
}

// matchWord matches "a|b" and a trailing "*". A backslash makes the next character plain.
func matchWord(pattern, word string) bool {
	var choice []byte
	open := false
	for i := 0; i <= len(pattern); i++ {
		switch {
		case i == len(pattern) || pattern[i] == '|':
			if rest, starts := strings.CutPrefix(word, string(choice)); starts && (open || rest == "") {
				return true
			}
			choice, open = choice[:0], false
		case pattern[i] == '\\' && i+1 < len(pattern):
			i++
			choice = append(choice, pattern[i])
		case pattern[i] == '*' && (i+1 == len(pattern) || pattern[i+1] == '|'):
			open = true
		default:
			choice = append(choice, pattern[i])
		}
	}
	return false
}

var quoteWord = strings.NewReplacer(`\`, `\\`, `|`, `\|`, `*`, `\*`).Replace
