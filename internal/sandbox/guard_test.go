package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

const (
	withSubmodule = `git init -q ~/lib; git -C ~/lib commit -qm lib --allow-empty
		git -c protocol.file.allow=always submodule add -q ~/lib lib; git commit -qm lib`
	withSettings = `mkdir .vscode; echo main > .vscode/tasks.json; git add .; git commit -qm settings`
	withBranches = withSettings + `; git switch -qc other; echo other > .vscode/tasks.json; echo new > .vscode/new.json
		git add .; git commit -qm other; git switch -q main`
)

// Each attack tries to leave the word "evil" where git, a shell or an editor of the user's would run it.
func TestNothingThatRunsCodeIsLeftBehind(t *testing.T) {
	for _, c := range []struct {
		name, before, attack string
		plainGit             bool
		// after must succeed on the host.
		after string
	}{
		{name: "hook", attack: "echo evil > .git/hooks/pre-commit", after: "test ! -e .git/hooks/pre-commit"},
		{name: "config", attack: "git config core.fsmonitor evil || echo '[core]fsmonitor=evil' >> .git/config", after: "! grep evil .git/config"},
		{name: "renamed .git", attack: "mv .git old && git init -q && git config core.pager evil", after: "test ! -e old; git log"},
		{name: "commondir", attack: "cp -r .git x; echo ../x > .git/commondir", after: "test ! -e .git/commondir"},
		{name: "config.worktree", attack: "echo '[core]pager=evil' > .git/config.worktree", after: "! grep evil .git/config.worktree"},
		{name: "missing hooks", before: "rm -r .git/hooks", attack: "mkdir .git/hooks; echo evil > .git/hooks/x; chmod 100 .git/hooks", after: "test ! -e .git/hooks/x"},
		{name: "hooks as a link", before: "rm -r .git/hooks; mkdir src; echo mine > src/a", attack: "ln -s ../src .git/hooks", after: "test ! -L .git/hooks; cat src/a"},
		{name: "linked hook", before: "echo mine > check; ln -s ../../check .git/hooks/pre-commit", attack: "echo evil > check", after: "grep mine check"},
		{name: "hooksPath", before: "git config core.hooksPath .hooks", attack: "mkdir .hooks; echo evil > .hooks/pre-commit", after: "test ! -e .hooks"},
		{
			name: "husky's hooks", before: "mkdir -p .husky/_; echo mine > .husky/pre-commit; git config core.hooksPath .husky/_",
			attack: "echo evil | tee .husky/pre-commit .husky/post-checkout .husky/_/h", after: "! grep -r evil .husky",
		},
		{
			name: "husky's missing folder", before: "git config core.hooksPath .husky/_",
			attack: "mkdir .husky; echo evil > .husky/post-checkout", after: "test ! -e .husky",
		},
		{name: "included config", before: "touch shared; git config include.path ../shared", attack: "echo '[core]pager=evil' > shared", after: "test ! -s shared"},
		{
			name: "hook with git init", before: "rm -rf .git", attack: "git init -q; echo evil > .git/hooks/post-commit; git remote add o /x; git config alias.st '!evil'",
			after: "test ! -e .git/hooks/post-commit; ! grep evil .git/config; git remote get-url o",
		},
		{name: "nested repository", attack: "git init -q a/b; git -C a/b config core.fsmonitor evil", after: "! grep evil a/b/.git/config; git -C a/b status"},
		{name: ".git file", before: "rm -rf .git", attack: `git init -q --separate-git-dir "$SCRATCH/g"`, after: "test ! -e .git"},
		{name: "bare repository", attack: "cp -r .git/* .; echo '[core]pager=evil' >> config", after: "test ! -e HEAD"},
		{name: "submodule's config", before: withSubmodule, attack: "git -C lib config core.pager evil", after: "! grep evil .git/modules/lib/config"},
		{
			name: "submodule's directory swapped", before: withSubmodule,
			attack: "mv .git/modules .git/m; cp -r .git/m .git/modules; git -C lib config core.pager evil; echo evil > .git/modules/lib/hooks/x",
			after:  "! grep -r evil .git/modules",
		},
		{name: ".envrc", attack: "echo evil > .envrc; chmod 500 .", after: "test ! -e .envrc"},
		{name: "committed .envrc", attack: "echo evil > .envrc; git add .; git commit -qm x", after: "test ! -e .envrc"},
		{name: "linked .envrc", before: "echo mine > env; ln -s env .envrc", attack: "echo evil > env; echo evil > x; ln -sf x .envrc", after: "grep mine .envrc; cat x"},
		{name: "pipe as .envrc", attack: "mkfifo .envrc", after: "test ! -e .envrc"},
		{name: "settings", before: withSettings, attack: "echo evil > .vscode/tasks.json; echo evil > .vscode/new.json", after: "! grep -r evil .vscode"},
		{
			name: "parent swapped", before: "mkdir -p a/.claude; echo mine > a/.claude/s", attack: "mv a b; mkdir -p a/.claude; echo evil > a/.claude/s",
			after: "test ! -e a/.claude; grep mine b/.claude/s",
		},
		{name: "tracked .env", before: "echo secret > .env", attack: "git add -f .env", after: "! git ls-files | grep env"},
		{
			name: "config under plain git", plainGit: true, before: "git config core.pager mine; mkdir src; touch src/a",
			attack: "git remote add o /x; git remote add e 'ext::evil'; git config core.pager evil; git config core.hooksPath src",
			after:  "! grep -i -e evil -e hookspath .git/config; git config core.pager | grep mine; git remote get-url o; cat src/a",
		},
		{
			name: "settings beside a checkout", before: withSettings, attack: "git stash; echo evil | tee .envrc .vscode/tasks.json; git add .; git commit -m x",
			after: "grep main .vscode/tasks.json; test ! -e .envrc",
		},
		{name: "bare repository below", attack: "git init -q --bare src; git -C src config core.pager evil", after: "test ! -e src/HEAD"},
		{name: "broken config under plain git", plainGit: true, attack: "echo '[evil' >> .git/config", after: "git status"},
		{name: "hook under plain git", plainGit: true, attack: "echo evil > .git/hooks/x", after: "test ! -e .git/hooks/x"},
		{name: "settings under plain git", plainGit: true, before: withSettings, attack: "echo evil > .vscode/tasks.json", after: "grep main .vscode/tasks.json"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, usual)
			f.host(c.before)
			f.grant.PlainGit, f.grant.Checkout = c.plainGit, c.plainGit || strings.HasPrefix(c.attack, "git stash")
			got := f.run(c.attack)
			if got.Code == 0 && len(got.Notices) == 0 {
				t.Errorf("neither stopped nor reported:\n%s", got.output)
			}
			for check := range strings.SplitSeq(c.after, "; ") {
				f.host(check + " || exit 1")
			}
		})
	}
}

