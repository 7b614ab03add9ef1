package cmdline

import (
	"path"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

// A given is an option as a command has it.
type given struct {
	name, value string
}

// parse sorts arguments into options and operands, as getopt_long does, and records what the options do.
func (in *invocation) parse(s *programs.Spec, args []string) {
	// A command or a subcommand ends the options of the program before it.
	stop := slices.Index(s.Roles, "command")
	if s.Verb != nil {
		stop = 0
	}
	in.args, in.options, in.operands, in.doubtful = args, nil, make([]string, 0, len(args)), nil
	afterUnlisted := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			in.operands = append(in.operands, args[i+1:]...)
			return
		case len(arg) > 1 && arg[0] == '-':
			var took bool
			if took, afterUnlisted = in.parseOption(s, arg, args[i+1:]); took {
				i++
			}
			continue
		case len(in.operands) == stop:
			in.operands = append(in.operands, args[i:]...)
			return
		}
		if afterUnlisted {
			in.doubtful = append(in.doubtful, len(in.operands))
		}
		in.blind = in.blind || mayBeOption(arg)
		in.operands, afterUnlisted = append(in.operands, arg), false
	}
}

// parseOption reads one word of options. It reports whether it took the next word as a value, and
// whether it met an option that the table does not list, which may have a value too.
func (in *invocation) parseOption(s *programs.Spec, arg string, rest []string) (took, unlisted bool) {
	name, value, attached := strings.Cut(arg, "=")
	if o := s.Option[name]; o != nil && (len(name) > 2 || !attached) {
		return in.give(o, value, attached, rest), false
	}
	if arg[1] == '-' {
		in.blind = in.blind || !known(name)
		// An abbreviation may be an option of its own that the table leaves out, so it takes no word away.
		first, _ := slices.BinarySearch(s.Long, name)
		for _, long := range s.Long[first:] {
			if strings.HasPrefix(long, name) {
				in.give(s.Option[long], value, attached, rest)
			}
		}
		if attached && s.Is == programs.Opaque {
			in.mention(value)
		}
		return false, !attached
	}
	for i := 1; i < len(arg); i++ {
		o := s.Option["-"+arg[i:i+1]]
		switch {
		case o == nil:
			in.blind = in.blind || strings.HasPrefix(arg[i:], anyText) || strings.HasPrefix(arg[i:], anyName)
			unlisted = true
			if s.Is == programs.Opaque && strings.ContainsAny(arg[i:i+1], "=/~.") {
				in.mention(arg)
				return false, false
			}
		case o.Takes:
			return in.give(o, arg[i+1:], i+1 < len(arg), rest), false
		default:
			in.give(o, "", false, nil)
			unlisted = false
		}
	}
	return false, unlisted
}

func (in *invocation) give(o *programs.Option, value string, attached bool, rest []string) (took bool) {
	if took = o.Takes && !attached && !o.Attached && len(rest) > 0; took {
		value = rest[0]
	} else if o.Role != "" {
		value = in.expandHome(value)
	}
	in.options = append(in.options, given{o.Name, value})
	if o.MoreThanReadOnly {
		in.command.ReadOnly = false
	}
	if o.Role != "" && (value != "" || o.Role == "code") {
		in.use(o.Role, value)
	}
	return took
}

// has reports whether any of some options is given, each named by its first spelling in the table.
func (in *invocation) has(names ...string) bool {
	return slices.ContainsFunc(in.options, func(g given) bool { return slices.Contains(names, g.name) })
}

// values returns the values of an option.
func (in *invocation) values(name string) []string {
	var values []string
	for _, g := range in.options {
		if g.name == name {
			values = append(values, g.value)
		}
	}
	return values
}

// last returns the value that counts for an option, or "".
func (in *invocation) last(name string) string {
	if values := in.values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// operand returns an operand, or "" if there are fewer.
func (in *invocation) operand(i int) string {
	if i < len(in.operands) {
		return in.operands[i]
	}
	return ""
}

func (in *invocation) operandsFrom(i int) []string { return in.operands[min(i, len(in.operands)):] }

// is reports whether the command has one of some forms; see [sign].
func (in *invocation) is(forms string) bool {
	for form := range strings.SplitSeq(forms, ";") {
		var verbs []string
		hasOptions := true
		for word := range strings.FieldsSeq(form) {
			if word[0] == '-' {
				hasOptions = hasOptions && in.spells(word)
			} else {
				verbs = append(verbs, word)
			}
		}
		if hasOptions && in.hasVerbs(verbs, 0) {
			return true
		}
	}
	return false
}

// spells reports whether an argument is one of some options, alone, with a value or in a cluster.
func (in *invocation) spells(options string) bool {
	return slices.ContainsFunc(in.args, func(arg string) bool {
		name, value, _ := strings.Cut(arg, "=")
		if name == "--dry-run" && (value == "false" || value == "none") {
			return false
		}
		inCluster := len(name) > 2 && len(name) < 6 && name[0] == '-' && name[1] != '-'
		for option := range strings.SplitSeq(options, "|") {
			clustered := inCluster && len(option) == 2 && strings.Contains(name[1:], option[1:])
			if name == option || clustered {
				return true
			}
		}
		return false
	})
}

func (in *invocation) hasVerbs(verbs []string, at int) bool {
	for ; len(verbs) > 0 && at < len(in.operands); at++ {
		switch {
		case verbs[0] == "…":
			if in.hasVerbs(verbs[1:], at) {
				return true
			}
		case matchesAny(verbs[0], in.operands[at]) && in.hasVerbs(verbs[1:], at+1):
			return true
		case !slices.Contains(in.doubtful, at):
			return false
		}
	}
	return len(verbs) == 0
}

func matchesAny(patterns, word string) bool {
	for pattern := range strings.SplitSeq(patterns, "|") {
		if matched, _ := path.Match(pattern, word); matched || pattern == "*" { // the table's patterns are well formed
			return true
		}
	}
	return false
}
