package cmdline

import (
	"cmp"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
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

// forge is the use of gh's login, at the host and repository that gh would pick.
func (in *invocation) forge() rules.LoginUse {
	host, _ := in.variable(&in.at, "GH_HOST")
	named, _ := in.variable(&in.at, "GH_REPO")
	use := rules.LoginUse{Kind: rules.Forge, Program: "gh", Host: strings.Join(host, ""), Args: in.operands}
	forges := in.Machine.Forges()
	switch parts := strings.Split(cmp.Or(in.last("-R"), strings.Join(named, "")), "/"); {
	case len(parts) >= 3:
		use.Host, use.Repository = parts[len(parts)-3], strings.Join(parts[len(parts)-2:], "/")
	case len(parts) == 2:
		use.Repository = strings.Join(parts, "/")
	default:
		repo := in.repository()
		// This is gh's own order, in which a fork's pull request goes to its upstream.
		for _, remote := range slices.Concat(repo.Config.Subsections("remote", "gh-resolved"), []string{"upstream", "github", "origin"}, repo.Config.Remotes()) {
			address := gitrepo.ParseAddress(repo.Config.FetchAddress(remote))
			if _, isForge := forges[address.Host]; use.Repository == "" && (isForge || address.Host == gitHub) {
				use.Host, use.Repository = address.Host, strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")
				use.Remote, use.AgentSetRemote = remote, in.setByAgent(repo, remote)
			}
		}
	}
	if hosts := slices.Collect(maps.Keys(forges)); use.Host == "" && len(hosts) == 1 {
		use.Host = hosts[0]
	}
	if use.Host = cmp.Or(use.Host, gitHub); in.is("api|gist|ssh-key|gpg-key|project; repo create|fork|delete|edit|rename|archive|sync *") || !known(use.Repository) {
		use.Repository = "" // the words name it, and the lender holds the request to those
	}
	return use
}

const gitHub = "github.com"

func mayMutate(word string) bool {
	return strings.Contains(word, "mutation") || strings.HasPrefix(word, "query=@") || (strings.HasPrefix(word, "query=") && !known(word))
}

// ghRunsGit reads the fetch that gh has git make.
func (in *invocation) ghRunsGit() {
	switch use := in.forge(); {
	case in.is("pr checkout"):
		gitChanges(in)
		in.command.Checkout = true
		in.gitFetches(use.Remote)
	case in.is("repo clone *"):
		address := "https://" + use.Host + "/"
		if in.Machine.Forges()[use.Host] == "ssh" {
			address = "git@" + use.Host + ":"
		}
		in.gitReads(address+"any", true, "")
		in.touch(fills, cmp.Or(in.operand(3), path.Base(in.operand(2))))
		in.command.PlainGit, in.command.Checkout = true, true
	}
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
	use.ThisMachine = target.ThisMachine
}
