// Package machine gathers the facts that cmdline is handed: git's and ssh's config, the user's
// processes, and the logins of their tools.
//
//	effects := cmdline.Read(line, cmdline.Context{Dir: dir, Places: places, Machine: machine.New(places)})
//
// It looks only when it is asked, so most lines cost it nothing.
package machine

import (
	"os/user"
	"slices"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

type machine struct{ places *rules.Places }

// New returns the machine that efrd runs on, as the terminal of a turn has it set up.
func New(places *rules.Places) cmdline.Machine { return machine{places} }

func (m machine) HomeOf(account string) string {
	found, err := user.Lookup(account)
	if err != nil {
		return ""
	}
	return found.HomeDir
}

func (m machine) CallsCanWrite(path string) bool {
	// efr's own directories hold each conversation's /tmp and its copies of the caches.
	target := safepath.Resolve(path)
	own := []string{m.places.DataDir, m.places.StateDir, m.places.RunDir}
	return spawn.In(m.places).Writable(path) || slices.ContainsFunc(own, func(dir string) bool { return rules.Within(target, dir) })
}

// readSmall returns what a small regular file holds, or "".
func readSmall(path string) string {
	const most = 1 << 20
	text, _ := safepath.Read(path, most) // fewer hosts are then known
	return text
}
