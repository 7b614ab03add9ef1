// Package early answers "efr init zsh" before the rest of the program is set up.
//
// Every new shell runs that command, and most of efr's start goes to the initialisation of gRPC and
// protobuf, which it does not need. Go initialises packages in the order of their import paths, as soon
// as their imports allow; so this package must import next to nothing.
package early

import (
	"os"

	"github.com/efr-dev/efr/internal/stack"
	"github.com/efr-dev/efr/shell/zsh"
)

func init() {
	if len(os.Args) == 3 && os.Args[1] == "init" && os.Args[2] == "zsh" && PrintPlugin() == nil {
		os.Exit(0)
	}
	stack.Grow() // for the packages that are set up next
}

// PrintPlugin writes the zsh plugin to standard output.
func PrintPlugin() error {
	program, _ := os.Executable() // without it the plugin looks only on PATH
	_, err := os.Stdout.WriteString(zsh.Init(program))
	return err
}
