package cmdline

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

func depthOf(text string) int {
	depth, _ := strconv.Atoi(text) // what is no number sets no limit
	return max(depth, 0)
}

// listAll records a walk over the names below some paths, or below the current directory.
func (in *invocation) listAll(paths []string, depth int) {
	how := lists
	how.depth = depth
	for _, path := range orHere(paths) {
		in.touch(how, path)
	}
}

func orHere(paths []string) []string {
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}

func ls(in *invocation) {
	if in.has("-R") {
		in.listAll(in.operands, depthOf(in.last("-L")))
	} else {
		in.useAll("look", orHere(in.operands))
	}
}

func du(in *invocation) {
	if in.has("-s") || in.last("-d") == "0" {
		first := len(in.effects)
		in.useAll("look", orHere(in.operands))
		for i := range in.effects[first:] {
			in.effects[first+i].SizeOnly = true
		}
	} else {
		in.listAll(in.operands, depthOf(in.last("-d")))
	}
}

func realPath(in *invocation) string {
	path, ok := in.locate(in.operand(0), true)
	if !ok || len(in.args) != len(in.options)+1 || in.has("--relative-to", "--relative-base") || (in.command.Program == "readlink" && !in.has("-f")) {
		return anyText
	}
	return path.Path + "\n"
}

func responseFiles(in *invocation) {
	for _, operand := range in.operands {
		if file, ok := strings.CutPrefix(operand, "@"); ok {
			in.use("names", file)
		}
	}
}

func remove(in *invocation) {
	for _, word := range in.operands {
		if in.has("-r") {
			in.guardContents(word)
		}
		in.touch(deletes, word)
	}
}

// guardContents takes "dir/*" for the directory itself where that is guarded: nothing of worth stays.
func (in *invocation) guardContents(word string) {
	dir, last := filepath.Split(strings.TrimSuffix(in.globbed[word], "/"))
	if (last != "*" && last != "**") || indexUnescaped(dir, "*?[") >= 0 {
		return
	}
	path, ok := in.locate(unescape(dir)+".", true)
	if ok && in.Places.GuardsFolder(path.Path) && !in.Places.InPrivateTmp(path.Path) && in.guarded != path.Path {
		in.guarded = path.Path
		in.add(in.effectOn(deletes, path))
	}
}

// mktemp prints a path that stands for the one it will make, so that a later command on it is known.
func mktemp(in *invocation) {
	name, dir := in.operand(0), in.last("-p")+in.last("--tmpdir")
	if dir == "" && (name == "" || in.has("-t", "--tmpdir")) {
		if dir = in.value(&in.at, "TMPDIR"); !known(dir) || dir == "" {
			dir = "/tmp"
		}
	}
	if name == "" {
		name = "tmp.XXXXXXXXXX"
	}
	in.output = name
	if dir != "" {
		in.output = dir + "/" + name
	}
	how := makesDir
	how.folder = in.has("-d")
	in.touch(how, in.output)
}

// destinations pairs the sources of a cp, mv or ln with where each ends up.
func (in *invocation) destinations() (sources, targets []string) {
	sources, dest := in.operands, in.last("-t")
	into := dest != ""
	if !into {
		if len(sources) < 2 {
			return sources, nil
		}
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
		into = !in.has("-T") && (len(sources) > 1 || strings.HasSuffix(dest, "/") || in.isFolder(dest))
	}
	for _, source := range sources {
		switch {
		case !into:
			targets = append(targets, dest)
		case !known(source):
			targets = append(targets, dest+"/.")
		case in.has("--parents"):
			targets = append(targets, dest+"/"+source)
		default:
			targets = append(targets, dest+"/"+filepath.Base(source))
		}
	}
	return sources, targets
}

func transfer(in *invocation) {
	moves := in.command.Program == "mv"
	if in.has("-d") {
		in.useAll("mkdir", in.operands)
		return
	}
	sources, targets := in.destinations()
	for i, source := range sources {
		switch {
		case moves:
			in.guardContents(source)
			in.touch(movesOut, source)
		case in.has("-r"):
			in.touch(searches, source)
		default:
			in.touch(reads, source)
		}
		if in.has("-s") {
			in.mention(source)
		}
		if i < len(targets) {
			in.touch(in.arrival(source, targets[i], moves), targets[i])
		}
	}
}

// arrival says how a copy or a move writes its target.
func (in *invocation) arrival(source, target string, moves bool) access {
	how := writes
	switch found, _ := in.locate(target, true); {
	case found.Folder:
		how = fills
	case in.isFolder(source):
		how = access{kind: rules.WriteTree, needsParent: true, folder: true}
	case moves:
		how = replaces
	case in.command.Program == "install" || in.has("-s"):
		how = rewrites
	case in.has("-n") || in.spells("-u|--update|-i|-b|--backup"):
		how.needsParent = true // a file made for it beforehand would change what it does
	}
	how.keeps = how.keeps || in.has("-n")
	return how
}

func link(in *invocation) {
	if len(in.operands) == 1 && !in.has("-t") {
		in.operands = append(in.operands, ".")
	}
	sources, targets := in.destinations()
	for i, target := range targets {
		in.touch(replaces, target)
		at, ok := in.locate(target, false)
		leadsTo := sources[i]
		if in.has("-s") && !in.has("-r") && ok && !strings.HasPrefix(leadsTo, "/") {
			leadsTo = filepath.Dir(at.Path) + "/" + leadsTo
		}
		in.touch(mentions, leadsTo)
		if absolute, isKnown := in.absolute(leadsTo); ok && isKnown && !at.Folder {
			in.disk.AssumeLink(at.Path, absolute)
		}
	}
}

func changeMode(in *invocation) {
	files := in.operands
	// A mode such as -x reads like an option, and then no operand is the mode.
	modeGiven := in.has("--reference") || in.command.Program == "setfacl" ||
		((in.command.Program == "chmod" || in.command.Program == "chattr") && in.spells("-r|-w|-x|-X|-s|-t|-i|-a"))
	if !modeGiven {
		files = in.operandsFrom(1)
	}
	for _, file := range files {
		how := appends
		if in.has("-R") {
			how = fills
		}
		in.touch(how, file)
	}
}

func dd(in *invocation) {
	for _, arg := range in.args {
		switch key, value, _ := strings.Cut(arg, "="); {
		case key == "if":
			in.touch(reads, in.expandHome(value))
		case key == "of":
			in.touch(writes, in.expandHome(value))
		case !known(key):
			in.cannotKnow("a word in it is only known when it runs")
		}
	}
}
