package cmdline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// A repository is what git would go by, after what the line has done to it so far.
type repository struct {
	Repository
	// own are the settings that the line has made, and tags the tags.
	own  gitrepo.Config
	tags []string
}

func (r *repository) set(setting gitrepo.Setting) {
	r.Config, r.own = append(r.Config.Without(setting.Key), setting), append(r.own, setting)
}

func (r *repository) switchTo(branch string) {
	r.Branch = branch
	if !known(branch) || strings.HasPrefix(branch, "@") {
		r.Branch = ""
	}
}

// maxRepositories bounds how often one line has git's config read.
const maxRepositories = 8

func (in *invocation) repository() *repository {
	root := cmp.Or(in.gitRoot(), in.command.Dir, "/")
	if repo := in.repositories[root]; repo != nil {
		return repo
	}
	repo := &repository{Repository: Repository{HasRef: func(string) bool { return false }}}
	if len(in.repositories) == maxRepositories {
		in.cannotKnow("the line acts on too many repositories")
		return repo
	}
	if found, err := in.Machine.Repository(cmp.Or(in.disk.Host(root), "/")); err != nil {
		in.cannotKnow("git's config could not be read")
	} else {
		repo.Repository = found
	}
	if in.repositories == nil {
		in.repositories = map[string]*repository{}
	}
	in.repositories[root] = repo
	return repo
}

// gitConfig is the repository's config, with the command's own -c options.
func (in *invocation) gitConfig() gitrepo.Config {
	return slices.Concat(in.repository().Config, in.overrides)
}

// setByAgent reports whether a call of the agent's chose where a remote leads, or may have: a repository
// outside the project's own is not watched.
func (in *invocation) setByAgent(repo *repository, remote string) bool {
	root := in.gitRoot()
	unwatched := root != in.Places.Project && in.Places.SandboxWrites(cmp.Or(root, in.command.Dir))
	return slices.ContainsFunc(in.gitConfig().LeadingTo(remote), func(s gitrepo.Setting) bool {
		return unwatched || slices.Contains(repo.own, s) || slices.Contains(in.overrides, s) || in.Machine.SetByAgent(s)
	})
}

// gitUse is the use of a login at an address, or nil for one that takes none.
func (in *invocation) gitUse(address gitrepo.Address, remote string) *rules.LoginUse {
	use := &rules.LoginUse{
		Kind: rules.GitHTTP, Program: "git", URL: address.URL, User: address.User, Host: address.Host, Port: address.Port,
		Repository: address.Path, WorkTree: in.disk.Host(in.gitRoot()),
	}
	if in.gitConfig().HasRemote(remote) {
		use.Remote = remote
	}
	use.AgentSetRemote = in.setByAgent(in.repository(), remote)
	switch address.Transport {
	case gitrepo.HTTP:
		use.Port = cmp.Or(use.Port, schemePorts[address.Scheme])
		if address.HoldsLogin() {
			use.Password = &address.Password
		}
		return use
	case gitrepo.SSH:
		use.Kind = rules.GitSSH
		in.overSSH(use)
		use.ThisMachine = use.ThisMachine && in.Machine.ServingMayRunCode(address.Path)
		return use
	case gitrepo.Helper:
		in.runsUnread("the address names a helper program")
	case gitrepo.Local, gitrepo.Daemon:
	}
	return nil
}

func gitFetch(in *invocation) {
	gitChanges(in)
	remotes := []string{in.operand(0)}
	if in.has("--all") {
		remotes = in.gitConfig().Remotes()
	}
	for _, remote := range remotes {
		in.gitFetches(remote)
	}
	if in.spells("--recurse-submodules") || in.gitConfig().Bool("submodule.recurse") {
		in.gitFetchesModules()
	}
}

// gitFetches reads a fetch from a remote's name, an address, or "" for the default.
func (in *invocation) gitFetches(remote string) {
	remote = cmp.Or(remote, in.gitConfig().FetchRemote(in.repository().Branch))
	in.gitReads(in.gitConfig().FetchAddress(remote), false, remote)
}

func (in *invocation) gitFetchesModules() {
	config, modules := in.gitConfig(), in.repository().Modules
	super := config.FetchAddress(config.FetchRemote(in.repository().Branch))
	for _, name := range modules.Subsections("submodule", "url") {
		key := "submodule." + name + ".url"
		in.gitReads(config.FetchAddress(gitrepo.SubmoduleAddress(cmp.Or(config.Get(key), modules.Get(key)), super)), in.spells("--recursive"), "")
	}
}

