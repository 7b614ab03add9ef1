package cmdline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// gitOther reads a subcommand that the table does not have, which may be an alias.
func gitOther(in *invocation) {
	if len(in.operands) == 0 || !known(in.operands[0]) {
		return
	}
	switch alias := in.gitConfig().Get("alias." + strings.ToLower(in.operands[0])); {
	case strings.HasPrefix(alias, "!"):
		in.runScript(alias[1:]+` "$@"`, posixShell, in.operands...)
	case alias != "":
		in.part = clip("git " + alias)
		in.start(slices.Concat([]string{"git"}, strings.Fields(alias), in.operands[1:]))
	}
}

var gitChecksOut = setOf("switch checkout restore stash rebase merge pull reset cherry-pick revert clone worktree submodule am bisect clean")

// gitOverrides reads the -c options, before the subcommand is read.
func gitOverrides(in *invocation) {
	in.touch(looks, ".")
	in.command.Checkout = gitChecksOut[in.operand(0)]
	for _, text := range in.values("-c") {
		setting := gitrepo.ParseOverride(text)
		key, value := setting.Key, setting.Value
		in.overrides = append(in.overrides, setting)
		if known(key) && setting.Harmless() {
			continue
		}
		in.command.Altered = true
		if strings.HasSuffix(key, "pager") || strings.HasSuffix(key, "command") || strings.HasSuffix(key, "editor") || key == "core.fsmonitor" {
			in.runScript(value, posixShell)
		}
	}
	in.gitNeedsObjects()
}

// gitRoot returns the top of the work tree that the command acts on, or "".
func (in *invocation) gitRoot() string {
	for dir := in.command.Dir; dir != "" && dir != "/"; dir = filepath.Dir(dir) {
		if in.disk.Resolve(dir+"/.git", false).Exists {
			return dir
		}
	}
	return ""
}

// gitChanges marks a command that changes the repository, which is an exit if that lies elsewhere.
func gitChanges(in *invocation) {
	c := in.command
	c.ReadOnly, c.FullyRead = false, false
	if root := in.gitRoot(); root != "" && !in.Places.SandboxWrites(root) && !rules.Within(in.Places.Project, root) {
		in.add(rules.Effect{Kind: rules.WriteTree, Part: in.part, Command: c, Path: root, Folder: true, Keeps: true, Implied: true})
	}
}

func (in *invocation) gitCreates(dir string) {
	switch path, _ := in.locate(dir, true); {
	case !path.Folder:
		in.touch(fills, dir)
	case !in.Places.SandboxWrites(path.Path):
		in.touch(fills, dir+"/.git")
	}
}

func gitLists(in *invocation) {
	if makesOne := len(in.operands) > 0 && !in.has("-l", "--contains", "-n"); makesOne || !in.command.ReadOnly {
		gitChanges(in)
	}
}

func gitTag(in *invocation) {
	gitLists(in)
	if in.command.ReadOnly || in.has("-d", "-v") {
		return
	}
	in.repository().tags = append(in.repository().tags, in.operand(0))
	config := in.gitConfig()
	annotated := in.has("-m", "-F") && !in.has("-a")
	byConfig := config.Bool("tag.gpgsign") || (annotated && config.Bool("tag.forcesignannotated"))
	if in.has("-s", "-u") || (byConfig && !in.has("--no-sign")) {
		in.gitSigns()
	}
}

func (in *invocation) gitSigns() {
	in.useLogin(rules.Login, &rules.LoginUse{Kind: rules.Signature, Program: "git", WorkTree: in.disk.Host(in.gitRoot())}, true)
}

// checksOut reads a command that may put other contents into the work tree: those of some revisions, of
// which "" is the work tree itself. A file that a start-up file or a config links to cannot be opened to git
// in the sandbox, so to change one is an exit, found before git has done half of its work.
func (in *invocation) checksOut(revisions ...string) {
	in.command.Checkout = true
	root := in.gitRoot()
	var linked []string
	for _, file := range in.Places.Protected() {
		if rel, inside := strings.CutPrefix(file, root+"/"); inside && root != "" {
			linked = append(linked, rel)
		}
	}
	if len(linked) == 0 || in.Tmp == "" {
		return
	}
	if len(revisions) > 0 && known(strings.Join(revisions, "")) {
		linked = in.Machine.Differing(root, linked, revisions)
	}
	for _, rel := range linked {
		in.add(rules.Effect{Kind: rules.Write, Part: in.part, Command: in.command, Path: root + "/" + rel, NeedsParent: true, Implied: true})
	}
}

func gitSwitches(in *invocation) {
	gitChanges(in)
	verb, target := in.command.Args[in.command.Verb], in.operand(0)
	if path, _ := in.locate(target, false); path.Exists || target == "" || verb == "restore" {
		target = ""
	} else if target == "-" {
		target = "@{-1}"
	}
	switch {
	case verb == "reset" && !in.spells("--hard|--merge|--keep"):
	case in.has("-b") && target == "":
	case verb == "reset", verb == "restore":
		in.checksOut("", cmp.Or(in.last("-s"), target, "HEAD"))
	default:
		in.checksOut(target, "HEAD")
	}
	if verb == "switch" || verb == "checkout" {
		if branch := cmp.Or(in.last("-b"), target); branch != "" && !slices.Contains(in.args, "--") {
			in.repository().switchTo(branch)
		}
	}
}

