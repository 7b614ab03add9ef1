package cmdline

import (
	"regexp"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

var (
	subcommand = regexp.MustCompile(`^[a-z][a-z0-9:_-]*$`)
	// interpreters do whatever their arguments say.
	interpreters = regexp.MustCompile(`^(python|pypy|node|deno|ruby|perl|php|lua|[gm]?awk|g?sed|[a-z]*sh|java|tsx|ts-node|Rscript|julia|psql|mysql|sqlite|mongo)[\d.]*$`)
	// takesAScript are the subcommands whose next word says what is run.
	takesAScript = setOf("run run-script")
	// runsAnything are those whose further words may be any program.
	runsAnything = setOf("exec x dlx eval api config")
)

// nameStem says which of a command's words name what it does, and whether a lasting yes may cover any
// words after those.
func (in *invocation) nameStem() {
	c := in.command
	if in.starts || c.Wrapper || interpreters.MatchString(c.Program) {
		return
	}
	row := programs.LookUp(c.Program)
	hasVerbs := row.Verb != nil || row.Signs != nil
	isVerb := func(i int) bool {
		if i >= len(c.Args) || !subcommand.MatchString(c.Args[i]) {
			return false
		}
		path, _ := in.locate(c.Args[i], false)
		return hasVerbs || (row.Is == programs.Opaque && !path.Exists)
	}
	switch {
	case !isVerb(0):
		c.Open = !hasVerbs // else the subcommand hides behind an option, or there is none
	case runsAnything[c.Args[0]]:
	case takesAScript[c.Args[0]], c.Program == "gh":
		if c.Open = isVerb(1); c.Open {
			c.Stem = 2
		}
	default:
		c.Stem, c.Open = 1, true
	}
}
