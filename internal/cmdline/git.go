package cmdline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

const (
	gitDiffOptions = `--output=write! --ext-diff=?code! --show-signature! -O=read --no-index -S= -G= -n,--max-count= --author= --grep= --since,--after=
		--until,--before= -L= --format=? --pretty=? --relative=? --text --no-ext-diff `
	gitMessageOptions = "-m,--message= -F,--file=read -S,--gpg-sign=? --no-gpg-sign --author= --date= --pathspec-from-file=read "
	gitListOptions    = "-l,--list --contains,--no-contains,--merged,--no-merged,--points-at --sort= --format= "
)

func gitPrograms() []program {
	return []program{{
		names: "git", then: gitOther, first: gitOverrides,
		options: "-C=cd -c=! --config-env=code! --exec-path=?code! --git-dir=path --work-tree=path --namespace= -p,--paginate!",
		verbs:   slices.Concat(gitReadingVerbs(), gitChangingVerbs(), gitRemoteVerbs()),
	}}
}

func gitReadingVerbs() []program {
	return []program{
		{names: "log show whatchanged shortlog rev-list diff-tree diff-files diff-index range-diff cherry", is: readOnly, options: gitDiffOptions, operands: "path*"},
		{names: "diff", is: readOnly, options: gitDiffOptions, operands: "path*", then: gitSearchesOutside},
		{names: "status ls-tree show-ref show-branch for-each-ref merge-base name-rev count-objects check-ignore check-attr check-ref-format var version", is: readOnly},
		{names: "describe", is: readOnly, prints: func(*invocation) string { return anyName }},
		{names: "rev-parse", is: readOnly, prints: gitRevParse},
		{names: "ls-files", is: readOnly, options: "-X,--exclude-from=read -x,--exclude=", operands: "look*", prints: gitFiles},
		{names: "cat-file", is: readOnly, options: "--textconv,--filters! --path="},
		{names: "blame annotate", is: readOnly, options: "-L= --contents=read -S=read --ignore-revs-file=read --output=write!", operands: "path*"},
		{names: "grep", is: readOnly, options: "-O,--open-files-in-pager=?code! -e= -f=read -A= -B= -C= --no-index,--untracked", operands: "text path*", then: gitSearchesOutside},
		{names: "branch", is: readOnly, then: gitLists, only: "when it only lists", prints: gitCurrentBranch, options: gitListOptions + `-a,--all,-r,--remotes --show-current
			-d,-D,--delete! -m,-M,--move! -c,-C,--copy! -u,--set-upstream-to=! --unset-upstream! --edit-description! -f,--force!`},
		{names: "tag", is: readOnly, then: gitTag, only: "when it only lists", options: gitListOptions + "-n=? -d,--delete! -v,--verify! -s,--sign,-u,--local-user! -m,--message=! -F,--file=read!"},
		{names: "stash", is: readOnly, options: gitDiffOptions + "-m,--message=", then: gitReadsOnlyAs("list|show"), only: "with list or show"},
		{names: "worktree", is: readOnly, options: "-b,-B= --reason=", then: gitWorktree, only: "with list"},
		{names: "reflog", is: readOnly, options: gitDiffOptions, then: gitChangesOnlyAs("expire|delete|drop|write"), only: "when it only shows"},
		{names: "notes", is: readOnly, options: "-m= -F=read --ref=", then: gitReadsOnlyAs("list|show"), only: "with list or show"},
		{names: "symbolic-ref", is: readOnly, options: "-d,--delete! -m=", then: gitChangesOnlyAs("* *"), only: "with one name", prints: func(*invocation) string { return anyName }},
		{names: "config", is: readOnly, then: gitConfig, only: "when it only gets or lists", options: `--get,--get-all,--get-regexp,--get-urlmatch,-l,--list --global --system
			-f,--file=read --type= --default= --unset,--unset-all,--remove-section! --add,--replace-all,--rename-section! -e,--edit=?code!`},
	}
}

func gitChangingVerbs() []program {
	return []program{
		{names: "add stage rm mv restore checkout switch reset sparse-checkout update-index update-ref gc prune repack pack-refs fsck rerere hash-object write-tree read-tree lfs", then: gitChanges,
			options: "-b,-B,-c,-C= --pathspec-from-file=read"},
		{names: "commit merge revert cherry-pick am commit-tree", options: gitMessageOptions + "-t,--template=read -C,-c= -s=?", then: gitCommits},
		{names: "rebase", options: gitMessageOptions + "-x,--exec=script --onto=", then: gitCommits},
		{names: "apply", options: "--unsafe-paths=?code", then: gitChanges},
		{names: "init", options: "-b,--initial-branch= --template=code --separate-git-dir=fill", then: func(in *invocation) { in.gitCreates(orHere(in.operands)[0]) }},
		{names: "clean", options: "-X,-x -n,--dry-run -e,--exclude=", then: gitClean},
		{names: "archive format-patch", options: "-o,--output=write --output-directory=fill --remote= --exec=code"},
		{names: "bisect", then: func(in *invocation) {
			if gitChanges(in); in.is("run") {
				in.command.PlainGit = false
				in.start(in.args[slices.Index(in.args, "run")+1:])
			}
		}},
		{names: "maintenance", signs: []sign{{"start|register", does(rules.Outlive)}}},
		{names: "credential credential-store credential-cache", then: func(in *invocation) { in.touch(reads, in.Places.Home+"/.git-credentials") }},
		{names: "send-email", does: does(rules.Upload)},
		{names: "difftool mergetool filter-branch filter-repo help"},
	}
}

