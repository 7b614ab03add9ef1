package cmdline

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

func gitRemoteVerbs() []program {
	const fetchOptions = "--upload-pack=code --depth= -j,--jobs= -o,--server-option= --all "
	return []program{
		{names: "push", then: gitPush, options: `-f,--force,--mirror,-d,--delete,--prune --force-with-lease=? --receive-pack,--exec=code -o,--push-option= --repo=
			--no-verify`},
		{names: "fetch pull", options: fetchOptions + "-s,--strategy= -X=", then: func(in *invocation) {
			gitChanges(in)
			in.gitFetches(in.operand(0))
		}},
		{names: "ls-remote", options: fetchOptions, then: func(in *invocation) { in.gitFetches(in.operand(0)) }},
		{names: "clone", then: gitClone, options: `-u,--upload-pack=code -c,--config=code --template=code -b,--branch= -o,--origin= --depth= -j,--jobs= --filter=
			--reference=path --separate-git-dir=fill`},
		{names: "remote", is: readOnly, options: "-t= -m= -n", then: gitRemote, only: "when it only lists, or with get-url"},
		{names: "submodule", is: readOnly, options: "-b,--branch= --name= --depth= -j,--jobs=", then: gitSubmodule, only: "with status or summary"},
	}
}

// gitSetting returns a value of git's config, by a key whose section and name are in lower case. Git
// itself is asked, since includes and conditions decide it. Reading its config runs no code.
func (in *invocation) gitSetting(key string) string {
	for _, setting := range slices.Backward(in.overrides) {
		if name, value, hasValue := strings.Cut(setting, "="); strings.EqualFold(name, key) && hasValue {
			return value
		} else if strings.EqualFold(name, key) {
			return "true"
		}
	}
	return in.gitConfigHere()[key]
}

// maxRepositories bounds how often one line starts git.
const maxRepositories = 8

func (in *invocation) gitConfigHere() map[string]string {
	dir := cmp.Or(in.gitRoot(), "/")
	if settings, ok := in.gitSettings[dir]; ok {
		return settings
	}
	if len(in.gitSettings) == maxRepositories {
		in.cannotKnow("the line acts on too many repositories")
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second) // an include may be a named pipe
	defer cancel()
	program, err := spawn.In(in.Places).Find("git", in.Places.Env)
	if err != nil {
		in.cannotKnow("git's config could not be read: " + err.Error())
		return nil
	}
	git := program.Command(ctx, "config", "--list", "--null")
	git.Dir = in.disk.Host(dir)
	git.Env = []string{"HOME=" + in.Places.Home, "XDG_CONFIG_HOME=" + in.Places.Getenv("XDG_CONFIG_HOME")}
	if global := in.Places.Getenv("GIT_CONFIG_GLOBAL"); global != "" {
		git.Env = append(git.Env, "GIT_CONFIG_GLOBAL="+global)
	}
	listing, err := git.Output()
	if err != nil && ctx.Err() != nil { // any other failure stops the command itself too
		in.cannotKnow("git's config could not be read")
	}
	settings := map[string]string{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if settings[key] = value; !hasValue {
			settings[key] = "true"
		}
	}
	if in.gitSettings == nil {
		in.gitSettings = map[string]map[string]string{}
	}
	in.gitSettings[dir] = settings
	return settings
}

// gitAddress returns where a remote lies, given its name, its address, or "" for the default.
func (in *invocation) gitAddress(remote string, pushes bool) (address string, configured bool) {
	name := cmp.Or(remote, "origin")
	address = in.gitSetting("remote." + name + ".url")
	if pushes {
		address = cmp.Or(in.gitSetting("remote."+name+".pushurl"), address)
	}
	configured = address != ""
	address = cmp.Or(address, remote)
	longest, rewritten := 0, address
	for key, prefix := range in.gitConfigHere() {
		base, ok := strings.CutSuffix(key, ".insteadof")
		if rest, matches := strings.CutPrefix(address, prefix); ok && matches && len(prefix) > longest {
			longest, rewritten = len(prefix), strings.TrimPrefix(base, "url.")+rest
		}
	}
	return rewritten, configured
}

