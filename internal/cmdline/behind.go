package cmdline

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/shellquote"
)

// This file reads the commands that stand behind another: an unknown wrapper, or a way to another machine.

// maxSuspects bounds how far into a command's arguments another is looked for.
const maxSuspects = 16

// suspect reads the first arguments that name a known program as a command of their own, since the program
// before them may be a wrapper. It keeps only what would stop that command: nothing is known to happen.
func (in *invocation) suspect(args []string) {
	at := -1
	for i := 0; i < min(len(args)-1, maxSuspects) && at < 0; i++ { // a lone word is no command
		if in.startsCommand(args, i) {
			at = i
		}
	}
	if at < 0 || in.suspecting || in.gaveUp {
		return
	}
	first, output := len(in.effects), in.output
	in.suspecting = true
	in.start(args[at:])
	in.suspecting, in.output = false, output
	in.effects = append(in.effects[:first], slices.DeleteFunc(in.effects[first:], func(e rules.Effect) bool {
		switch e.Kind {
		case rules.Unknown, rules.Unread, rules.Unparsed, rules.Mention, rules.Look, rules.Install, rules.Detach:
			return !in.gaveUp
		case rules.Delete:
			return e.Path == ""
		default:
			return false
		}
	})...)
}

// startsCommand reports whether the argument at an index names a known program that is more than read-only.
func (in *invocation) startsCommand(args []string, at int) bool {
	name := args[at]
	if dir, base := filepath.Split(name); slices.Contains(systemBins, filepath.Clean(dir)) {
		name = base // the end of any other path or address is only a part of a word
	}
	row := programs.LookUp(name)
	if row == programs.Any || row.Is == programs.ReadOnly || in.isFolder(args[at]) || (shellBuiltins[name] && name != "kill") {
		return false
	}
	// After an option the word may be its value, as in pytest -k login -v. It then counts only
	// with a command or a subcommand behind it.
	if at == 0 || args[at-1] == "--" || !strings.HasPrefix(args[at-1], "-") || row.Is == programs.FullyRead {
		return true
	}
	return slices.ContainsFunc(args[at+1:], func(arg string) bool {
		isVerb := len(row.Does) == 0 && verbLike.MatchString(arg) && !in.isFolder(arg)
		return isVerb || row.Verb[arg] != nil || programs.LookUp(arg) != programs.Any
	})
}

var verbLike = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

// buildFolders are made again by a build, wherever they lie.
var buildFolders = setOf("node_modules target build dist out .next .cache __pycache__ .venv tmp cache")

// deletesThere reports whether shell text that runs on another machine, or in a container, deletes a
// database, a volume or a tree.
func (in *invocation) deletesThere(text string) bool {
	if !in.spend(len(text)) || in.depth > maxDepth/2 {
		return false
	}
	// No path of this machine means anything there, so none is looked up.
	there := &reader{Context: in.Context, line: text, depth: in.depth, disk: safepath.Disk{OnHost: func(string) string { return "" }}}
	there.script(replaceUnknown(text, "x"), posixShell, state{dir: "/there", cleared: true}, in.input)
	return slices.ContainsFunc(there.effects, func(e rules.Effect) bool {
		if e.Kind != rules.Delete || e.Command == nil || e.Command.Program != "rm" {
			return e.Kind == rules.RemoteDelete
		}
		recursive := (&invocation{args: e.Command.Args}).spells("-r|-R|--recursive")
		return recursive && !rules.InTemporary(e.Path) && !buildFolders[filepath.Base(e.Path)]
	})
}

// execsThere reads kubectl exec, docker exec and their kin, whose command starts after "--" or at the
// first word that names a known program.
func execsThere(in *invocation) {
	verb := slices.IndexFunc(in.args, func(arg string) bool { return arg == "exec" || arg == "run" || arg == "rsh" })
	if verb < 0 {
		return
	}
	words := in.args[verb+1:]
	at := slices.Index(words, "--") + 1
	if at == 0 {
		at = slices.IndexFunc(words, func(word string) bool { return programs.LookUp(filepath.Base(word)) != programs.Any })
	}
	if at >= 0 && in.deletesThere(shellquote.Join(words[at:])) {
		in.does(rules.RemoteDelete)
	}
}
