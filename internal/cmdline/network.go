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

// sshOptions gives -i no role: the key is opened by ssh alone, and in auto by efrd.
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
			in.sshSettings()
			in.useLogin(rules.Upload, in.sshUse(in.operand(0), in.last("-P")), false)
		}},
		{names: "rsync", is: fullyRead, then: copyRemote, options: `-e,--rsh= --rsync-path= --exclude= --include= -f,--filter= --exclude-from,--include-from=read --files-from=names
			--log-file=write --password-file=read --chmod= --chown= --port= --bwlimit= --timeout= --link-dest=look --backup-dir=fill -n,--dry-run
			--delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded --remove-source-files`},
		{names: "ssh-copy-id", does: does(rules.Upload, rules.Login)},
		{names: "ftp lftp sendmail mail mailx mutt msmtp swaks", does: does(rules.Upload)},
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
		{names: "ifconfig", is: readOnly, then: ifconfig, only: "with at most an interface's name"},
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

// ifconfig sets a flag of the interface with any word that follows its name, also one with a dash.
func ifconfig(in *invocation) {
	if len(in.operands) > 0 && in.args[len(in.args)-1] != in.operands[0] {
		in.command.ReadOnly, in.command.FullyRead = false, false
	}
	readsWithAtMost(1)(in)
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
	if rules.Loopback(host) {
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
	if kind != rules.Connect {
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

func kindOfMethod(method string, otherwise rules.Kind) rules.Kind {
	switch {
	case strings.EqualFold(method, "DELETE"):
		return rules.RemoteDelete
	case sends(method):
		return rules.Upload
	}
	return otherwise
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
	if posts := in.has("-d") && !in.has("-G"); posts || fromFile || in.has("-F", "-T") {
		kind = rules.Upload
	}
	kind = kindOfMethod(in.last("-X"), kind)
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
	if in.has("--post-data", "--post-file") {
		kind = rules.Upload
	}
	kind = kindOfMethod(in.last("--method"), kind)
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
		kind, words = kindOfMethod(words[0], kind), words[1:]
	}
	if len(words) == 0 {
		return
	}
	if in.piped || slices.ContainsFunc(words[1:], func(item string) bool { return strings.ContainsAny(strings.ReplaceAll(item, "==", ""), "=@") }) {
		kind = max(kind, rules.Upload)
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
