package cmdline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// pushed is what a push may do to the remote's refs.
type pushed struct {
	refs, options   []string
	forces, deletes bool
}

const (
	branches = "refs/heads/"
	tags     = "refs/tags/"
)

func gitPush(in *invocation) {
	gitChanges(in)
	config, repo := in.gitConfig(), in.repository()
	remote := cmp.Or(in.operand(0), in.last("--repo"), config.PushRemote(repo.Branch))
	mirrors := in.has("--mirror") || config.Bool("remote."+remote+".mirror")
	p := pushed{forces: mirrors || in.has("-f", "--force-with-lease"), deletes: mirrors || in.has("-d", "--prune")}
	p.options = slices.Concat(in.values("-o"), config.All("push.pushoption"))
	refspecs := in.operandsFrom(1)
	switch {
	case mirrors:
		refspecs = []string{"refs/*"}
	case in.has("--all"):
		refspecs = []string{branches + "*"}
	case len(refspecs) == 0 && !in.has("--tags"):
		if refspecs = config.All("remote." + remote + ".push"); len(refspecs) == 0 {
			refspecs = []string{defaultRefspec(config, repo.Branch)}
		}
	}
	for _, refspec := range refspecs {
		p.add(refspec, repo)
	}
	if in.has("--tags", "--follow-tags") || config.Bool("push.followtags") {
		p.refs = append(p.refs, tags+"*")
	}
	in.gitPushesTo(remote, p)
}

func defaultRefspec(config gitrepo.Config, branch string) string {
	switch upstream := config.Get("branch." + branch + ".merge"); config.Get("push.default") {
	case "matching":
		return ":"
	case "upstream", "tracking":
		return "HEAD:" + cmp.Or(upstream, "HEAD")
	}
	return "HEAD"
}

func (p *pushed) add(refspec string, repo *repository) {
	refspec, forces := strings.CutPrefix(refspec, "+")
	source, target, hasTarget := strings.Cut(refspec, ":")
	p.forces = p.forces || forces
	if hasTarget && source == "" && target != "" {
		p.deletes = true
	}
	name := cmp.Or(target, source)
	if name == "HEAD" || name == "@" {
		name = cmp.Or(repo.Branch, anyName)
	}
	isTag := func(name string) bool { return slices.Contains(repo.tags, name) || repo.HasRef(tags+name) }
	switch {
	case name == "tag": // as in "tag v1"
	case name == "" || !known(name):
		p.refs = append(p.refs, branches+"*")
	case strings.HasPrefix(name, "refs/"):
		p.refs = append(p.refs, name)
	case isTag(name), isTag(source):
		p.refs = append(p.refs, tags+name)
	case source == "":
		p.refs = append(p.refs, branches+name, tags+name) // only the server knows which it is
	default:
		p.refs = append(p.refs, branches+name)
	}
}

func (in *invocation) gitPushesTo(remote string, p pushed) {
	configured := in.gitConfig().HasRemote(remote)
	for _, text := range in.gitConfig().PushAddresses(remote) {
		address := gitrepo.ParseAddress(text)
		use := in.gitUse(address, remote)
		add := func(kind rules.Kind) {
			if use != nil {
				in.useLogin(kind, use, configured)
			} else {
				in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Host: address.Host, Implied: configured || address.Host == ""})
			}
		}
		if use != nil {
			use.Write, use.Refs, use.Forces, use.Deletes = true, p.refs, p.forces, p.deletes
			use.Args = p.options
			if in.command.Args[in.command.Verb] == "lfs" && in.is("lock|unlock") {
				use.Program = rules.GitLock
			}
		}
		if address.Transport == gitrepo.Local {
			in.gitPushesHere(address.Path)
		}
		add(rules.Upload)
		if p.forces {
			add(rules.Publish)
		}
		if p.deletes {
			add(rules.RemoteDelete)
		}
	}
}

// gitPushesHere reads a push to a path, which the sandbox must be able to write.
func (in *invocation) gitPushesHere(path string) {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
		path = cmp.Or(in.gitRoot(), ".") + "/" + path
	}
	target, _ := in.locate(in.expandHome(path), true)
	if target.Folder && !in.Places.SandboxWrites(target.Path) {
		in.add(rules.Effect{Kind: rules.WriteTree, Part: in.part, Command: in.command, Path: target.Path, Folder: true, Keeps: true, Implied: true})
	}
}
