package cmdline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

var compressedSuffixes = map[string]string{"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "lzma": ".lzma", "zstd": ".zst", "compress": ".Z"}

func compress(in *invocation) {
	for _, file := range in.operands {
		in.touch(searches, file)
		switch suffix := compressedSuffixes[in.command.Program]; {
		case in.has("-c", "-l", "-t", "-o") || file == "-":
			continue
		case in.isFolder(file) || !known(file):
			in.touch(fills, file)
			continue
		case suffix == "" || in.spells("-d|--decompress"):
			in.touch(replaces, strings.TrimSuffix(file, filepath.Ext(file)))
		default:
			in.touch(replaces, file+suffix)
		}
		if !in.has("-k") {
			in.touch(movesOut, file)
		}
	}
}

var tarOptions = programs.Compile(&programs.Row{Is: programs.ReadOnly, Options: `-c,--create,-r,--append,-u,--update,-A,--catenate,--concatenate,--delete -x,--extract,--get -t,--list
	-O,--to-stdout -f,--file= -C,--directory= -T,--files-from=names -X,--exclude-from=read --exclude= --transform,--xform= --strip-components=
	-b= -H,--format= -N,--newer= -K= -V= -L= --owner= --group= --mode= --mtime= --remove-files -P,--absolute-names --checkpoint=?
	-g,--listed-incremental=write --index-file=write --volno-file=write -I,--use-compress-program=code --to-command=code
	--checkpoint-action=code -F,--info-script,--new-volume-script=code --rsh-command=code --rmt-command=code`})

func tar(in *invocation) {
	in.args = dashedTar(in.args)
	in.leadingOptions(tarOptions)
	archive, dirs := in.last("-f"), in.values("-C")
	if _, remote := remotePath(archive); remote {
		in.copies(archive, true, false)
	}
	switch {
	case in.has("-c"):
		in.command.ReadOnly = false
		in.touch(writes, archive)
		// Each -C holds for the names after it, so a name is looked for in all of them.
		if len(dirs) == 0 || (len(in.operands) > 0 && slices.Index(in.args, in.operands[0]) < slices.IndexFunc(in.args, func(arg string) bool { return strings.HasSuffix(arg, dirs[0]) })) {
			in.pack(in.has("--remove-files"), in.operands)
		}
		for _, dir := range dirs {
			in.use("cd", in.expandHome(dir))
			in.pack(in.has("--remove-files"), in.operands)
		}
	case in.has("-x") && !in.has("-O"):
		in.touch(reads, archive)
		for _, dir := range orHere(dirs) {
			in.touch(fills, in.expandHome(dir))
		}
		if in.has("-P") {
			in.runsUnread("the archive chooses where it writes")
		}
	default:
		in.touch(reads, archive)
		in.command.ReadOnly = in.command.ReadOnly && in.has("-t", "-x")
	}
}

// dashedTar turns the old form, "czf out.tgz", into options.
func dashedTar(args []string) []string {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") || !known(args[0]) {
		return args
	}
	var dashed []string
	rest := args[1:]
	for _, letter := range args[0] {
		name := "-" + string(letter)
		dashed = append(dashed, name)
		if tarOptions.Option[name] != nil && tarOptions.Option[name].Takes && len(rest) > 0 {
			dashed, rest = append(dashed, rest[0]), rest[1:]
		}
	}
	return append(dashed, rest...)
}

func (in *invocation) pack(removes bool, files []string) {
	for _, file := range files {
		in.touch(searches, file)
		if removes {
			in.touch(movesOut, file)
		}
	}
}

func unzip(in *invocation) {
	in.touch(reads, in.operand(0))
	// A second minus, as in -l--l, takes an option back.
	undone := slices.ContainsFunc(in.args, func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.Contains(arg[1:], "-") })
	if !in.has("-l") || undone || (len(in.args) > 0 && !strings.HasPrefix(in.args[0], "-")) {
		in.touch(fills, orHere(in.values("-d"))[0])
	}
}

func zip(in *invocation) {
	in.touch(rewrites, in.operand(0))
	in.pack(in.has("-m"), in.operandsFrom(1))
}

func sevenZip(in *invocation) {
	if in.is("a|u") {
		in.touch(rewrites, in.operand(1))
		in.pack(in.spells("-sdel"), orHere(in.operandsFrom(2)))
	}
}
