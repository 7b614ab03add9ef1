package programs

import "github.com/efr-dev/efr/internal/rules"

func wrappers() []Row {
	return []Row{
		{Names: "command", Is: Wrapper, Raw: true, Then: "shellModifier"},
		{Names: "builtin noglob nocorrect exec - coproc", Is: Wrapper, Raw: true, Then: "shellModifier"},
		{Names: "env", Is: Wrapper, Raw: true, Then: "env"},
		{Names: "nice", Is: Wrapper, Options: "-n,--adjustment=", Operands: "command"},
		{Names: "timeout", Is: Wrapper, Options: "-k,--kill-after= -s,--signal=", Operands: "text command"},
		{Names: "time", Is: Wrapper, Options: "-f,--format= -o,--output=write", Operands: "command"},
		{Names: "stdbuf", Is: Wrapper, Options: "-i,--input= -o,--output= -e,--error=", Operands: "command"},
		{Names: "ionice", Is: Wrapper, Options: "-c,--class= -n,--classdata= -p,--pid=! -P,--pgid=! -u,--uid=!", Operands: "command"},
		{Names: "taskset chrt", Is: Wrapper, Options: "-p,--pid!", Operands: "text command"},
		{Names: "busybox toybox", Is: Wrapper, Options: "--install=?code", Operands: "command"},
		{Names: "xargs", Is: Wrapper, Raw: true, Then: "xargs"},
		{Names: "sh bash dash ash ksh mksh zsh rbash", Is: Wrapper, Raw: true, Then: "shell", Only: "with -c or a here-document of read-only commands"},
		{Names: "nohup", Is: Wrapper, Operands: "command", Does: does(rules.Detach)},
		{Names: "setsid", Is: Wrapper, Options: "-w,--wait", Operands: "command", Only: "with --wait", Then: "setsid"},
		{Names: "daemonize daemon start-stop-daemon", Does: does(rules.Detach), Then: "startAnywhere"},

		{Names: "fish csh tcsh nu", Options: "-c,--command=script"},
		{Names: "watch", Raw: true, Then: "watch"},
		{Names: "flock", Raw: true, Then: "flock"},
		{Names: "script", Options: "-c,--command=script", Operands: "write"},
		{Names: "strace ltrace", Options: "-o,--output=write -e= -p= -s= -u= -E= -P= -a= -b= -I= -S= -X=", Operands: "command"},
		{Names: "unbuffer chronic ifne catchsegv caffeinate systemd-inhibit dbus-run-session fakeroot eatmydata torsocks proxychains valgrind prlimit rlwrap cross-env", Operands: "command"},
		{Names: "xvfb-run", Options: "-n= -s= -e= -f= -p= -w=", Operands: "command"},
		{Names: "unshare nsenter bwrap firejail chroot setarch numactl perf gdb entr parallel sshpass direnv mise asdf nix dotenv doppler", Then: "startAnywhere"},
		{Names: "nix-shell", Options: "--run,--command=script"},
		{Names: "hyperfine", Options: "-p,--prepare=script -s,--setup=script -c,--cleanup=script -w,--warmup= -r,--runs= -n,--command-name= -S,--shell= --export-json=write --export-markdown=write --export-csv=write", Operands: "script*"},

		{Names: "sudo sudo-rs", Does: does(rules.ChangeUser), Raw: true, Then: "sudo"},
		{Names: "doas", Options: "-u= -C=", Operands: "command", Does: does(rules.ChangeUser)},
		{Names: "pkexec", Options: "-u,--user=", Operands: "command", Does: does(rules.ChangeUser)},
		{Names: "run0", Options: "-u,--user= -g,--group= -D,--chdir=cd --unit= --property= --setenv= --nice=", Operands: "command", Does: does(rules.ChangeUser)},
		{Names: "su runuser ksu", Options: "-c,--command,--session-command=script -s,--shell= -g,--group= -G= -u,--user=", Does: does(rules.ChangeUser), Then: "startAnywhere"},
		{Names: "sudoedit visudo", Operands: "rewrite*", Does: does(rules.ChangeUser)},
		{Names: "sg newgrp gosu su-exec setpriv gksu gksudo kdesu please dzdo pfexec login", Options: "-c=script", Does: does(rules.ChangeUser), Then: "startAnywhere"},
	}
}
