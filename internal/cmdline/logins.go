package cmdline

import (
	"net"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// loginFor returns the login that an effect of the command needs, or nil if efr knows none.
func (in *invocation) loginFor(kind rules.Kind) *rules.LoginUse {
	program := in.command.Program
	if _, listed := rules.LoginTools[program]; !listed || !slices.Contains([]rules.Kind{rules.Login, rules.Upload, rules.Publish, rules.RemoteDelete}, kind) {
		return nil
	}
	prints := in.is("auth token; auth status --show-token|-t; auth git-credential")
	changes := !prints && in.is("login|logout|adduser; auth|sso login|logout|refresh|switch|setup-git")
	var use rules.LoginUse
	if program == "gh" && !prints && !changes {
		use = in.forge()
	} else {
		use = in.Machine.ToolLogin(program)
	}
	use.Write, use.Deletes, use.Prints, use.Changes = kind != rules.Login, kind == rules.RemoteDelete, prints, changes
	return &use
}

// useLogin records an effect that needs a lent login.
func (in *invocation) useLogin(kind rules.Kind, use *rules.LoginUse, implied bool) {
	host := strings.ToLower(use.Host)
	if use.Port != "" {
		host = net.JoinHostPort(host, use.Port)
	}
	if !known(host) {
		host = ""
	}
	in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Host: host, Login: use, Implied: implied})
}

// overSSH fills in where the user's ssh config really leads.
func (in *invocation) overSSH(use *rules.LoginUse) {
	target := in.Machine.SSHTarget(use.User, use.Host, use.Port)
	if target.Host != strings.ToLower(use.Host) {
		use.Address = net.JoinHostPort(target.Host, target.Port)
	}
	use.ThisMachine, use.ServerIsHere = target.ThisMachine, target.ThisMachine
}
