package rules

import (
	"strings"
	"testing"
)

// commandOf splits a line at spaces. A "?" stands for a word that is not known.
func commandOf(line string) *Command {
	words := strings.Fields(strings.ReplaceAll(line, "?", UnknownWord))
	return &Command{Program: words[0], Args: words[1:], Unlisted: words[0] == "wrapper"}
}

func TestAPatternAllowsLessThanItDenies(t *testing.T) {
	places := policyIn(t, Cautious).Places
	push := CommandPattern{Program: "git", Args: []string{"push"}}
	forcedPush := CommandPattern{Program: "git", Args: []string{"push", "--force|-f"}}
	plainPush := CommandPattern{Program: "git", Args: []string{"push"}, Forbid: []string{"--force"}}
	noExec := CommandPattern{Program: "go", Args: []string{"test"}, Forbid: []string{"-exec"}}
	oneFile := CommandPattern{Program: "rm", MaxOperands: new(1)}
	for _, c := range []struct {
		pattern        CommandPattern
		line           string
		allows, denies fit
	}{
		{push, "git push origin", fits, fits},
		{push, "wrapper -v /usr/bin/git push", misses, mayFit},
		{push, "wrapper git status", misses, misses},
		{CommandPattern{Program: "git", Args: []string{"push", "*"}}, "git push", fits, fits},
		{CommandPattern{Program: "git", Under: "project"}, "git push", misses, fits}, // in a directory that is not known
		{forcedPush, "git push origin -f", misses, fits},
		{forcedPush, "git push origin ?", misses, mayFit},
		{forcedPush, "git push origin", misses, misses},
		{plainPush, "git push ?", misses, mayFit},
		{plainPush, "git push --force=1", misses, misses},
		{plainPush, "git push --forc", misses, fits},
		{noExec, "go test -v", fits, fits},
		{noExec, "go test --exec=sh", misses, fits},
		{oneFile, "rm -- -a", fits, fits},
		{oneFile, "rm -- -a -b", misses, misses},
	} {
		command := commandOf(c.line)
		if allows, denies := c.pattern.fit(places, command, true), c.pattern.fit(places, command, false); allows != c.allows || denies != c.denies {
			t.Errorf("%+v on %q: fit %d to allow and %d to deny, want %d and %d", c.pattern, c.line, allows, denies, c.allows, c.denies)
		}
	}
}
