package programs

func archivePrograms() []Row {
	return []Row{
		{Names: "zcat bzcat xzcat zstdcat lz4cat lzcat", Is: ReadOnly, Options: "-o=write! --rm! --files,--files0,--filelist=?names!", Operands: "read*"},
		{Names: "gzip gunzip pigz bzip2 bunzip2 xz unxz lzma zstd unzstd compress uncompress", Is: ReadOnly, Then: "compress", Only: "with -c, -l or -t, or as a filter",
			Options: "-c,--stdout,--to-stdout -l,--list -t,--test -r,--recursive -k,--keep -o=write! -S,--suffix= -T,--threads= --rm! --files,--files0,--filelist=?names!"},
		{Names: "tar bsdtar gtar", Is: ReadOnly, Raw: true, Then: "tar", Only: "with -t"},
		{Names: "unzip", Is: ReadOnly, Options: "-l,-t,-p,-v,-z,-Z,-c -d= -P= -T!", Then: "unzip", Only: "with -l, -t, -p, -v or -Z"},
		{Names: "zipinfo", Is: ReadOnly, Operands: "read text*"},
		{Names: "zip", Is: FullyRead, Options: "-m,--move -x,--exclude= -i,--include= -P= -TT,--unzip-command=code -@=?code -O,--out=write", Then: "zip"},
		{Names: "7z 7za 7zr rar", Then: "sevenZip"},
	}
}
