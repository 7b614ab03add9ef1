package snapshottest

// Repository is a script that makes a repository with history, a second branch, a stash, and staged,
// unstaged, untracked and ignored work.
const Repository = `git init -q -b main
mkdir -p src/deep empty
echo one > src/a.c; echo two > src/deep/b.c; echo '# app' > README.md; ln -s src/a.c link
printf '#!/bin/sh\n' > run.sh; chmod 755 run.sh
printf 'local.cfg\nnode_modules/\ndata/\n' > .gitignore
git add -A; git commit -qm first
git switch -qc topic; echo topic > topic.txt; git add -A; git commit -qm topic; git switch -q main
echo more >> README.md; git commit -qam second
echo stashed >> src/a.c; git stash -q
echo staged >> src/a.c; git add src/a.c; echo unstaged >> src/a.c; echo unstaged >> src/deep/b.c
echo new > untracked.txt; echo setting > local.cfg
`

// Case is a line whose work must come back exactly. Setup runs after [Repository], before the turn.
type Case struct{ Name, Setup, Line string }

// Cases write only in the project, which is their directory.
var Cases = []Case{
	{"rm -rf src", "", "rm -rf src"},
	{"reset --hard", "", "git reset -q --hard"},
	{"clean -fdx", "", "git clean -qfdx"},
	{"commit", "", "git add -A && git commit -qm third"},
	{"branch -D", "", "git branch -qD topic"},
	{"stash drop", "", "git stash drop -q"},
	{"rebase", "git commit -qam work; git switch -q topic", "git rebase -q main"},
	{"rebase that stops", "git commit -qam work; git switch -q topic; echo other >> README.md; git commit -qam clash", "git rebase -q main || true"},
	{"gc", "", "git branch -qD topic && git stash clear && git reflog expire --expire=now --all && git gc -q --prune=now"},
	{"gc of packs", "git gc -q", "git branch -qD topic && git reflog expire --expire=now --all && git gc -q --prune=now"},
	{"deleted .git", "", "rm -rf .git"},
	{".git made anew", "", "rm -rf .git && git init -q && git add -A && git commit -qm fresh"},
	{"sed -i", "", "find src -type f -exec sed -i s/o/0/ {} +"},
	{"chmod -R", "", "chmod -R go-rwx,u+x src README.md empty"},
	{"chmod -R read-only", "", "echo x > src/new; chmod -R a-w src"},
	{"chmod -R shut", "", "rm src/a.c; echo x >> src/deep/b.c; find src -depth -exec chmod 000 {} +"},
	{"file in a read-only directory", "chmod 555 src", "echo more >> src/a.c"},
	{"file to directory", "", "rm README.md && mkdir -p README.md/in && echo x > README.md/in/x"},
	{"directory to file", "", "rm -r src && echo x > src"},
	{"file to link", "", "ln -sf src/a.c README.md"},
	{"directory to link", "", "mv src moved && ln -s moved src"},
	{"link to file", "", "rm link && echo x > link"},
	{"empty directories", "", "rmdir empty && mkdir -p new/inner"},
	{"FIFO", "mkfifo pipe", "rm pipe && mkfifo other"},
	{"nested repository", "git init -q inner; cd inner; echo x > x; git add x; git commit -qm x; echo y >> x", "rm -rf inner"},
	{"commit in a nested repository", "git init -q inner; cd inner; echo x > x; git add x", "git -C inner commit -qm x"},
	{"clone", "", "git clone -q . copy"},
	{"worktree added", "", "git worktree add -q tree topic"},
	{"worktree removed", "git worktree add -q tree topic; echo x > tree/x", "git worktree remove --force tree"},
	{"odd names", `mkdir odd; echo 1 > "odd/$(printf 'two\nlines')"; echo 2 > "odd/$(printf 'caf\351')"; echo 3 > 'odd/-rf *'`,
		`rm -r odd; echo x > "$(printf 'new\n\377')"`},
	{"CRLF under autocrlf", `git config core.autocrlf true; printf 'a\r\nb\r\n' > dos.txt; printf 'a\r\nb\n' > mixed.txt; git add -A 2>/dev/null; git commit -qm dos`,
		"rm dos.txt mixed.txt"},
	{"edit that keeps size and mtime", "touch -d 2020-01-01 untracked.txt", "echo NEW > untracked.txt; touch -d 2020-01-01 untracked.txt"},
	{"hard links", "ln untracked.txt twin", "echo more >> twin"},
	{"write through a new hard link", "", "ln untracked.txt twin && echo more >> twin && rm twin"},
	{"tracked file in a build folder", "mkdir node_modules; echo x > node_modules/kept; git add -f node_modules/kept", "rm -r node_modules"},
	{"large ignored file moved", "mkdir data; truncate -s 11M data/big.bin; echo x > data/small", "mv data shown"},
	{"build folder moved", "mkdir -p web/node_modules/p; echo x > web/node_modules/p/i.js; echo x > web/app.js", "mv web site"},
	{"build folder renamed", "mkdir -p node_modules/p; echo x > node_modules/p/i.js", "mv node_modules old"},
	{"ignore file removed", "mkdir -p node_modules/p data; echo x > node_modules/p/i.js; truncate -s 11M data/big.bin", "rm .gitignore"},
	{"folder ignored and changed", "mkdir target; echo x > target/notes", "echo target >> .gitignore; echo y > target/notes"},
}
