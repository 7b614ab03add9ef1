package snapshottest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// RandomLine returns a command line of n random changes below its directory. Few names are used, so
// that the changes meet each other. Those that make no sense at their turn fail, which does no harm.
func RandomLine(r *rand.Rand, n int) string {
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	path := func() string {
		return "'" + pick("", "", "", "a/", "a/", "b/", "a/b/") + pick("a", "b", "c", "d e") + "'"
	}
	changes := []func() string{
		func() string { return fmt.Sprintf("echo %d > %s", r.IntN(10), path()) },
		func() string { return fmt.Sprintf("echo %d > %s", r.IntN(10), path()) },
		func() string { return fmt.Sprintf("echo %d >> %s", r.IntN(10), path()) },
		func() string { return fmt.Sprintf("seq %d > %s", 80_000+r.IntN(100_000), path()) },
		func() string { return "mkdir -p " + path() },
		func() string { return "mkdir -p a/b b" },
		func() string { return "rm -rf " + path() },
		func() string { return "mv -f " + path() + " " + path() },
		func() string { return "mv -fT " + path() + " " + path() },
		func() string { return "cp -aT " + path() + " " + path() },
		func() string { return "ln -sfn " + pick("a", "b", "nowhere") + " " + path() },
		func() string { return "chmod " + pick("700", "755", "750", "500", "1777") + " " + path() },
		func() string { return "sed -i s/1/2/ " + path() },
		func() string { return "truncate -cs 0 " + path() },
	}
	line := make([]string, n)
	for i := range line {
		line[i] = changes[r.IntN(len(changes))]()
	}
	return "{ " + strings.Join(line, "; ") + "; } 2>/dev/null || true"
}
