package cmdline

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

const sshOptions = "-i=read -F=code -o= -J= -c= -l= "

func networkPrograms() []program {
	return []program{
		{names: "curl", is: fullyRead, then: curl, options: `-d,--data,--data-ascii,--data-binary,--data-raw,--data-urlencode,--json= -F,--form,--form-string= -T,--upload-file=read
			-X,--request= -G,--get -o,--output= --output-dir= -O,--remote-name,--remote-name-all -D,--dump-header=write -c,--cookie-jar=write -b,--cookie=path --trace,--trace-ascii,--stderr=write
			-K,--config=code -H,--header= -A,--user-agent= -e,--referer= -u,--user= -m,--max-time= --connect-timeout= --retry= --retry-delay= --retry-max-time= --max-redirs=
			-w,--write-out= -x,--proxy=url --noproxy= -r,--range= -C,--continue-at= -z= --limit-rate= --max-filesize= --proto= --resolve= --connect-to= --oauth2-bearer=
			--url= -E,--cert=path --key=read --cacert=read -n,--netrc,--netrc-optional --netrc-file=read --unix-socket= --head --create-dirs`},
		{names: "wget", is: fullyRead, then: wget, options: `-O,--output-document=write -o,--output-file,-a,--append-output=write -P,--directory-prefix= -i,--input-file=names --spider
			--post-data,--body-data= --post-file,--body-file=read --method= --header= -U,--user-agent= -T,--timeout= -t,--tries= -w,--wait= -l,--level= -A= -R= -e,--execute=code
			--config=code --use-askpass=code --user= --password= --load-cookies=read --save-cookies=write -b,--background`},
		{names: "http https xh xhs httpie", options: "-o,--output=write -a,--auth=", then: httpie},
		{names: "ssh autossh mosh", raw: true, then: ssh},
		{names: "scp", is: fullyRead, options: sshOptions + "-P= -S=code -D=code", then: copyRemote},
		{names: "sftp", options: sshOptions + "-P= -S=code -D=code -b=read", then: func(in *invocation) {
			host, _, _ := remotePath(in.operand(0) + ":")
			in.sshSettings()
			in.logIn(host, true)
		}},
		{names: "rsync", is: fullyRead, then: copyRemote, options: `-e,--rsh= --rsync-path= --exclude= --include= -f,--filter= --exclude-from,--include-from=read --files-from=names
			--log-file=write --password-file=read --chmod= --chown= --port= --bwlimit= --timeout= --link-dest=look --backup-dir=fill -n,--dry-run
			--delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded --remove-source-files`},
		{names: "ssh-copy-id ftp lftp sendmail mail mailx mutt msmtp swaks", does: does(rules.Upload)},
		{names: "ssh-add", does: does(rules.Login)},
		{names: "ssh-keygen", options: "-f=path -t= -b= -C= -N=", then: func(in *invocation) {
			if !in.has("-f") {
				in.touch(looks, in.Places.Home+"/.ssh")
			}
		}},
		{names: "gpg", signs: []sign{{"-s|-b|-d|--sign|--detach-sign|--clearsign|--clear-sign|--decrypt", does(rules.Login)}}, then: func(in *invocation) {
			if in.is("--export-secret-keys|--export-secret-key|--export-secret-subkeys") {
				in.touch(searches, in.Places.Home+"/.gnupg")
			}
		}},
		{names: "pass gopass", then: opensSecret("/.password-store")},
		{names: "secret-tool keyring", then: opensSecret("/.local/share/keyrings")},
		{names: "nc ncat netcat telnet", options: "-l,--listen -z -w= -p= -s= -q= -i= -e,--exec=code -c,--sh-exec=script -U,--unixsock", then: netcat},
		{names: "ping ping6 traceroute tracepath mtr dig host nslookup whois nmap", does: does(rules.Connect)},
		{names: "ip", is: readOnly, options: "-n,-netns=! -f,-family= -b,-batch=code! -br,-brief -force!", then: ip, only: "when it only shows"},
		{names: "ss", is: readOnly, options: "-K,--kill! -D,--diag=write! -F,--filter=read"},
		{names: "netstat", is: readOnly},
		{names: "ifconfig", is: readOnly, then: readsWithAtMost(1), only: "with at most an interface's name"},
		{names: "route arp", is: readOnly, options: "-d,-s,-f,--delete,--set,--file!", then: readsWithAtMost(0), only: "with no operand"},
	}
}