// gitOther reads a subcommand that the table does not have, which may be an alias.
func gitOther(in *invocation) {
	if len(in.operands) == 0 || !known(in.operands[0]) {
		return
	}
	switch alias := in.gitSetting("alias." + strings.ToLower(in.operands[0])); {
	case strings.HasPrefix(alias, "!"):
		in.runScript(alias[1:]+` "$@"`, posixShell, in.operands...)
	case alias != "":
		in.part = clip("git " + alias)
		in.start(slices.Concat([]string{"git"}, strings.Fields(alias), in.operands[1:]))
	}
}

var gitChecksOut = setOf("switch checkout restore stash rebase merge pull reset cherry-pick revert clone worktree submodule am bisect")

// gitOverrides reads the -c options, before the subcommand is read.
func gitOverrides(in *invocation) {
	in.touch(looks, ".")
	in.command.Checkout = gitChecksOut[in.operand(0)]
	in.overrides = in.values("-c")
	for _, setting := range in.overrides {
		key, value, _ := strings.Cut(setting, "=")
		if !gitSettingRunsCode(key, value) {
			continue
		}
		in.command.Altered = true
		if key = strings.ToLower(key); strings.HasSuffix(key, "pager") || strings.HasSuffix(key, "command") || strings.HasSuffix(key, "editor") || key == "core.fsmonitor" {
			in.runScript(value, posixShell)
		}
	}
}

// gitPlainSections hold no setting that names a program.
var (
	gitPlainSections = setOf("user color advice init push pull fetch rebase commit tag log status branch rerere gc safe column i18n feature checkout blame grep")
	gitPlainSettings = setOf(`core.autocrlf core.eol core.filemode core.ignorecase core.quotepath core.safecrlf core.whitespace core.longpaths core.abbrev
		core.symlinks core.sparsecheckout core.excludesfile merge.ff merge.conflictstyle diff.algorithm diff.renames diff.colormoved
		diff.noprefix protocol.file.allow protocol.version http.postbuffer submodule.recurse`)
)

func gitSettingRunsCode(key, value string) bool {
	key = strings.ToLower(key)
	section, _, _ := strings.Cut(key, ".")
	switch {
	case !known(key) || key == "init.templatedir" || key == "gc.recentobjectshook":
		return true
	case strings.HasSuffix(key, "pager") || strings.HasSuffix(key, "editor"):
		return !idlePrograms[value] && value != ""
	case section == "remote":
		return !strings.HasSuffix(key, "url") && !strings.HasSuffix(key, ".fetch") || strings.Contains(value, "::")
	}
	return !gitPlainSections[section] && !gitPlainSettings[key]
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
	c.ReadOnly, c.FullyRead, c.PlainGit = false, false, !in.has("-x", "--unsafe-paths")
	if root := in.gitRoot(); root != "" && !in.Places.SandboxWrites(root) && !rules.Within(in.Places.Project, root) {
		in.add(rules.Effect{Kind: rules.WriteTree, Part: in.part, Command: c, Path: root, Folder: true, Keeps: true, Implied: true})
	}
}

func (in *invocation) gitCreates(dir string) {
	in.command.PlainGit = !in.has("--template")
	switch path, _ := in.locate(dir, true); {
	case !path.Folder:
		in.touch(fills, dir)
	case !in.Places.SandboxWrites(path.Path):
		in.touch(fills, dir+"/.git")
	}
}

func gitLists(in *invocation) {
	if !in.command.ReadOnly || len(in.operands) > 0 && !in.has("-l", "--contains", "-n") {
		gitChanges(in)
	}
}

func gitTag(in *invocation) {
	if gitLists(in); in.has("-s") {
		in.gitLogIn(rules.Login, "")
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
	signs := in.has("-S") || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(in.gitSetting("commit.gpgsign")))
	if signs && !in.has("--no-gpg-sign") && !in.spells("--abort|--quit|--ff-only") {
		in.gitLogIn(rules.Login, "")
	}
}

func gitClean(in *invocation) {
	if in.has("-n") {
		return
	}
	if gitChanges(in); !in.has("-X") {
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
	if in.command.ReadOnly && (in.has("--get") || in.is("get|list") || len(in.operands) == 1 && !in.is("edit")) {
		return
	}
	in.command.ReadOnly, in.command.FullyRead = false, true
	runsCode := !in.has("--unset") && !in.is("unset|remove-section") && (len(words) != 2 || gitSettingRunsCode(words[0], words[1]))
	switch {
	case in.has("-f"):
		in.touch(rewrites, in.last("-f"))
	case in.has("--system"):
		in.touch(rewrites, "/etc/gitconfig")
	case in.has("--global"):
		if in.touch(rewrites, in.Places.Home+"/.gitconfig"); runsCode {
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
	case len(in.operands) == 1 && (len(in.args) == 1 || len(in.args) == 2 && in.spells("--abbrev-ref|--short|--verify")):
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
		if strings.HasPrefix(arg, "-") && !slices.Contains([]string{"--", "-z", "-c", "-m", "--cached", "--modified"}, arg) || strings.Contains(arg, "..") || strings.HasPrefix(arg, "/") {
			return anyText
		}
	}
	if !slices.ContainsFunc(in.operands, func(arg string) bool { return !strings.HasPrefix(arg, "*.") }) {
		picked.names = in.operands
	}
	return in.markPaths([]string{"."}, picked)
}