// gitReads reads a fetch from an address, or from any repository of its host. It returns the use of a login, if that takes one.
func (in *invocation) gitReads(text string, anyRepository bool, remote string) *rules.LoginUse {
	address, configured := gitrepo.ParseAddress(text), in.gitConfig().HasRemote(remote)
	use := in.gitUse(address, remote)
	switch {
	case address.Transport == gitrepo.Local:
		in.mention(address.Path)
	case use != nil && (use.Kind == rules.GitSSH || in.lendsFor(address, remote)):
		if anyRepository {
			use.Repository = rules.AnyRepository
		}
		in.useLogin(rules.Login, use, true)
		return use
	case address.Transport != gitrepo.Helper:
		in.add(rules.Effect{Kind: rules.Connect, Part: in.part, Command: in.command, Host: hostOfURL(text), Implied: configured})
	}
	return nil
}

// lendsFor reports whether the user's own git has something for an HTTP address that the sandbox's lacks.
func (in *invocation) lendsFor(address gitrepo.Address, remote string) bool {
	config := in.repository().Config
	isInclude := func(s gitrepo.Setting) bool { return strings.HasPrefix(s.Key, "includeif.") }
	switch {
	case in.command.Program == "gh": // it hands git its own token
		return true
	case in.command.Args[in.command.Verb] == "clone" && slices.ContainsFunc(config, isInclude):
		return true // the new folder may have an account of its own
	}
	return address.HoldsLogin() || config.LendsFor(address) || config.Get("remote."+remote+".proxy") != "" || in.Machine.HasNetrc(address.Host)
}

// gitClones reads a clone into a directory, by whose config the login is then chosen.
func (in *invocation) gitClones(address string, anyRepository bool, dir string) {
	target, _ := in.locate(dir, true)
	if use := in.gitReads(address, anyRepository, ""); use != nil && target.Path != "" {
		use.WorkTree = in.disk.Host(target.Path)
	}
}

// gitNeedsObjects reads the fetch by which a partial clone gets the contents of a file that it lacks. Outside the
// sandbox a fetch would make most reads ask, so there it counts only for the commands that surely fetch.
func (in *invocation) gitNeedsObjects() {
	surely := in.is("blame|annotate")
	perhaps := gitChecksOut[in.operand(0)] || in.is("show|diff|grep|cat-file|archive|sparse-checkout|range-diff|format-patch; log -p|--patch|--stat|--numstat|-S|-G|-L|--follow")
	counts := surely || (perhaps && in.Tmp != "" && !in.is("clone"))
	if !counts || in.gitRoot() == "" || !in.Machine.MayBePartial(in.disk.Host(in.gitRoot())) {
		return
	}
	for _, remote := range in.gitConfig().Promisors() {
		in.gitFetches(remote)
	}
}

// gitArchive reads a fetch of files, for which the server may run a filter that its repository names.
func gitArchive(in *invocation) {
	if remote := in.last("--remote"); remote != "" {
		if use := in.gitReads(in.gitConfig().FetchAddress(remote), false, remote); use != nil {
			use.Program = rules.GitArchive
		}
	}
}

func gitClone(in *invocation) {
	config := in.gitConfig()
	name := strings.TrimSuffix(path.Base(strings.ReplaceAll(in.operand(0), ":", "/")), ".git")
	dir := cmp.Or(in.operand(1), name)
	in.gitClones(config.FetchAddress(in.operand(0)), in.spells("--recursive|--recurse-submodules"), dir)
	in.touch(fills, dir)
	if target, ok := in.locate(dir, true); ok && !target.Exists && len(in.repositories) < maxRepositories {
		// A later command of the line may fetch or push there.
		clone := &repository{Repository: Repository{Config: config.OutsideRepository(), HasRef: func(string) bool { return false }}}
		clone.set(gitrepo.NewSetting("remote."+cmp.Or(in.last("-o"), "origin")+".url", in.operand(0)))
		in.disk.AssumeFolder(target.Path)
		in.disk.AssumeFolder(target.Path + "/.git")
		in.repositories[target.Path] = clone
	}
}

func gitRemote(in *invocation) {
	showsNoServer := in.has("-n") || len(in.operands) == 1
	if len(in.operands) == 0 || in.is("get-url") || (in.is("show") && showsNoServer) {
		return
	}
	gitChanges(in)
	switch {
	case in.is("show|update|prune"):
		in.gitFetches(in.operand(1))
	case in.is("set-url * *") && in.has("--push"):
		in.repository().set(gitrepo.NewSetting("remote."+in.operand(1)+".pushurl", in.operand(2)))
	case in.is("add|set-url * *"):
		in.repository().set(gitrepo.NewSetting("remote."+in.operand(1)+".url", in.operand(2)))
	}
}

func gitSubmodule(in *invocation) {
	if len(in.operands) == 0 || in.is("status|summary") {
		return
	}
	gitChanges(in)
	switch {
	case in.is("add"):
		in.gitFetches(in.operand(1))
	case in.is("update"):
		in.gitFetchesModules()
	case in.is("foreach"):
		in.at.dir = ""
		words := in.args[slices.Index(in.args, "foreach")+1:]
		for len(words) > 0 && strings.HasPrefix(words[0], "-") {
			words = words[1:]
		}
		in.runScript(strings.Join(words, " "), posixShell)
	}
}
