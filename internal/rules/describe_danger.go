package rules

import (
	"slices"
	"strings"
)

// Dangerous reports whether a call destroys something, runs as another user, controls efr or touches a secret,
// or holds something that efr cannot read. It only colours what a person is shown, and decides nothing.
func (r Ruling) Dangerous() bool {
	return r.namesSecret() || slices.ContainsFunc(r.Verdicts, func(v Verdict) bool { return v.Effect.dangerous() })
}

func (e *Effect) dangerous() bool {
	switch e.Kind {
	case RemoteDelete, Publish, ChangeUser, Control, Unknown, Unparsed:
		return true
	default:
		return e.deletes() || e.Overwrites || e.Irreversible || discardsWork(e.Command)
	}
}

// deletes tells a delete from the source of a move. An empty folder has no contents to lose, but is not moved.
func (e *Effect) deletes() bool {
	return e.Kind == Delete && (!e.Keeps || (e.Command != nil && e.Command.Program == "rmdir"))
}

func (r Ruling) namesSecret() bool {
	return slices.ContainsFunc(r.Verdicts, func(v Verdict) bool { return isOf(v.Rule, inVault, isSecret, printsLogin) })
}

// discarding lists the commands that throw work away with no effect that deletes, and the arguments that
// make them do so. A command with no arguments listed always does. The rules need not tell these from other
// writes, since a snapshot holds the work or the command asks anyway.
var discarding = map[string]string{
	"git clean": "", "git restore": "", "git rm": "", "git reset": "--hard", "git checkout": "-- . -f --force",
	"git switch": "-f --force --discard-changes", "git stash": "drop clear", "git branch": "-D",
	"shred": "", "wipe": "", "crontab": "-r", "docker": "rm rmi prune", "podman": "rm rmi prune",
}

// discardingWords returns a command's row of the table, if it has one.
func discardingWords(c *Command) (words string, listed bool) {
	if c == nil || c.ReadOnly {
		return "", false
	}
	if words, listed = discarding[c.Title]; listed {
		return words, true
	}
	words, listed = discarding[c.Program]
	return words, listed
}

func discardsWork(c *Command) bool {
	words, listed := discardingWords(c)
	isGiven := func(word string) bool { return slices.Contains(c.Args, word) }
	return listed && (words == "" || slices.ContainsFunc(strings.Fields(words), isGiven))
}
