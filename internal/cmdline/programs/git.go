package programs

import (
	"slices"

	"github.com/efr-dev/efr/internal/rules"
)

const (
	gitDiffOptions = `--output=write! --ext-diff=?code! --show-signature! -O=read --no-index -S= -G= -n,--max-count= --author= --grep= --since,--after=
		--until,--before= -L= --format=? --pretty=? --relative=? --text --no-ext-diff `
	gitMessageOptions = "-m,--message= -F,--file=read -S,--gpg-sign=? --no-gpg-sign --author= --date= --pathspec-from-file=read "
	gitListOptions    = "-l,--list --contains,--no-contains,--merged,--no-merged,--points-at --sort= --format= "
)

func gitPrograms() []Row {
	return []Row{{
		Names: "git", Then: "gitOther", First: "gitOverrides",
		Options: "-C=cd -c=! --config-env=code! --exec-path=?code! --git-dir=path --work-tree=path --namespace= -p,--paginate!",
		Verbs:   slices.Concat(gitReadingVerbs(), gitChangingVerbs(), gitRemoteVerbs()),
	}}
}

func gitReadingVerbs() []Row {
	return []Row{
		{Names: "log show whatchanged shortlog rev-list diff-tree diff-files diff-index range-diff cherry", Is: ReadOnly, Options: gitDiffOptions, Operands: "path*"},
		{Names: "diff", Is: ReadOnly, Options: gitDiffOptions, Operands: "path*", Then: "gitSearchesOutside"},
		{Names: "status ls-tree show-ref show-branch for-each-ref merge-base name-rev count-objects check-ignore check-attr check-ref-format var version", Is: ReadOnly},
		{Names: "describe", Is: ReadOnly, Prints: "git describe"},
		{Names: "rev-parse", Is: ReadOnly, Prints: "gitRevParse"},
		{Names: "ls-files", Is: ReadOnly, Options: "-X,--exclude-from=read -x,--exclude=", Operands: "look*", Prints: "gitFiles"},
		{Names: "cat-file", Is: ReadOnly, Options: "--textconv,--filters! --path="},
		{Names: "blame annotate", Is: ReadOnly, Options: "-L= --contents=read -S=read --ignore-revs-file=read --output=write!", Operands: "path*"},
		{Names: "grep", Is: ReadOnly, Options: "-O,--open-files-in-pager=?code! -e= -f=read -A= -B= -C= --no-index,--untracked", Operands: "text path*", Then: "gitSearchesOutside"},
		{Names: "branch", Is: ReadOnly, Then: "gitLists", Only: "when it only lists", Prints: "gitCurrentBranch", Options: gitListOptions + `-a,--all,-r,--remotes --show-current
			-d,-D,--delete! -m,-M,--move! -c,-C,--copy! -u,--set-upstream-to=! --unset-upstream! --edit-description! -f,--force!`},
		{Names: "tag", Is: ReadOnly, Then: "gitTag", Only: "when it only lists", Options: gitListOptions + "-n=? -d,--delete! -v,--verify! -s,--sign! -u,--local-user=! --no-sign -a,--annotate! -m,--message=! -F,--file=read!"},
		{Names: "stash", Is: ReadOnly, Options: gitDiffOptions + "-m,--message=", Then: "gitStash", Only: "with list or show"},
		{Names: "worktree", Is: ReadOnly, Options: "-b,-B= --reason=", Then: "gitWorktree", Only: "with list"},
		{Names: "reflog", Is: ReadOnly, Options: gitDiffOptions, Then: "git reflog", Only: "when it only shows"},
		{Names: "notes", Is: ReadOnly, Options: "-m= -F=read --ref=", Then: "git notes", Only: "with list or show"},
		{Names: "symbolic-ref", Is: ReadOnly, Options: "-d,--delete! -m=", Then: "git symbolic-ref", Only: "with one name", Prints: "git symbolic-ref"},
		{Names: "config", Is: ReadOnly, Then: "gitConfig", Only: "when it only gets or lists", Options: `--get,--get-all,--get-regexp,--get-urlmatch,-l,--list --global --system
			-f,--file=read --type= --default= --unset,--unset-all,--remove-section! --add,--replace-all,--rename-section! -e,--edit=?code!`},
	}
}

func gitChangingVerbs() []Row {
	return []Row{
		{Names: "add stage rm mv sparse-checkout update-index update-ref gc prune repack pack-refs fsck rerere hash-object write-tree read-tree", Then: "gitChanges",
			Options: "--pathspec-from-file=read"},
		{Names: "restore checkout switch reset", Options: "-b,-B,-c,-C,--create,--orphan= -s,--source= --pathspec-from-file=read", Then: "gitSwitches"},
		{Names: "commit merge revert cherry-pick am commit-tree", Options: gitMessageOptions + "-t,--template=read -C,-c= -s=?", Then: "gitCommits"},
		{Names: "rebase", Options: gitMessageOptions + "-x,--exec=script --onto=", Then: "gitCommits"},
		{Names: "apply", Options: "--unsafe-paths=?code", Then: "gitChanges"},
		{Names: "init", Options: "-b,--initial-branch= --template=code --separate-git-dir=fill", Then: "git init"},
		{Names: "clean", Options: "-X,-x -n,--dry-run -e,--exclude=", Then: "gitClean"},
		{Names: "archive format-patch", Options: "-o,--output=write --output-directory=fill --remote= --exec=code", Then: "gitArchive"},
		{Names: "bisect", Then: "git bisect"},
		{Names: "maintenance", Signs: []Sign{{"start|register", does(rules.Outlive)}}},
		{Names: "credential credential-store credential-cache", Then: "git credential"},
		{Names: "send-email", Does: does(rules.Upload)},
		{Names: "difftool mergetool filter-branch filter-repo help"},
	}
}

func gitRemoteVerbs() []Row {
	const fetchOptions = "--upload-pack=code --depth= -j,--jobs= -o,--server-option= --all "
	return []Row{
		{Names: "push", Then: "gitPush", Options: `-f,--force --force-with-lease=? --mirror -d,--delete --prune --all,--branches --tags --follow-tags
			--receive-pack,--exec=code -o,--push-option= --repo= --no-verify -n,--dry-run`},
		{Names: "fetch", Options: fetchOptions, Then: "gitFetch"},
		{Names: "pull", Options: fetchOptions + "-s,--strategy= -X=", Then: "git pull"},
		{Names: "ls-remote", Options: fetchOptions, Then: "git ls-remote"},
		{Names: "clone", Then: "gitClone", Options: `-u,--upload-pack=code -c,--config=code --template=code -b,--branch= -o,--origin= --depth= -j,--jobs= --filter=
			--reference=path --separate-git-dir=fill`},
		{Names: "remote", Is: ReadOnly, Options: "-t= -m= -n --push", Then: "gitRemote", Only: "when it only lists, or with get-url"},
		{Names: "submodule", Is: ReadOnly, Options: "-b,--branch= --name= --depth= -j,--jobs=", Then: "gitSubmodule", Only: "with status or summary"},
		{Names: "lfs", Then: "git lfs"},
	}
}