// gitHost returns the host in an address, "" for a path, and whether it is reached over SSH.
func (in *invocation) gitHost(address string) (host string, ssh bool) {
	if strings.Contains(address, "::") {
		in.runsUnread("the address names a helper program")
		return "", false
	}
	if scheme, _, isURL := strings.Cut(address, "://"); isURL && scheme != "file" {
		return hostOfURL(address), strings.Contains(scheme, "ssh")
	}
	host, _, ssh = remotePath(address)
	return host, ssh && host != "file"
}

func (in *invocation) gitFetches(remote string) {
	address, configured := in.gitAddress(remote, false)
	switch host, ssh := in.gitHost(address); {
	case ssh:
		in.gitLogIn(rules.Login, host)
	case host != "" && host != "file":
		in.add(rules.Effect{Kind: rules.Connect, Part: in.part, Command: in.command, Host: host, Implied: configured})
	default:
		in.mention(address)
	}
}

func gitPush(in *invocation) {
	address, configured := in.gitAddress(cmp.Or(in.last("--repo"), in.operand(0)), true)
	host, _ := in.gitHost(address)
	if host == "" || host == "file" {
		host = ""
		in.mention(address)
		if target, _ := in.locate(strings.TrimPrefix(address, "file://"), true); target.Folder && in.Places.SandboxWrites(target.Path) {
			in.runsUnread("the sandbox can write the hooks of the repository that it pushes to")
		}
	}
	if configured || host == "" {
		in.gitLogIn(rules.Upload, host)
	} else {
		in.reach(rules.Upload, host)
	}
	overwrites := func(refspec string) bool { return strings.HasPrefix(refspec, "+") || strings.HasPrefix(refspec, ":") }
	if in.has("-f", "--force-with-lease") || slices.ContainsFunc(in.operandsFrom(1), overwrites) {
		in.does(rules.Publish)
	}
}

// gitLogIn records what takes git outside the sandbox, and the hooks that would run there with it.
func (in *invocation) gitLogIn(kind rules.Kind, host string) {
	in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Host: host, Implied: true})
	root := in.gitRoot()
	if root == "" {
		return
	}
	hooks := in.expandHome(cmp.Or(in.gitSetting("core.hookspath"), ".git/hooks"))
	if !path.IsAbs(hooks) {
		hooks = root + "/" + hooks
	}
	open := func(file string) bool {
		file = in.physical(file)
		return in.Places.SandboxWrites(file) && !strings.Contains(file+"/", "/.git/hooks/")
	}
	entries, _ := os.ReadDir(in.disk.Host(in.physical(hooks))) // no directory, no hooks
	if open(hooks) || slices.ContainsFunc(entries, func(hook os.DirEntry) bool { return open(hooks + "/" + hook.Name()) }) {
		in.runsUnread("the sandbox can write its hooks")
	}
}

func gitClone(in *invocation) {
	in.gitFetches(in.operand(0))
	name := strings.TrimSuffix(path.Base(strings.ReplaceAll(in.operand(0), ":", "/")), ".git")
	in.touch(fills, cmp.Or(in.operand(1), name))
	in.command.PlainGit = !in.has("-u", "-c", "--template")
}

func gitRemote(in *invocation) {
	if len(in.operands) == 0 || in.is("get-url") || in.is("show") && (in.has("-n") || len(in.operands) == 1) {
		return
	}
	if gitChanges(in); in.is("show|update|prune") {
		in.gitFetches(in.operand(1))
	}
}

func gitSubmodule(in *invocation) {
	if len(in.operands) == 0 || in.is("status|summary") {
		return
	}
	switch gitChanges(in); {
	case in.is("add"):
		in.gitFetches(in.operand(1))
	case in.is("foreach"):
		in.command.PlainGit, in.at.dir = false, ""
		words := in.args[slices.Index(in.args, "foreach")+1:]
		for len(words) > 0 && strings.HasPrefix(words[0], "-") {
			words = words[1:]
		}
		in.runScript(strings.Join(words, " "), posixShell)
	}
}
