package programs

const copyOptions = "-t,--target-directory= -T,--no-target-directory -S,--suffix= -n,--no-clobber "

func filePrograms() []Row {
	return []Row{
		{Names: "ls dir vdir", Is: ReadOnly, Options: "-R,--recursive -I,--ignore= --hide= -w,--width= -T,--tabsize= --sort= --time-style=", Then: "ls"},
		{Names: "eza exa lsd", Is: ReadOnly, Options: "-R,--recurse,--recursive,-T,--tree -L,--level,--depth= -I,--ignore-glob= -s,--sort=", Then: "ls"},
		{Names: "tree", Is: ReadOnly, Options: "-L= -P= -I= -H= -T= --charset= --filelimit= --sort= -o=write! -R! --fromfile=?names!", Then: "tree"},
		{Names: "du", Is: ReadOnly, Then: "du", Options: `-s,--summarize -d,--max-depth= -B,--block-size= -t,--threshold= --exclude=
			-X,--exclude-from=read --files0-from=names!`},
		{Names: "stat", Is: ReadOnly, Options: "-c,--format= --printf=", Operands: "look*"},
		{Names: "file", Is: ReadOnly, Options: "-f,--files-from=names! -m,--magic-file=read -F,--separator= -e,--exclude= -P= -C,--compile!", Operands: "read*"},
		{Names: "realpath readlink", Is: ReadOnly, Options: "--relative-to= --relative-base= -f,--canonicalize,-e,-m", Operands: "look*", Prints: "realPath"},
		{Names: "namei lsattr getfacl getfattr getcap pathchk mountpoint", Is: ReadOnly, Operands: "look*"},
		{Names: "readelf nm size objdump", Is: ReadOnly, Options: "--plugin=code! -j,--section= -M=", Operands: "read*", Then: "responseFiles"},
		{Names: "pdfinfo", Is: ReadOnly, Operands: "read*"},
		{Names: "cloc tokei scc", Is: ReadOnly, Options: "-o,--out,--output,--report-file=write! --exclude-dir= --extract-with=code! --strip-comments=! --sql=! --list-file=names!", Operands: "search*."},

		{Names: "rm unlink srm", Is: FullyRead, Options: "-r,-R,--recursive", Then: "remove"},
		{Names: "rmdir", Is: FullyRead, Operands: "rmdir*"},
		{Names: "shred wipe", Is: FullyRead, Options: "-n,--iterations= -s,--size= --random-source=read", Operands: "write*"},
		{Names: "trash trash-put rimraf del-cli", Operands: "delete*"},
		{Names: "mkdir", Is: FullyRead, Options: "-m,--mode= -p,--parents", Operands: "mkdir*"},
		{Names: "mkfifo mknod", Is: FullyRead, Options: "-m,--mode=", Operands: "replace"},
		{Names: "touch", Is: FullyRead, Options: "-d,--date= -t= -r,--reference=look", Operands: "append*"},
		{Names: "truncate", Is: FullyRead, Options: "-s,--size= -r,--reference=look", Operands: "write*"},
		{Names: "fallocate", Is: FullyRead, Options: "-l,--length= -o,--offset=", Operands: "write*"},
		{Names: "mktemp", Is: FullyRead, Options: "-d,--directory -p= --tmpdir=? -t --suffix=", Then: "mktemp"},
		{Names: "cp", Is: FullyRead, Options: copyOptions + "-r,-R,--recursive,-a,--archive -s,--symbolic-link,-l,--link --parents", Then: "transfer"},
		{Names: "mv", Is: FullyRead, Options: copyOptions, Then: "transfer"},
		{Names: "ln link", Is: FullyRead, Options: "-t,--target-directory= -T,--no-target-directory,-n,--no-dereference -S,--suffix= -s,--symbolic -r,--relative", Then: "link"},
		{Names: "install", Is: FullyRead, Options: copyOptions + "-d,--directory -m,--mode= -o,--owner= -g,--group= --strip-program=code", Then: "transfer"},
		{Names: "chmod chown chgrp chattr", Is: FullyRead, Options: "-R,--recursive --reference=look", Then: "changeMode"},
		{Names: "setfacl", Is: FullyRead, Options: "-R,--recursive -m,--modify,-x,--remove,--set= --restore=names", Then: "changeMode"},
		{Names: "rename", Operands: "text rewrite*"},
		{Names: "split", Is: FullyRead, Options: "-a= -b,--bytes= -C= -l,--lines= -n,--number= -t= --filter=script", Operands: "read replace."},
		{Names: "dd", Is: FullyRead, Raw: true, Then: "dd"},
		{Names: "mkfs mke2fs mkswap wipefs blkdiscard sgdisk sfdisk", Operands: "write*"},
	}
}
