// Package fish holds efr's fish plugin.
package fish

import (
	_ "embed" // for the source
	"strings"
)

//go:embed efr.fish
var source string

// Init returns the plugin as code for source. The plugin runs program when there is no efr on PATH.
func Init(program string) string {
	return "set -g _efr_program '" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(program) + "'\n" + source
}
