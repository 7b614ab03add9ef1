package cmdline

import (
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

func grep(in *invocation) {
	name, files := in.command.Program, in.operands
	if !in.has("-e", "-f", "--files") {
		files = in.operandsFrom(1)
	}
	searchesHere := name == "rg" || name == "ag" || name == "ack"
	in.command.SkipsHidden = searchesHere && !in.spells("-u|-uu|-uuu|-.|--hidden|--unrestricted|-g|--glob")
	recursive := searchesHere || name == "rgrep" || in.has("-r") || strings.HasPrefix(in.last("-d"), "rec")
	if len(files) == 0 && (!recursive || (searchesHere && in.piped && !in.has("--files"))) {
		in.output = in.passes()
		return
	}
	found := walk{filter: filter{some: true, files: true}}
	if names := slices.Concat(in.values("--include"), in.values("-g")); !slices.ContainsFunc(names, func(n string) bool { return strings.ContainsAny(n, "!/{\x00") }) {
		found.names = names
	}
	for _, file := range orHere(files) {
		root, ok := in.absolute(file)
		if w, _, isWalk := in.walkOf(file); isWalk {
			found.roots, ok = append(found.roots, w.roots...), true
		} else if ok {
			found.roots = append(found.roots, root)
		}
		found.loose = found.loose || !ok
		switch {
		case in.has("--files"):
			in.touch(lists, file)
		case !recursive:
			in.touch(reads, file)
		case len(found.names) > 0 && in.isFolder(file):
			in.touchWalk(reads, walk{roots: []string{root}, filter: found.filter})
		default:
			in.touch(searches, file)
		}
	}
	if in.has("-l", "--files") && !found.loose {
		in.output = in.mark(found)
	}
}

// passes returns what a grep of its input prints: some of a walk's paths, if it prints whole lines.
func (in *invocation) passes() string {
	w, rest, isWalk := in.walkOf(in.input)
	changesLines := slices.ContainsFunc(in.args, func(arg string) bool {
		return (strings.HasPrefix(arg, "--") && arg != "--") || (strings.HasPrefix(arg, "-") && strings.Trim(arg, "-viEFPwxzeaS") != "")
	})
	if !isWalk || rest != "" || changesLines {
		return anyText
	}
	w.some = true
	return in.mark(w)
}

var fdOptions = programs.Compile(&programs.Row{Is: programs.ReadOnly, Options: `-e,--extension= -t,--type= -E,--exclude= -d,--max-depth= --min-depth= -S,--size= -j,--threads=
	-c,--color= -o,--owner= --changed-within= --changed-before= --max-results= --format= --ignore-file=read --search-path= --base-directory=cd`})

func fd(in *invocation) {
	args, command := in.args, []string(nil)
	if at := slices.IndexFunc(args, isFdExec); at >= 0 {
		if args, command = args[:at], slices.Clone(args[at+1:]); strings.Contains(in.args[at], "=") || (!strings.HasPrefix(in.args[at], "--") && !strings.HasSuffix(strings.ToLower(in.args[at]), "x")) {
			in.runsUnread("it runs a command for each file")
		}
	}
	in.args = args
	in.leadingOptions(fdOptions)
	paths := orHere(slices.Concat(in.operandsFrom(1), in.values("--search-path")))
	in.listAll(paths, depthOf(in.last("-d")))
	picked := filter{some: (in.operand(0) != "" && in.operand(0) != ".") || in.has("-e")}
	for _, extension := range in.values("-e") {
		picked.names = append(picked.names, "*."+strings.TrimPrefix(extension, "."))
	}
	found := in.markPaths(paths, picked)
	if command == nil {
		if !in.has("--format") {
			in.output = found
		}
		return
	}
	if !slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "{") }) {
		command = append(command, "{}")
	}
	for _, part := range []string{"{/}", "{//}", "{.}", "{/.}"} {
		command = in.substituted(command, part, anyText)
	}
	in.start(in.substituted(command, "{}", found))
	in.output = anyText
}

func isFdExec(arg string) bool {
	return strings.HasPrefix(arg, "--exec") || (len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.ContainsAny(arg, "xX"))
}

// markPaths returns the word for what a walk below some paths finds.
func (in *invocation) markPaths(paths []string, f filter) string {
	w := walk{filter: f}
	for _, path := range paths {
		if outer, _, isWalk := in.walkOf(path); isWalk && !strings.Contains(path, "..") {
			w.roots, w.some, w.loose = append(w.roots, outer.roots...), w.some || outer.some, w.loose || outer.loose
		} else if root, ok := in.absolute(path); ok {
			w.roots = append(w.roots, root)
		} else {
			return anyName
		}
	}
	return in.mark(w)
}
