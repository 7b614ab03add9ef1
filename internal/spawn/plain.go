package spawn

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// MarkPlain sets [rules.Effect.Plain] among the effects of a line that is one command of literal words, whose
// program no call can write.
func MarkPlain(line string, places *rules.Places, effects []rules.Effect) {
	words := rules.LiteralWords(line, places.Home)
	if words == nil {
		return
	}
	// One that is not installed is judged by its name, and has no file to start.
	if program, err := In(places).Find(words[0], places.Env); err == nil || !strings.Contains(words[0], "/") {
		(&rules.PlainCommand{File: program.Path(), Words: words}).Mark(effects)
	}
}

// A Shell is the state that a command line starts in.
type Shell struct {
	Dir            string
	Env, Functions []string
}

// MarkConfirmed sets [rules.Effect.Confirmed] among the effects of a line that [rules.ConfirmedPrograms] knows, if no
// function and no program that a call can write stands in for one of those.
func MarkConfirmed(line string, places *rules.Places, shell Shell, effects []rules.Effect) {
	programs := rules.ConfirmedPrograms(line)
	if programs == nil {
		return
	}
	trust := In(places)
	path, _ := rules.LookupEnv(shell.Env, "PATH")
	isShadowed := func(program string) bool {
		if filepath.IsAbs(program) {
			return trust.Writable(program)
		}
		for _, dir := range filepath.SplitList(path) {
			if !filepath.IsAbs(dir) {
				dir = shell.Dir + "/" + dir
			}
			if _, err := os.Stat(dir + "/" + program); err == nil {
				return trust.Writable(dir + "/" + program)
			}
		}
		return false
	}
	if slices.ContainsFunc(programs, func(program string) bool { return slices.Contains(shell.Functions, program) || isShadowed(program) }) {
		return
	}
	if at := slices.IndexFunc(effects, func(e rules.Effect) bool { return e.Kind == rules.Execute }); at >= 0 {
		effects[at].Confirmed = true
	}
}
