// Command efrd is efr's daemon. It runs in the foreground; efr starts it when none runs.
package main

import (
	"os"

	"github.com/efr-dev/efr/internal/daemon"
)

func main() { os.Exit(daemon.Main(os.Args[1:])) }
