// Manpages writes a man page for each of efr's commands into a directory. It is a program of its own so
// that efr does not link the converter.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages DIR")
	}
	root := cli.Root()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Section: "1", Source: "efr " + buildinfo.Version, Manual: "efr manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
