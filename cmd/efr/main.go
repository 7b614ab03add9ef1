// Command efr is an AI agent in your zsh, behind a permission gate.
//
// It is too short-lived to gain from reading and watching its cgroup's CPU limit.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"os"

	"github.com/efr-dev/efr/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
