package cmdline

import (
	"strings"
	"testing"
)

func TestBackticksInAMessageGoBack(t *testing.T) {
	for line, goesBack := range map[string]bool{
		`git commit -m "run ´make clean´ first"`:                    true,
		`git add -A && git commit -qam"run ´make clean´"`:           true,
		`git tag -a v1 --message="run ´make clean´"`:                true,
		`gh pr create -t x -b "run ´make clean´"`:                   true,
		"git commit -m \"$(cat <<END\nrun ´make clean´\nEND\n)\"":   true,
		"git commit -m \"$(cat <<'END'\nrun ´make clean´\nEND\n)\"": false,
		`git commit -m 'run ´make clean´ first'`:                    false,
		`git commit -m "run \´make clean\´ first"`:                  false,
		`git commit -m "built on $(date)"`:                          false,
		`echo "today is ´date´"; ls -t "´pwd´"`:                     false,
		`git commit -m "one ´ only"`:                                false,
	} {
		line = strings.ReplaceAll(line, "´", "`")
		if advice := Misquoted(line); (advice != "") != goesBack || (goesBack && !strings.Contains(advice, "`make clean`")) {
			t.Errorf("%s gets %q", line, advice)
		}
	}
}
