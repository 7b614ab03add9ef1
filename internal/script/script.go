// Package script follows a shell script without running it, to tell which files it would run.
//
//	follower := &script.Follower{Getenv: os.Getenv, OnCommand: func(words []string, file string) { … }}
//	follower.File("/home/me/.zshrc")
//
// It takes every branch. It misses a path that only a command computes.
package script

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/safepath"
)

const (
	maxFileSize = 1 << 20
	// maxSteps bounds the work of one follower, and maxValues and maxValueSize what one variable holds.
	maxSteps     = 100_000
	maxValues    = 64
	maxValueSize = 8 << 10
	// unknown stands for a part of a word that cannot be told.
	unknown = "\x01"
)

// Follower follows scripts in one scope, as one shell would.
type Follower struct {
	// Getenv gives the variables that no script has set.
	Getenv func(name string) string
	// Commands, if set, limits OnCommand to the commands that hold one of these words.
	Commands []string
	// OnCommand gets the words of each command in a file. A glob stays as it is written, so that it also stands for
	// the files that are not there yet. A word that cannot be told is empty.
	OnCommand func(words []string, file string)
	// OnSearchPath gets the folders that a script puts into PATH, or into another variable whose name ends so.
	OnSearchPath func(variable string, dirs []string)
	// GuessesOwnFolder takes every substitution to print the script's own folder, as most do that stand in a path.
	// Otherwise only those with dirname do.
	GuessesOwnFolder bool

	variables map[string]expand.Variable
	steps     int
}

// File follows the script at a path, if it can be read.
func (f *Follower) File(path string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	cached, _ := parsed.Load(path)
	file, isCached := cached.(parsedFile)
	if !isCached || file.size != info.Size() || !file.modified.Equal(info.ModTime()) {
		text, _ := safepath.Read(path, maxFileSize) // the shell cannot read it either
		file = parsedFile{info.Size(), info.ModTime(), parse(text)}
		parsed.Store(path, file)
	}
	f.follow(file.steps, path)
}

// Text follows a script that stands in a file of another kind.
func (f *Follower) Text(text, file string) { f.follow(parse(text), file) }

func (f *Follower) follow(steps []step, file string) {
	for _, s := range steps {
		f.steps++
		if f.steps > maxSteps {
			return
		}
		switch {
		case s.variable == "":
			f.command(s.words, file)
		case s.body == nil:
			f.assign(s.variable, f.values(s.words, s.isList, file), s.isList)
		default:
			for _, value := range f.values(s.words, true, file) {
				f.assign(s.variable, []string{value}, false)
				f.follow(s.body, file)
			}
		}
	}
}

func (f *Follower) command(words []*syntax.Word, file string) {
	isWanted := func(word *syntax.Word) bool { return slices.Contains(f.Commands, strings.TrimPrefix(word.Lit(), `\`)) }
	if f.Commands != nil && !slices.ContainsFunc(words, isWanted) {
		return
	}
	values := f.values(words, true, file)
	for i, value := range values {
		if strings.Contains(value, unknown) {
			values[i] = ""
		}
	}
	if len(values) > 0 {
		f.OnCommand(values, file)
	}
}

func (f *Follower) assign(name string, values []string, isList bool) {
	if strings.HasSuffix(strings.ToUpper(name), "PATH") {
		dirs := filepath.SplitList(strings.Join(values, ":"))
		f.OnSearchPath(name, slices.DeleteFunc(dirs, func(dir string) bool { return strings.Contains(dir, unknown) }))
	}
	// A value that is all unknown may lie on a branch that is not taken, and must not hide one that is known.
	if name == "HOME" || !slices.ContainsFunc(values, func(value string) bool { return !strings.HasPrefix(value, unknown) }) {
		return
	}
	if f.variables == nil {
		f.variables = map[string]expand.Variable{}
	}
	if isList {
		f.variables[name] = expand.Variable{Set: true, Kind: expand.Indexed, List: values}
	} else {
		f.variables[name] = expand.Variable{Set: true, Kind: expand.String, Str: values[0]}
	}
}

// globQualifier matches zsh's qualifiers that only narrow a glob.
var globQualifier = regexp.MustCompile(`\([N.@\-D]+\)$`)

// values expands words. Those of a list may give several values each.
func (f *Follower) values(words []*syntax.Word, isList bool, file string) (values []string) {
	for _, word := range words {
		// The first try lets ${NAME:-default} take its default.
		fields, err := expandWord(f.config(file, ""), word, isList)
		if err != nil {
			fields, err = expandWord(f.config(file, unknown), word, isList)
		}
		if err != nil {
			fields = []string{unknown}
		}
		for _, field := range fields {
			if len(field) > maxValueSize {
				field = unknown
			}
			values = append(values, globQualifier.ReplaceAllString(field, ""))
		}
	}
	return values[:min(len(values), maxValues)]
}

func expandWord(config *expand.Config, word *syntax.Word, isList bool) (fields []string, err error) {
	defer func() {
		if recover() != nil { // the expander panics on the parts of zsh that it does not know
			fields, err = []string{unknown}, nil
		}
	}()
	if !isList {
		value, err := expand.Literal(config, word)
		return []string{value}, err
	}
	copied := *word // the expansion of braces changes the word, which other calls share
	for field, err := range expand.FieldsSeq(config, &copied) {
		if fields = append(fields, field); err != nil || len(fields) > maxValues {
			return fields, err
		}
	}
	return fields, nil
}

func (f *Follower) config(file, unset string) *expand.Config {
	return &expand.Config{
		Env: environment{f, unset}, NoUnset: true,
		CmdSubst: func(out io.Writer, substitution *syntax.CmdSubst) error {
			printed := unknown
			if f.GuessesOwnFolder || runsDirname(substitution) {
				printed = filepath.Dir(file)
			}
			_, err := io.WriteString(out, printed)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknown, nil },
	}
}

func runsDirname(substitution *syntax.CmdSubst) bool {
	for node := range syntax.Preorder(substitution) {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 && call.Args[0].Lit() == "dirname" {
			return true
		}
	}
	return false
}

// An environment gives the expander a follower's variables, and for those that are not set, a value in their place.
type environment struct {
	*Follower
	unset string
}

func (e environment) Get(name string) expand.Variable {
	if variable, isSet := e.variables[name]; isSet {
		return variable
	}
	value := e.Getenv(name)
	if value == "" && name != "IFS" {
		value = e.unset
	}
	if value == "" {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (environment) Each(func(string, expand.Variable) bool) {}
