// Command efr-sandbox starts one call for efrd, confines it and reaps it. It is not run by hand.
//
// It starts for every call, so it does not look up how many processors its cgroup allows.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"os"

	"github.com/efr-dev/efr/internal/sandbox/helper"
)

func main() { os.Exit(helper.Main(os.Args[1:])) }