// opensSecret serves programs whose whole job is to print from a secret below the home.
func opensSecret(place string) func(*invocation) {
	return func(in *invocation) { in.touch(reads, in.Places.Home+place) }
}

func readsWithAtMost(operands int) func(*invocation) {
	return func(in *invocation) {
		if len(in.operands) > operands {
			in.command.ReadOnly, in.command.FullyRead = false, false
		}
	}
}

func ip(in *invocation) {
	if len(in.operands) > 1 && !in.is("* show|list|ls|get|sh") {
		in.command.ReadOnly, in.command.FullyRead = false, false
	}
	if in.is("netns exec") {
		in.start(in.operandsFrom(3))
	}
}

var schemePorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21", "git": "9418", "ssh": "22", "sftp": "22"}

// hostOfURL returns "host:port", or "" if that cannot be told.
func hostOfURL(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		scheme, rest = "http", address
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	parsed, err := url.Parse("//" + strings.ReplaceAll(rest[strings.LastIndexByte(rest, '@')+1:], anyNumber, "0"))
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	host := strings.ToLower(parsed.Hostname())
	if port := cmp.Or(parsed.Port(), schemePorts[strings.ToLower(scheme)]); port != "" {
		return net.JoinHostPort(host, port)
	}
	return host
}

// reach records a connection. What a line sends to its own loopback goes to no other machine.
func (in *invocation) reach(kind rules.Kind, host string) {
	if kind == rules.Upload && rules.Loopback(host) {
		kind = rules.Connect
	}
	in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Host: host})
}

func (in *invocation) reachURL(kind rules.Kind, address string) {
	if len(address) < 5 || !strings.EqualFold(address[:5], "file:") {
		in.reach(kind, hostOfURL(address))
		return
	}
	how := reads
	if kind == rules.Upload {
		how = writes
	}
	if parsed, err := url.Parse(address); err == nil && !strings.ContainsAny(address, "{[") {
		in.touch(how, parsed.Path)
	} else {
		in.touch(how, anyText)
	}
}

func sends(method string) bool {
	return !slices.Contains([]string{"", "GET", "HEAD", "OPTIONS"}, strings.ToUpper(method))
}

func curl(in *invocation) {
	kind, fromFile := rules.Connect, false
	for _, value := range slices.Concat(in.values("-d"), in.values("-F"), in.values("-H"), in.values("-w")) {
		name, file, found := strings.Cut(strings.Replace(value, "=<", "=@", 1), "@")
		if file, _, _ = strings.Cut(file, ";"); found && (name == "" || !strings.ContainsAny(strings.TrimSuffix(name, "="), `=:"' `)) {
			in.touch(reads, in.expandHome(strings.Trim(file, `"`)))
			fromFile = true
		}
	}
	if in.has("-d") && !in.has("-G") || fromFile || in.has("-F", "-T") || sends(in.last("-X")) {
		kind = rules.Upload
	}
	if in.has("-n") {
		in.does(rules.Login)
	}
	dir := in.last("--output-dir")
	for _, file := range in.values("-o") {
		in.touch(writes, path.Join(dir, in.expandHome(file)))
	}
	if socket := in.last("--unix-socket"); socket != "" {
		in.socket(socket)
		return
	}
	for _, address := range slices.Concat(in.operands, in.values("--url")) {
		if in.reachURL(kind, address); in.has("-O") {
			in.touch(writes, path.Join(dir, downloadName(address)))
		}
	}
}

func downloadName(address string) string {
	address, _, _ = strings.Cut(address, "?")
	if _, rest, _ := strings.Cut(strings.Replace(address, "://", "", 1), "/"); strings.Trim(rest, "/.") != "" {
		return path.Base(rest)
	}
	return "index.html"
}

func wget(in *invocation) {
	kind := rules.Connect
	if in.has("--post-data", "--post-file") || sends(in.last("--method")) {
		kind = rules.Upload
	}
	if in.has("-b") {
		in.does(rules.Detach)
	}
	for _, address := range in.operands {
		in.reachURL(kind, address)
		if !in.has("-O", "--spider") {
			how := appends
			how.needsParent = true // it picks another name for a file that is there
			in.touch(how, path.Join(in.expandHome(in.last("-P")), downloadName(address)))
		}
	}
}

