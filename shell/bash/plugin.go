// Package bash holds efr's bash plugin.
package bash

import (
	_ "embed" // for the source

	"github.com/efr-dev/efr/internal/shellquote"
)

//go:embed efr.bash
var source string

// Init returns the plugin as code for eval. The plugin runs program when there is no efr on PATH.
func Init(program string) string {
	return "_efr_program=" + shellquote.Word(program) + "\n" + source
}
