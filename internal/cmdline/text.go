package cmdline

import (
	"path/filepath"
	"strings"
)

// someOfInput is the output of a filter that passes whole lines: the paths of a walk stay those.
func someOfInput(in *invocation) string {
	w, rest, isWalk := in.walkOf(in.input)
	if !isWalk || rest != "" || len(in.operands) > 0 || in.has("-c") {
		return anyText
	}
	return in.mark(w)
}

func tee(in *invocation) {
	how := writes
	if in.has("-a") {
		how = appends
	}
	for _, file := range in.operands {
		in.touch(how, file)
	}
	in.output = in.input
}

func pager(in *invocation) {
	for _, arg := range in.operands {
		if strings.HasPrefix(arg, "+") && strings.ContainsAny(arg, "!|svS#") {
			in.runsUnread("a pager's command can run a program")
		}
	}
}

// calculator serves programs that open no file but as bc does, and whose options do no harm.
func calculator(in *invocation) {
	switch in.command.Program {
	case "bc":
		in.useAll("path", in.args)
	case "seq":
		if numeric(strings.Join(in.args, " ")) {
			in.output = anyNumber
		}
	}
}

func partOfPath(in *invocation) string {
	path := in.operand(0)
	switch {
	case len(in.args) != len(in.operands) || !known(strings.Join(in.args, "")) || path == "":
		return anyText
	case in.command.Program == "dirname" && len(in.args) == 1:
		dir, _ := filepath.Split(strings.TrimRight(path, "/"))
		if trimmed := strings.TrimRight(dir, "/"); trimmed != "" {
			return trimmed
		}
		return filepath.Dir(path[:1])
	case in.command.Program == "basename" && filepath.Base(path) != in.operand(1):
		return strings.TrimSuffix(filepath.Base(path), in.operand(1))
	}
	return anyText
}

// jqValues says how many words follow each of jq's options that takes any.
var jqValues = map[string]int{"--arg": 2, "--argjson": 2, "--slurpfile": 2, "--rawfile": 2, "--argfile": 2, "--indent": 1, "-L": 1}

func jq(in *invocation) {
	sawFilter, files := false, true
	for i := 0; i < len(in.args); i++ {
		arg := in.args[i]
		switch {
		case jqValues[arg] > 0:
			i += jqValues[arg]
			if i < len(in.args) && strings.HasSuffix(arg, "file") {
				in.touch(reads, in.args[i])
			}
		case arg == "--args" || arg == "--jsonargs":
			files = false
		case strings.HasPrefix(arg, "--"):
			sawFilter = sawFilter || arg == "--from-file"
		case len(arg) > 1 && arg[0] == '-':
			sawFilter = sawFilter || strings.Contains(arg, "f")
		case !sawFilter && !mayBeOption(arg):
			sawFilter = true
		case files:
			in.touch(reads, arg)
		}
	}
}

func yq(in *invocation) {
	for _, operand := range in.operands {
		switch path, _ := in.locate(operand, true); {
		case strings.Contains(operand, "load") || strings.Contains(operand, "eval(") || strings.Contains(operand, "system") || !known(operand):
			in.runsUnread("the expression can open files")
		case path.Exists && !path.Folder && in.has("-i"):
			in.touch(rewrites, operand)
		case operand != ".":
			in.mention(operand)
		}
	}
}

func editsInPlace(in *invocation) {
	if in.has("-i") && in.has("-e") {
		in.useAll("rewrite", in.operands)
	}
}