func httpie(in *invocation) {
	words, kind := in.operands, rules.Connect
	if len(words) > 1 && words[0] == strings.ToUpper(words[0]) && !strings.ContainsAny(words[0], ":.") {
		if sends(words[0]) {
			kind = rules.Upload
		}
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	if in.piped || slices.ContainsFunc(words[1:], func(item string) bool { return strings.ContainsAny(strings.ReplaceAll(item, "==", ""), "=@") }) {
		kind = rules.Upload
	}
	if strings.HasPrefix(words[0], ":") {
		words = []string{"localhost" + words[0]}
	}
	in.reachURL(kind, words[0])
}

func (in *invocation) socket(word string) {
	if found, ok := in.locate(word, true); ok && !in.Places.SandboxWrites(found.Path) {
		in.add(in.effectOn(access{kind: rules.Socket}, found))
	}
}

func netcat(in *invocation) {
	switch host := net.JoinHostPort(strings.ToLower(in.operand(0)), in.operand(1)); {
	case in.has("-l") || len(in.operands) == 0:
	case in.has("-U"):
		in.socket(in.operand(0))
	case !known(host):
		in.does(rules.Upload)
	case in.has("-z"):
		in.reach(rules.Connect, host)
	default:
		in.reach(rules.Upload, host)
	}
}

// remotePath splits "user@host:path", as scp, rsync and git read it.
func remotePath(word string) (host, file string, ok bool) {
	if strings.Contains(word, "://") {
		return hostOfURL(word), "", true
	}
	host, file, ok = strings.Cut(word, ":")
	if !ok || host == "" || strings.Contains(host, "/") {
		return "", word, false
	}
	if host = strings.ToLower(host[strings.LastIndexByte(host, '@')+1:]); !known(host) {
		host = ""
	}
	return host, file, true
}

// logIn records a use of the user's SSH keys, which may also send data.
func (in *invocation) logIn(host string, sendsData bool) {
	kind := rules.Login
	if sendsData {
		kind = rules.Upload
	}
	in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Host: host})
}

func (in *invocation) sshSettings() {
	for _, setting := range in.values("-o") {
		key, value, _ := strings.Cut(strings.Replace(setting, " ", "=", 1), "=")
		if key = strings.ToLower(key); strings.Contains(key, "command") || strings.Contains(key, "provider") || key == "include" || !known(key) {
			in.runsUnread("the option makes ssh run other code")
		}
		in.mention(value)
	}
}

var sshClient = beforeCommand(sshOptions + "-p= -L= -R= -D= -W= -b= -E=write -e= -m= -O= -Q= -S= -w= -B= -I=code -f")

func ssh(in *invocation) {
	words := in.leadingOptions(sshClient)
	if len(words) == 0 {
		return
	}
	host, _, _ := remotePath(words[0] + ":")
	// More options may follow the host.
	before := in.options
	in.parse(sshClient, words[1:])
	in.options = append(in.options, before...)
	in.sshSettings()
	in.logIn(host, true)
	if in.has("-f") {
		in.does(rules.Detach)
	}
}

func copyRemote(in *invocation) {
	in.sshSettings()
	if shell := strings.Fields(in.last("-e")); len(shell) > 0 {
		if shell[0] != "ssh" || strings.Contains(strings.ToLower(in.last("-e")), "command") {
			in.runsUnread("it runs another program to connect")
		}
		in.useAll("path", shell[1:])
	}
	if len(in.operands) == 0 {
		return
	}
	sources, dest := in.operands[:max(len(in.operands)-1, 1)], in.operandsFrom(max(len(in.operands)-1, 1))
	for _, source := range sources {
		if host, _, remote := remotePath(source); remote {
			in.logIn(host, false)
		} else {
			in.pack(in.has("--remove-source-files"), []string{source})
		}
		if len(dest) > 0 && !in.has("-n") {
			in.arrive(source, dest[0])
		}
	}
}

// arrive records where scp or rsync puts one source.
func (in *invocation) arrive(source, dest string) {
	if host, _, remote := remotePath(dest); remote {
		in.logIn(host, true)
		return
	}
	_, name, _ := remotePath(source)
	if !strings.HasSuffix(name, "/") && known(name) && (in.isFolder(dest) || in.isFolder(source) || strings.HasSuffix(dest, "/")) {
		dest += "/" + path.Base(name)
	}
	if in.isFolder(dest) || in.isFolder(source) {
		in.touch(fills, dest)
	} else {
		in.touch(rewrites, dest)
	}
	if in.has("--delete") {
		found, _ := in.locate(dest, true)
		in.touch(deletes, in.markPaths([]string{dest}, filter{some: !found.Folder || !in.Places.GuardsFolder(found.Path)}))
	}
}
