package programs

import "github.com/efr-dev/efr/internal/rules"

func processPrograms() []Row {
	return []Row{
		{Names: "ps", Is: ReadOnly, Raw: true, Then: "ps", Only: "without e, which shows other processes' environments"},
		{Names: "pgrep pidof", Is: ReadOnly, Options: "-F,--pidfile=read -l,--list-name,-a,--list-full,-d,--delimiter", Prints: "processIDs"},
		{Names: "pstree pwdx pmap top", Is: ReadOnly},
		{Names: "lsof", Is: ReadOnly, Options: "-D=! -t", Prints: "lsof"},
		{Names: "kill", Is: FullyRead, Raw: true, Then: "kill"},
		{Names: "pkill killall skill", Is: FullyRead, Then: "killByName", Options: "-f,--full -x,--exact -v,--inverse -r,--regexp -s,--signal= -u,-U,--user,--uid,--euid= -P,--parent= -g= -t= -F,--pidfile=read"},
		{Names: "killall5", Does: does(rules.Control)},
		{Names: "tmux", Raw: true, Then: "tmux"},
		{Names: "screen", Raw: true, Then: "screen"},
		{Names: "pm2 forever", Signs: []Sign{{"start|restart|startup|resurrect", does(rules.Detach)}}},
		{Names: "efr", Options: "--mode= --profile= --cwd=", Operands: "text*", Then: "efr"},
		{Names: "efrd efr-sandbox", Does: does(rules.Control)},
	}
}
