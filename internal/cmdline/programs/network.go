package programs

import "github.com/efr-dev/efr/internal/rules"

// SSHOptions gives -i no role: the key is opened by ssh alone, and in auto by efrd.
const SSHOptions = "-i=read -F=code -o= -J= -c= -l= "

func networkPrograms() []Row {
	return []Row{
		{Names: "curl", Is: FullyRead, Then: "curl", Options: `-d,--data,--data-ascii,--data-binary,--data-raw,--data-urlencode,--json= -F,--form,--form-string= -T,--upload-file=read
			-X,--request= -G,--get -o,--output= --output-dir= -O,--remote-name,--remote-name-all -D,--dump-header=write -c,--cookie-jar=write -b,--cookie=path --trace,--trace-ascii,--stderr=write
			-K,--config=code -H,--header= -A,--user-agent= -e,--referer= -u,--user= -m,--max-time= --connect-timeout= --retry= --retry-delay= --retry-max-time= --max-redirs=
			-w,--write-out= -x,--proxy=url --noproxy= -r,--range= -C,--continue-at= -z= --limit-rate= --max-filesize= --proto= --resolve= --connect-to= --oauth2-bearer=
			--url= -E,--cert=path --key=read --cacert=read -n,--netrc,--netrc-optional --netrc-file=read --unix-socket= --head --create-dirs`},
		{Names: "wget", Is: FullyRead, Then: "wget", Options: `-O,--output-document=write -o,--output-file,-a,--append-output=write -P,--directory-prefix= -i,--input-file=names --spider
			--post-data,--body-data= --post-file,--body-file=read --method= --header= -U,--user-agent= -T,--timeout= -t,--tries= -w,--wait= -l,--level= -A= -R= -e,--execute=code
			--config=code --use-askpass=code --user= --password= --load-cookies=read --save-cookies=write -b,--background`},
		{Names: "http https xh xhs httpie", Options: "-o,--output=write -a,--auth=", Then: "httpie"},
		{Names: "ssh autossh mosh", Raw: true, Then: "ssh"},
		{Names: "scp", Is: FullyRead, Options: SSHOptions + "-P= -S=code -D=code", Then: "copyRemote"},
		{Names: "sftp", Options: SSHOptions + "-P= -S=code -D=code -b=read", Then: "sftp"},
		{Names: "rsync", Is: FullyRead, Then: "copyRemote", Options: `-e,--rsh= --rsync-path= --exclude= --include= -f,--filter= --exclude-from,--include-from=read --files-from=names
			--log-file=write --password-file=read --chmod= --chown= --port= --bwlimit= --timeout= --link-dest=look --backup-dir=fill -n,--dry-run
			--delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded --remove-source-files`},
		{Names: "ssh-copy-id", Does: does(rules.Upload, rules.Login)},
		{Names: "ftp lftp sendmail mail mailx mutt msmtp swaks", Does: does(rules.Upload)},
		{Names: "ssh-add", Does: does(rules.Login)},
		{Names: "ssh-keygen", Options: "-f=path -t= -b= -C= -N=", Then: "ssh-keygen"},
		{Names: "gpg", Signs: []Sign{{"-s|-b|-d|--sign|--detach-sign|--clearsign|--clear-sign|--decrypt", does(rules.Login)}}, Then: "gpg"},
		{Names: "pass gopass", Then: "pass"},
		{Names: "secret-tool keyring", Then: "secret-tool"},
		{Names: "nc ncat netcat telnet", Options: "-l,--listen -z -w= -p= -s= -q= -i= -e,--exec=code -c,--sh-exec=script -U,--unixsock", Then: "netcat"},
		{Names: "ping ping6 traceroute tracepath mtr dig host nslookup whois nmap", Does: does(rules.Connect)},
		{Names: "ip", Is: ReadOnly, Options: "-n,-netns=! -f,-family= -b,-batch=code! -br,-brief -force!", Then: "ip", Only: "when it only shows"},
		{Names: "ss", Is: ReadOnly, Options: "-K,--kill! -D,--diag=write! -F,--filter=read"},
		{Names: "netstat", Is: ReadOnly},
		{Names: "ifconfig", Is: ReadOnly, Then: "ifconfig", Only: "with at most an interface's name"},
		{Names: "route arp", Is: ReadOnly, Options: "-d,-s,-f,--delete,--set,--file!", Then: "route", Only: "with no operand"},
	}
}
