package programs

import "github.com/efr-dev/efr/internal/rules"

func systemPrograms() []Row {
	return []Row{
		{Names: "uname arch id groups users logname tty uptime free vmstat iostat mpstat lscpu lsmem lsusb lspci lsmod lsb_release locale getconf printenv hostid tput clear uuidgen ipcs", Is: ReadOnly},
		{Names: "who w pinky", Is: ReadOnly},
		{Names: "last", Is: ReadOnly, Options: "-f,--file=read -n="},
		{Names: "whoami", Is: ReadOnly, Prints: "whoami"},
		{Names: "nproc", Is: ReadOnly, Prints: "nproc"},
		{Names: "df", Is: ReadOnly, Options: "-t,--type= -x,--exclude-type= -B,--block-size=", Operands: "look*"},
		{Names: "lsblk findmnt lsns lslocks", Is: ReadOnly, Options: "-F,--tab-file=read"},
		{Names: "getent", Is: ReadOnly, Only: "but for the shadow files and host names", Then: "getent"},
		{Names: "date", Is: ReadOnly, Options: "-s,--set=! -d,--date= -r,--reference=look -f,--file=read -I,--iso-8601=?", Then: "date", Only: "unless it sets the clock"},
		{Names: "hostname", Is: ReadOnly, Options: "-F,--file=read! -b,--boot!", Then: "hostname", Only: "with no operand"},
		{Names: "mount", Is: ReadOnly, Options: "-t,--types= -a,--all! -o,--options=! -L,--label,-U,--uuid,--source,--target=!", Operands: "path*", Then: "mount", Only: "with no operand"},
		{Names: "dmesg", Is: ReadOnly, Options: "-c,--read-clear! -C,--clear! -D,--console-off! -E,--console-on! -n,--console-level=! -F,--file=read -l,--level= -f,--facility="},
		{Names: "sysctl", Is: ReadOnly, Options: "-w,--write! -p,-f,--load=?! --system!", Only: "with no assignment", Then: "sysctl"},
		{Names: "journalctl", Is: ReadOnly, Options: `-u,--unit= -n,--lines=? -p,--priority= -S,--since= -U,--until= -o,--output= -g,--grep= -t,--identifier= --file=read -D,--directory=search
			--vacuum-size,--vacuum-time,--vacuum-files=! --rotate! --flush! --sync! --relinquish-var,--smart-relinquish-var! --setup-keys! --update-catalog! --cursor-file=write! --cursor= --user`},
		{Names: "systemctl", Options: "--user -t,--type= -p,--property= -n,--lines= -o,--output= --state= -s,--signal= -H,--host= -M,--machine=", Then: "systemctl", Signs: []Sign{
			{"enable|reenable|link|preset|preset-all|add-wants|add-requires|edit|start|restart|reload-or-restart|set-environment|import-environment", does(rules.Outlive)},
			{"poweroff|reboot|halt|kexec|soft-reboot|isolate|rescue|emergency|exit", does(rules.Outlive)},
		}},
		{Names: "service", Signs: []Sign{{"* start|restart", does(rules.Outlive)}}, Then: "usesBus"},
		{Names: "shutdown reboot poweroff halt", Does: does(rules.Outlive)},
		{Names: "loginctl", Signs: []Sign{{"enable-linger", does(rules.Outlive)}}, Then: "usesBus"},
		{Names: "machinectl", Signs: []Sign{{"shell|login", does(rules.ChangeUser)}}, Then: "usesBus"},
		{Names: "hostnamectl timedatectl localectl resolvectl networkctl busctl nmcli bluetoothctl upower systemd-analyze udisksctl powerprofilesctl", Options: "--user", Then: "usesBus"},
		{Names: "notify-send gsettings dconf playerctl", Then: "notify-send"},
		{Names: "systemd-run", Operands: "command", Does: does(rules.Outlive), Then: "systemdRun", Options: `--user -u,--unit= -p,--property= -E,--setenv= --uid= --gid= --description= --slice=
			--working-directory=cd --on-active,--on-boot,--on-calendar,--on-startup,--on-unit-active= --timer-property= -M= -H=`},
		{Names: "crontab", Options: "-l -u=", Operands: "read", Then: "crontab"},
		{Names: "at batch", Options: "-f=read -l -q= -t=", Operands: "text*", Then: "at"},
		{Names: "chsh passwd", Does: does(rules.ChangeUser)},
	}
}
