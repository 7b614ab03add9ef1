// Command efr is an AI agent in your shell, behind a permission gate.
package main

import (
	"os"

	"github.com/efr-dev/efr/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
