package programs

import "github.com/efr-dev/efr/internal/rules"

func builtins() []Row {
	return []Row{
		{Names: ": true false", Is: ReadOnly, Prints: ":"},
		{Names: "type which whence where dirs jobs times sleep", Is: ReadOnly},
		{Names: "echo", Is: ReadOnly, Raw: true, Then: "echo"},
		{Names: "printf", Is: ReadOnly, Raw: true, Then: "printf"},
		{Names: "print", Is: ReadOnly, Options: "-P=?code -v=code -f=code -u= -C= -x= -X= -s,-S,-z!"},
		{Names: "pwd", Is: ReadOnly, Options: "-P", Prints: "pwd"},
		{Names: "cd chdir pushd", Is: ReadOnly, Options: "-P", Then: "changeDir"},
		{Names: "popd", Is: ReadOnly, Then: "popDir"},
		{Names: "test [", Is: ReadOnly, Raw: true, Then: "testCommand"},
		{Names: "read", Is: ReadOnly, Options: "-d= -u= -A,-a", Then: "readCommand"},
		{Names: "set", Is: ReadOnly, Raw: true, Then: "setCommand", Only: "with -e, -u, -x, -v, -o pipefail or --"},
		{Names: "setopt unsetopt shopt emulate", Raw: true, Then: "setOptions"},
		{Names: "unset", Is: ReadOnly, Options: "-f,-m!", Then: "unset"},
		{Names: "shift", Is: ReadOnly, Then: "shift"},
		{Names: "exit return break continue", Is: ReadOnly, Then: "jump"},
		{Names: "wait", Is: ReadOnly},
		{Names: "history", Is: ReadOnly, Options: "-a,-c,-d,-n,-p,-r,-s,-w!"},
		{Names: "export local declare typeset readonly integer float let getopts vared zparseopts mapfile readarray", Raw: true, Then: "declareByName"},
		{Names: "eval", Is: Wrapper, Raw: true, Then: "eval"},
		{Names: "source .", Operands: "read path*", Does: does(rules.Unread)},
		{Names: "trap", Raw: true, Then: "trap"},
		{Names: "alias", Raw: true, Then: "alias"},
		{Names: "disown", Is: FullyRead, Does: does(rules.Detach)},
	}
}