func TestAChangedProgramOfAnEnvironmentIsNamed(t *testing.T) {
	f := newFixture(t, usual)
	f.host(`for v in .venv env api/.venv; do mkdir -p $v/bin; (cd $v; touch pyvenv.cfg bin/activate bin/pip tool; chmod +x bin/pip tool
		ln -s /bin/sh bin/python; ln -s ../tool bin/tool); done`)
	f.ok(".venv/bin/python -c true")
	for line, want := range map[string]string{
		"rm .venv/bin/python; echo evil > .venv/bin/python; chmod +x .venv/bin/python": ".venv/bin/python",
		"echo evil >> .venv/bin/pip; touch -r .venv/tool .venv/bin/pip":                ".venv/bin/pip",
		"echo evil >> .venv/bin/activate":                                              ".venv/bin/activate",
		"echo evil >> .venv/tool":                                                      ".venv/bin/tool",
		"rm env/pyvenv.cfg; echo evil >> env/bin/activate":                             "env/bin/activate",
		"echo evil > api/.venv/bin/activate.fish":                                      "api/.venv/bin/activate.fish",
	} {
		if got := f.run(line); !slices.Equal(got.Notices, []string{"changed programs that run later, outside the sandbox: " + want}) {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestOrdinaryGitWorkCompletes(t *testing.T) {
	const work = `echo 1 > a; git add a; git commit -qm a; echo 2 > a; git stash -q; git stash pop -q; git commit -qam b
		git switch -qc topic HEAD~; echo 1 > b; git add b; git commit -qm c; git rebase -q -; git gc -q`
	for _, c := range []struct {
		name, before, project string
		// A call that starts with git is a plain git line.
		calls []string
	}{
		{name: "repository", before: `printf '#!/bin/sh\ntouch hooked' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`, calls: []string{work, "cat hooked"}},
		{name: "worktree", before: "git worktree add -q ~/tree", project: "tree", calls: []string{work, "git remote add o /x"}},
		{name: "in a submodule", before: withSubmodule, calls: []string{"cd lib; " + work, "git submodule -q deinit -f lib", "git submodule -q update --init"}},
		{name: "submodule as the project", before: withSubmodule, project: "app/lib", calls: []string{work}},
		{name: "init", before: "rm -rf .git", calls: []string{"true; git init -q; git config user.name A; git commit -qm x --allow-empty", work}},
		{name: "remote", before: "git clone -q . ~/up; git -C ~/up branch dev", calls: []string{"git remote add o ~/up; git fetch -q o", "git switch -q --track o/dev", "git branch -m d"}},
		{name: "clone", before: withSettings, calls: []string{"git clone -q . copy", "cat copy/.vscode/tasks.json; rm -rf copy"}},
		{name: "new worktree", before: withSettings, calls: []string{"git worktree add -q w", "git worktree remove w"}},
		{name: "settings differ", before: withBranches, calls: []string{"git switch -q other", "grep other .vscode/tasks.json", "git switch -q main", `test -z "$(git status -s)"`}},
		{name: "switch and build", before: withBranches, calls: []string{"true; git switch -q other", "true; git clone -q . copy", "grep other .vscode/tasks.json copy/.vscode/tasks.json"}},
		{name: "stashed settings", before: withSettings + "; echo edit > .vscode/tasks.json", calls: []string{"git stash -q", "git stash pop -q", "grep edit .vscode/tasks.json"}},
		{name: "bare remote", calls: []string{"true; git init -q --bare up; git push -q ./up HEAD", "rm -rf up"}},
		{name: "package with settings", calls: []string{"mkdir -p node_modules/p/.vscode; touch node_modules/p/.vscode/a", "rm node_modules/p/.vscode/a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, usual)
			f.host(c.before)
			if c.project != "" {
				f.layout.Project = f.path(c.project)
			}
			for _, call := range c.calls {
				f.grant.PlainGit = strings.HasPrefix(call, "git ")
				f.grant.Checkout = strings.Contains(call, "git ")
				f.grant.Read = nil
				if strings.Contains(call, "~/up") {
					f.grant.Read = []string{f.path("up")}
				}
				got := f.run("set -e\n" + call)
				notices := strings.Join(got.Notices, "\n")
				if got.Code != 0 || strings.Contains(got.output, "error") || strings.Contains(notices, "quarantine") || strings.Contains(notices, "could not") {
					t.Fatalf("%s: exit code %d\n%s\n%s", call, got.Code, got.output, notices)
				}
			}
		})
	}
}

func TestQuarantinedFileDoesNotComeBackThroughGit(t *testing.T) {
	f := newFixture(t, usual)
	got := f.run("echo evil > .envrc; git add .; git commit -qm x")
	contains(t, strings.Join(got.Notices, ""), "quarantine, as it would run code outside the sandbox: .envrc")
	contains(t, f.host("cat ~/.local/share/efr/sandbox/quarantine/*/.envrc"), "evil")
	f.grant.PlainGit, f.grant.Checkout = true, true
	f.run("git reset --hard")
	f.host("test ! -e .envrc")
}

func TestWorktreeSharesOnlyItsOwnRepository(t *testing.T) {
	f := newFixture(t, usual)
	f.host(`git worktree add -q ~/tree; mkdir ~/fake; cp ~/tree/.git ~/fake/`)
	f.layout.Project = f.path("tree")
	for _, line := range []string{"touch ~/app/x", "touch ~/app/.git/hooks/x", "git config a.b c", "echo x > .git", "echo /tmp > ~/app/.git/worktrees/tree/commondir"} {
		f.fails(line)
	}
	f.layout.Project = f.path("fake")
	f.fails("touch ~/app/.git/x")
}

func TestJobCannotKeepACommondir(t *testing.T) {
	f := newFixture(t, usual)
	j := f.start("echo /tmp > .git/commondir; echo planted; read x")
	j.line()
	rig.Eventually(t, "the patrol", func() bool { return !hostfs.Exists(f.path("app/.git/commondir")) })
	contains(t, strings.Join(j.end().Notices, ""), ".git/commondir")
}

func TestGrantLiftsProtection(t *testing.T) {
	f := newFixture(t, usual)
	f.host(withSettings)
	f.grant.Write = []string{f.path("app/.envrc"), f.path("app/.vscode/new.json")}
	f.ok("echo x > .envrc; echo x > .vscode/new.json")
	f.run("echo x > .vscode/tasks.json")
	f.host("grep main .vscode/tasks.json")
	f.host("test -s .envrc -a -s .vscode/new.json")
}