func gitStash(in *invocation) {
	gitReadsOnlyAs("list|show")(in)
	switch {
	case in.is("list|show|drop|clear"):
	case in.is("pop|apply"):
		in.checksOut("stash", "stash^")
	default:
		in.checksOut("", "HEAD")
	}
}

func gitReadsOnlyAs(forms string) func(*invocation) {
	return func(in *invocation) {
		if len(in.operands) == 0 || !matchesAny(forms, in.operands[0]) {
			gitChanges(in)
		}
	}
}

func gitChangesOnlyAs(forms string) func(*invocation) {
	return func(in *invocation) {
		if in.is(forms) || !in.command.ReadOnly {
			gitChanges(in)
		}
	}
}

func gitWorktree(in *invocation) {
	gitReadsOnlyAs("list")(in)
	switch {
	case in.is("add *"):
		in.touch(fills, in.operand(1))
	case in.is("remove *"):
		in.touch(deletes, in.operand(1))
	}
}

func gitCommits(in *invocation) {
	gitChanges(in)
	if verb := in.command.Args[in.command.Verb]; verb != "commit" && verb != "commit-tree" {
		in.checksOut("HEAD", cmp.Or(in.operand(0), "@{upstream}"))
	} else if in.Tmp != "" && !in.spells("-n|--no-verify") && in.Machine.HasHooks(in.disk.Host(in.gitRoot())) {
		in.checksOut("", ":0") // hooks such as pre-commit put unstaged edits aside
	}
	signs := in.has("-S") || in.gitConfig().Bool("commit.gpgsign")
	if signs && !in.has("--no-gpg-sign") && !in.spells("--abort|--quit|--ff-only") {
		in.gitSigns()
	}
}

func gitClean(in *invocation) {
	if in.has("-n") {
		return
	}
	gitChanges(in)
	if !in.has("-X") {
		return // it takes only untracked files, which the snapshot holds
	}
	for _, path := range orHere(in.operands) {
		if strings.ContainsAny(path, "*?[:") {
			path = "."
		}
		in.touch(deletes, in.markPaths([]string{path}, filter{some: true}))
	}
}

func gitConfig(in *invocation) {
	words := in.operands
	if in.is("set|unset|get|list|edit|rename-section|remove-section") {
		words = words[1:]
	}
	onlyAKey := len(in.operands) == 1 && !in.is("edit")
	if in.command.ReadOnly && (in.has("--get") || in.is("get|list") || onlyAKey) {
		return
	}
	in.command.ReadOnly, in.command.FullyRead = false, true
	runsCode := !in.has("--unset") && !in.is("unset|remove-section")
	if runsCode && len(words) == 2 {
		setting := gitrepo.NewSetting(words[0], words[1])
		runsCode = !known(setting.Key) || !setting.Harmless()
		in.repository().set(setting)
	}
	switch {
	case in.has("-f"):
		in.touch(rewrites, in.last("-f"))
	case in.has("--system"):
		in.touch(rewrites, "/etc/gitconfig")
	case in.has("--global"):
		in.touch(rewrites, in.Places.Home+"/.gitconfig")
		if runsCode {
			in.runsUnread("the setting makes git run code later")
		}
	case runsCode:
		in.touch(rewrites, cmp.Or(in.gitRoot(), ".")+"/.git/config")
	default:
		gitChanges(in)
	}
}

// gitSearchesOutside covers the forms that read plain directories, as git diff does outside a work tree.
func gitSearchesOutside(in *invocation) {
	root := in.gitRoot()
	for _, operand := range in.operands {
		if path, _ := in.locate(operand, true); path.Folder && (in.has("--no-index") || !rules.Within(path.Path, root)) {
			in.touch(searches, operand)
		}
	}
	if in.has("--no-index") && len(in.operands) < 2 {
		in.touch(searches, ".")
	}
}

func gitRevParse(in *invocation) string {
	switch root := in.gitRoot(); {
	case slices.Equal(in.args, []string{"--show-toplevel"}) && root != "":
		return root + "\n"
	case len(in.operands) != 1:
	case len(in.args) == 1, len(in.args) == 2 && in.spells("--abbrev-ref|--short|--verify"):
		return anyName
	}
	return anyText
}

func gitCurrentBranch(in *invocation) string {
	if in.has("--show-current") {
		return anyName
	}
	return anyText
}

func gitFiles(in *invocation) string {
	picked := filter{some: true, files: true}
	for _, arg := range in.args {
		otherOption := strings.HasPrefix(arg, "-") && !slices.Contains([]string{"--", "-z", "-c", "-m", "--cached", "--modified"}, arg)
		if otherOption || strings.Contains(arg, "..") || strings.HasPrefix(arg, "/") {
			return anyText
		}
	}
	if !slices.ContainsFunc(in.operands, func(arg string) bool { return !strings.HasPrefix(arg, "*.") }) {
		picked.names = in.operands
	}
	return in.markPaths([]string{"."}, picked)
}
