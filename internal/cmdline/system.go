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
