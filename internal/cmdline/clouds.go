package cmdline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
)

func kubectl(in *invocation) {
	in.readsPrintedLogin()
	execsThere(in)
}

// engineSocket returns the socket of the engine that docker would ask, or "" if it is reached in another way.
func (in *invocation) engineSocket() string {
	host, _ := in.variable(&in.at, "DOCKER_HOST")
	if path, isSocket := strings.CutPrefix(cmp.Or(strings.Join(host, ""), "unix:///var/run/docker.sock"), "unix://"); isSocket && known(path) {
		return in.physical(path)
	}
	return ""
}

func container(in *invocation) {
	if socket := in.engineSocket(); strings.HasSuffix(socket, "/docker.sock") && rules.OnlyInquires(append([]string{in.command.Program}, in.args...)) {
		in.add(rules.Effect{Kind: rules.Socket, Part: in.part, Command: in.command, Path: socket, Implied: true})
		return
	}
	in.does(rules.Container)
	execsThere(in)
	if in.is("run|up|start|compose -d|--detach; container run -d|--detach; start") {
		in.does(rules.Detach)
	}
	// A directory that is mounted is read whole.
	for i, arg := range in.args {
		if source, _, _ := strings.Cut(strings.TrimPrefix(arg, "--volume="), ":"); i > 0 && strings.Contains(arg, ":/") && in.isFolder(source) {
			in.touch(searches, source)
		}
	}
}

// readsPrintedLogin takes a command that only prints the tool's login for a read of the file that holds it.
func (in *invocation) readsPrintedLogin() {
	if login := catalog.Named(in.command.Program).Login; login != nil && login.PrintedBy != "" && in.is(login.PrintedBy) {
		in.touch(reads, in.Places.Home+login.PrintedFrom)
	}
}

func bucketCopy(in *invocation) {
	in.readsPrintedLogin()
	if at := slices.IndexFunc(in.operands, func(word string) bool { return matchesAny("cp|sync|mv|rsync|copy|move|put", word) }); at >= 0 && in.isFolder(in.operand(at+1)) {
		in.touch(searches, in.operand(at+1))
	}
}

var destructiveQuery = regexp.MustCompile(`(?i)\b(drop\s+(database|schema|table|keyspace|owned|user|role)|truncate\s+\w|delete\s+from|flushall|flushdb)|\.(dropDatabase|drop|deleteMany)\s*\(`)

func database(in *invocation) {
	if destructiveQuery.MatchString(strings.Join(in.args, " ")) || destructiveQuery.MatchString(in.input) {
		in.does(rules.RemoteDelete)
	}
}
