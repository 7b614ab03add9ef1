package spawn

import (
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
