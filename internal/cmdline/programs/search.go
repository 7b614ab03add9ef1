package programs

import "strings"

const contextOptions = "-e,--regexp= -f,--file=read -A,--after-context= -B,--before-context= -C,--context= -m,--max-count= -l,--files-with-matches,-L,--files-without-match "

func searchPrograms() []Row {
	return []Row{
		{Names: "grep egrep fgrep rgrep zgrep zegrep zfgrep bzgrep xzgrep", Is: ReadOnly, Then: "grep", Options: contextOptions + `-r,-R,--recursive,--dereference-recursive
			-d,--directories= -D,--devices= --include= --exclude= --exclude-dir= --exclude-from=read --label= --binary-files= --group-separator=`},
		{Names: "rg", Is: ReadOnly, Then: "grep", Options: strings.Replace(contextOptions, "-L,", "", 1) + `--files -g,--glob,--iglob= -t,--type= -T,--type-not= --type-add=
			-r,--replace= -E,--encoding= -j,--threads= -M,--max-columns= -d,--max-depth= --max-filesize= --sort= --sortr= --colors= --color= --engine=
			--context-separator= --ignore-file=read --pre=code! --pre-glob= --hostname-bin=code!`},
		{Names: "ag ack", Is: ReadOnly, Then: "grep", Options: "-A= -B= -m= -G= -l --ignore= --ignore-dir= --depth= --pager=code! --output=code! --ackrc=code!"},
		{Names: "find gfind bfs", Is: ReadOnly, Raw: true, Then: "find", Only: "with no -delete or -fprint, and only read-only commands after -exec"},
		{Names: "fd fdfind", Is: ReadOnly, Raw: true, Then: "fd", Only: "with only read-only commands after --exec"},
		{Names: "locate plocate mlocate whereis apropos whatis", Is: ReadOnly, Options: "-d,--database=read"},
	}
}
