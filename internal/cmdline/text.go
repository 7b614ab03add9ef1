package cmdline

import (
	"path/filepath"
	"strings"
)

func textPrograms() []program {
	return []program{
		{names: "cat", is: readOnly, operands: "read*", prints: func(in *invocation) string {
			if len(in.args) > 0 {
				return anyText
			}
			return in.input
		}},
		{names: "head tail", is: readOnly, options: "-n,--lines= -c,--bytes= -s,--sleep-interval= --pid=", operands: "read*", prints: someOfInput},
		{names: "tac", is: readOnly, options: "-s,--separator=", operands: "read*", prints: someOfInput},
		{names: "sort", is: readOnly, operands: "read*", prints: someOfInput, options: `-k,--key= -t,--field-separator= -S,--buffer-size=
			-o,--output=write! -T,--temporary-directory=fill! --compress-program=code! --files0-from=names! --random-source=read --parallel=`},
		{names: "uniq", is: readOnly, options: "-f,--skip-fields= -s,--skip-chars= -w,--check-chars= -c,--count", operands: "read write", prints: someOfInput, only: "with no output file"},
		{names: "shuf", is: readOnly, options: "-n,--head-count= -i,--input-range= -o,--output=write! --random-source=read", operands: "read*", prints: someOfInput},
		{names: "wc", is: readOnly, options: "--files0-from=names!", operands: "read*", prints: func(in *invocation) string {
			if len(in.operands) > 0 {
				return anyText
			}
			return anyNumber
		}},
		{names: "cut", is: readOnly, options: "-d,--delimiter= -f,--fields= -c,--characters= -b,--bytes= --output-delimiter=", operands: "read*"},
		{names: "paste", is: readOnly, options: "-d,--delimiters=", operands: "read*"},
		{names: "join", is: readOnly, options: "-t= -1= -2= -j= -a= -v= -o= -e=", operands: "read*"},
		{names: "nl", is: readOnly, options: "-b= -d= -f= -h= -i= -l= -n= -s= -v= -w=", operands: "read*"},
		{names: "fold fmt", is: readOnly, options: "-w,--width=", operands: "read*"},
		{names: "expand unexpand", is: readOnly, options: "-t,--tabs=", operands: "read*"},
		{names: "column", is: readOnly, options: "-s,--separator= -o,--output-separator= -c= -N,--table-columns= -R= -H= -W=", operands: "read*"},
		{names: "comm rev tsort pr base32 base64 basenc strings hexdump hd od", is: readOnly, operands: "read*"},
		{names: "md5 md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum b3sum cksum sum", is: readOnly, operands: "read*"},
		{names: "xxd", is: readOnly, options: "-c,-cols= -g,-groupsize= -l,-len= -o= -s,-seek= -n,-name= -R= -ps,-plain", operands: "read write", only: "with no output file"},
		{names: "tee", is: readOnly, options: "-a,--append", then: tee, only: "with no file"},
		{names: "iconv", is: readOnly, options: "-f,--from-code= -t,--to-code= -o,--output=write!", operands: "read*"},
		{names: "cmp", is: readOnly, options: "-i,--ignore-initial= -n,--bytes=", operands: "read*"},
		{names: "diff colordiff", is: readOnly, operands: "search*", options: `-U= -C= -I,--ignore-matching-lines= -x,--exclude= -W,--width= -L,--label=
			-F= -X,--exclude-from=read --from-file=search --to-file=search`},
		{names: "less more", is: readOnly, options: "-o,-O,--log-file,--LOG-FILE=write! -k,--lesskey-file,--lesskey-src,--lesskey-content=code!", operands: "read*", then: pager},
		{names: "bat batcat", is: readOnly, options: "-l,--language= -r,--line-range= --style= --pager=code! --generate-config-file!", operands: "read*", then: func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && in.operand(0) != "cache"
		}},
		{names: "tr seq yes expr factor numfmt colrm col cal ncal bc", is: readOnly, then: calculator, raw: true},
		{names: "basename dirname", is: readOnly, prints: partOfPath},
		{names: "sed gsed", is: readOnly, then: sed, only: "with no w, W or e command, and a script in the line",
			options: "-e,--expression= -f,--file=code! -i,--in-place=?! -l,--line-length= --sandbox"},
		{names: "awk gawk mawk nawk", is: readOnly, raw: true, then: awk, only: "with a program in the line that only prints"},
		{names: "jq gojq", is: readOnly, raw: true, then: jq},
		{names: "yq", is: readOnly, options: "-i,--inplace,--in-place! -s,--split-exp=! -o,--output-format= -p,--input-format= --from-file=code!", then: yq},
		{names: "xmllint", is: readOnly, options: "--xpath= -o,--output,-output=write! --shell,-shell! --schema=read", operands: "read*"},
		{names: "dos2unix unix2dos", is: fullyRead, operands: "rewrite*"},
		{names: "sponge", is: fullyRead, operands: "rewrite"},
		{names: "patch", options: "-i,--input=read -o,--output=write -d,--directory=fill -p,--strip=", operands: "rewrite read"},
		{names: "perl ruby", options: "-e,-E= -i=? -I= -M,-m=? -r=", then: editsInPlace},
		{names: "sd", is: fullyRead, options: "-f,--flags= -n=", operands: "text text rewrite*"},
		{names: "vi vim nvim nano emacs ed ex micro hx", operands: "append*", options: "-c,--cmd,--eval= -u= -S=path"},
	}
}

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
			if i += jqValues[arg]; i < len(in.args) && strings.HasSuffix(arg, "file") {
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
