// Package zsh holds efr's zsh plugin.
package zsh

import (
	_ "embed" // for the source

	"github.com/efr-dev/efr/internal/shellquote"
)

//go:embed efr.zsh
var source string

// Init returns the plugin as code for eval. The plugin runs program when there is no efr on PATH.
//
// eval parses all of its text before it runs any, under the user's aliases and options. So the plugin
// travels as a string, and is parsed once those are off.
func Init(program string) string {
	return `() { \builtin \emulate '-L' 'zsh' '-o' 'no_aliases'; \builtin \typeset '-g' "_efr_program=$1"; \builtin \eval "$2"; } ` +
		shellquote.Word(program) + " " + shellquote.Word(source) + "\n"
}
