package cmdline

import (
	"regexp"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

var (
	subcommand = regexp.MustCompile(`^[a-z][a-z0-9:_-]*$`)
	// interpreters do whatever their arguments say.
	interpreters = regexp.MustCompile(`^(source|\.|trap|alias|autoload|expect|gdb|R|python|pypy|node|deno|ruby|perl|php|lua|[gm]?awk|g?sed|[a-z]*sh|java|tsx|ts-node|Rscript|julia|psql|mysql|sqlite|mongo)[\d.]*$`)
	// takesAScript are the subcommands whose next word says what is run.
	takesAScript = setOf("run run-script")
	// runsAnything are those whose further words may be any program.
	runsAnything = setOf("exec x dlx eval api config")
	pythons      = regexp.MustCompile(`^(python|pypy)[\d.]*$`)
	// runnerModules are those of Python's own that run the code or the script that their words name.
	runnerModules = setOf("timeit pdb profile cProfile trace runpy code asyncio doctest")
)

// nameStem says which of a command's words name what it does, and whether a lasting yes may cover any
// words after those.
func (in *invocation) nameStem() {
	c := in.command
	program, first := c.Program, 0
	// "python -m pytest" is pytest.
	if pythons.MatchString(program) && len(c.Args) > 1 && c.Args[0] == "-m" && known(c.Args[1]) && !runnerModules[c.Args[1]] {
		program, first = c.Args[1], 2
	} else if in.starts || c.Wrapper {
		return
	}
	if interpreters.MatchString(program) {
		return
	}
	row, args := programs.LookUp(program), c.Args[first:]
	hasVerbs := row.Verb != nil || row.Signs != nil
	isVerb := func(i int) bool {
		if i >= len(args) || !subcommand.MatchString(args[i]) {
			return false
		}
		path, _ := in.locate(args[i], false)
		return hasVerbs || (row.Is == programs.Opaque && !path.Exists)
	}
	switch {
	case !isVerb(0):
		c.Stem, c.Open = first, !hasVerbs // else the subcommand hides behind an option, or there is none
	case runsAnything[args[0]]:
	case takesAScript[args[0]], program == "gh":
		if c.Open = isVerb(1); c.Open {
			c.Stem = first + 2
		}
	default:
		c.Stem, c.Open = first+1, true
	}
}
