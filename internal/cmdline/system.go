package cmdline

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

const systemBus = "/run/dbus/system_bus_socket"

// seesMachine lists the programs that report on the machine itself.
var seesMachine = setOf("ps pgrep pidof pstree top lsof ss netstat ip ifconfig route du df who w findmnt mount")

func systemPrograms() []program {
	return []program{
		{names: "uname arch id groups users logname tty uptime free vmstat iostat mpstat lscpu lsmem lsusb lspci lsmod lsb_release locale getconf printenv hostid tput clear uuidgen ipcs", is: readOnly},
		{names: "who w pinky", is: readOnly},
		{names: "last", is: readOnly, options: "-f,--file=read -n="},
		{names: "whoami", is: readOnly, prints: func(*invocation) string { return anyName }},
		{names: "nproc", is: readOnly, prints: func(*invocation) string { return anyNumber }},
		{names: "df", is: readOnly, options: "-t,--type= -x,--exclude-type= -B,--block-size=", operands: "look*"},
		{names: "lsblk findmnt lsns lslocks", is: readOnly, options: "-F,--tab-file=read"},
		{names: "getent", is: readOnly, only: "but for the shadow files and host names", then: getent},
		{names: "date", is: readOnly, options: "-s,--set=! -d,--date= -r,--reference=look -f,--file=read -I,--iso-8601=?", then: date, only: "unless it sets the clock"},
		{names: "hostname", is: readOnly, options: "-F,--file=read! -b,--boot!", then: readsWithAtMost(0), only: "with no operand"},
		{names: "mount", is: readOnly, options: "-t,--types= -a,--all! -o,--options=! -L,--label,-U,--uuid,--source,--target=!", operands: "path*", then: readsWithAtMost(0), only: "with no operand"},
		{names: "dmesg", is: readOnly, options: "-c,--read-clear! -C,--clear! -D,--console-off! -E,--console-on! -n,--console-level=! -F,--file=read -l,--level= -f,--facility="},
		{names: "sysctl", is: readOnly, options: "-w,--write! -p,-f,--load=?! --system!", only: "with no assignment", then: func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && !strings.Contains(strings.Join(in.operands, ""), "=")
			in.command.FullyRead = in.command.ReadOnly
		}},
		{names: "journalctl", is: readOnly, options: `-u,--unit= -n,--lines=? -p,--priority= -S,--since= -U,--until= -o,--output= -g,--grep= -t,--identifier= --file=read -D,--directory=search
			--vacuum-size,--vacuum-time,--vacuum-files=! --rotate! --flush! --sync! --relinquish-var,--smart-relinquish-var! --setup-keys! --update-catalog! --cursor-file=write! --cursor= --user`},
		{names: "systemctl", options: "--user -t,--type= -p,--property= -n,--lines= -o,--output= --state= -s,--signal= -H,--host= -M,--machine=", then: systemctl, signs: []sign{
			{"enable|reenable|link|preset|preset-all|add-wants|add-requires|edit|start|restart|reload-or-restart|set-environment|import-environment", does(rules.Outlive)},
			{"poweroff|reboot|halt|kexec|soft-reboot|isolate|rescue|emergency|exit", does(rules.Outlive)},
		}},
		{names: "service", signs: []sign{{"* start|restart", does(rules.Outlive)}}, then: usesBus},
		{names: "shutdown reboot poweroff halt", does: does(rules.Outlive)},
		{names: "loginctl", signs: []sign{{"enable-linger", does(rules.Outlive)}}, then: usesBus},
		{names: "machinectl", signs: []sign{{"shell|login", does(rules.ChangeUser)}}, then: usesBus},
		{names: "hostnamectl timedatectl localectl resolvectl networkctl busctl nmcli bluetoothctl upower systemd-analyze udisksctl powerprofilesctl", options: "--user", then: usesBus},
		{names: "notify-send gsettings dconf playerctl", then: func(in *invocation) { in.impliedSocket(in.runtimeDir() + "/bus") }},
		{names: "systemd-run", operands: "command", does: does(rules.Outlive), then: systemdRun, options: `--user -u,--unit= -p,--property= -E,--setenv= --uid= --gid= --description= --slice=
			--working-directory=cd --on-active,--on-boot,--on-calendar,--on-startup,--on-unit-active= --timer-property= -M= -H=`},
		{names: "crontab", options: "-l -u=", operands: "read", then: func(in *invocation) {
			if in.has("-l") {
				in.does(rules.Login) // only its setgid program may read the table
			} else {
				in.does(rules.Outlive)
			}
		}},
		{names: "at batch", options: "-f=read -l -q= -t=", operands: "text*", then: func(in *invocation) {
			if !in.has("-l") {
				in.does(rules.Outlive)
				in.runScript(in.input, posixShell)
			}
		}},
		{names: "chsh passwd", does: does(rules.ChangeUser)},
	}
}

func getent(in *invocation) {
	switch {
	case in.is("shadow|gshadow"):
		in.touch(reads, "/etc/"+in.operand(0))
	case !in.is("passwd|group|services|protocols"):
		in.does(rules.Connect)
	}
}

func date(in *invocation) {
	format := cmp.Or(in.operand(0), "+ ")
	switch {
	case format[0] != '+':
		in.command.ReadOnly, in.command.FullyRead = false, false
	case strings.Trim(format[1:], "%YmdHMSsNyj") == "" && !in.has("-f"):
		in.output = anyNumber
	case strings.Trim(format[1:], "%YmdHMSsNyjFTZ_-:.") == "" && format[1] == '%':
		in.output = anyName
	}
}

func (in *invocation) runtimeDir() string {
	return cmp.Or(in.Places.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+strconv.Itoa(os.Getuid()))
}

func (in *invocation) impliedSocket(path string) {
	in.add(rules.Effect{Kind: rules.Socket, Part: in.part, Command: in.command, Path: in.physical(path), Implied: true})
}

func usesBus(in *invocation) {
	if in.has("--user") {
		in.impliedSocket(in.runtimeDir() + "/bus")
	} else {
		in.impliedSocket(systemBus)
	}
}

func systemctl(in *invocation) {
	usesBus(in)
	namesUnit := slices.ContainsFunc(in.operandsFrom(1), func(unit string) bool { return matchesAny("efr|efrd|efr.*|efrd.*|efr\\*|efrd\\*", unit) })
	if namesUnit && !in.is("status|show|cat|is-*|list-*") {
		in.does(rules.Control)
	}
}

func systemdRun(in *invocation) {
	if !in.has("--user") { // the system's manager runs it as root
		in.does(rules.ChangeUser)
	}
}
