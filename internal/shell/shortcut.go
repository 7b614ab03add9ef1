package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

// literal is a word that zsh only takes the quotes off.
const literal = `(?:[\w@%+=:,./-]|'[^']*')+`

var (
	literalWord = regexp.MustCompile(literal)
	literalLine = regexp.MustCompile(`^\w[\w.+-]*(?: +` + literal + `)*$`)
)

// shortcut returns the program of a line such as `git log -n 1`, for which a shell would do nothing but
// look it up and give way to it. For any other line it returns the zero value.
func shortcut(call Call) (direct sandbox.Shortcut) {
	if !IsZsh(call.Program) || call.Bounds.Grant.Outlive || len(call.Line) > maxPlain || !literalLine.MatchString(call.Line) {
		return direct
	}
	words := literalWord.FindAllString(call.Line, -1)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "'", "")
	}
	if _, isFunction := call.State.Functions[words[0]]; isFunction {
		return direct
	}
	search, _ := rules.LookupEnv(call.State.Env, "PATH")
	if call.Line == "true" || call.Line == "false" {
		search = "/bin" // the line was judged as a builtin, which nothing on PATH can stand in for
	} else if slices.Contains(zshWords, words[0]) {
		return direct
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			break
		}
		direct.Paths = append(direct.Paths, dir+"/"+words[0])
	}
	direct.Argv = words
	return direct
}
