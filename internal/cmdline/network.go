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
		file, _, _ = strings.Cut(file, ";")
		if found && (name == "" || !strings.ContainsAny(strings.TrimSuffix(name, "="), `=:"' `)) {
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
		in.reachURL(kind, address)
		if in.has("-O") {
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
