package cmdline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/rules"
)

// This file reads the commands that stand behind another: an unknown wrapper, or a way to another machine.

// maxSuspects bounds how far into a command's arguments another is looked for.
const maxSuspects = 16

// suspect reads the first arguments that name a known program as a command of their own, since the program
// before them may be a wrapper. It keeps only what would stop that command: nothing is known to happen.
func (in *invocation) suspect(args []string) {
	at := slices.IndexFunc(args[:min(len(args), maxSuspects)], func(arg string) bool {
		name := filepath.Base(arg)
		row := programs.LookUp(name)
		isProgram := row != programs.Any && row.Is != programs.ReadOnly && !in.isFolder(arg)
		return isProgram && (!shellBuiltins[name] || name == "kill")
	})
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

// buildFolders are made again by a build, wherever they lie.
var buildFolders = setOf("node_modules target build dist out .next .cache __pycache__ .venv tmp cache")

// deletesThere reports whether shell text that runs on another machine, or in a container, deletes a
// database, a volume or a tree.
func (in *invocation) deletesThere(text string) bool {
	if !in.spend(len(text)) || in.depth > maxDepth/2 {
		return false
	}
	// No path of this machine means anything there, so none is looked up.
	there := &reader{Context: in.Context, line: text, depth: in.depth, disk: rules.Disk{OnHost: func(string) string { return "" }}}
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
	if at >= 0 && in.deletesThere(quoted(words[at:])) {
		in.does(rules.RemoteDelete)
	}
}

func quoted(words []string) (line string) {
	for _, word := range words {
		line += "'" + strings.ReplaceAll(word, "'", `'\''`) + "' "
	}
	return line
}
