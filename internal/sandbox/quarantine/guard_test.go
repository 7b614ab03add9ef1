package quarantine

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// A bench is a project whose calls are plain scripts. No mount covers anything, so only the check is tried.
type bench struct {
	*testing.T
	Memory
	places *rules.Places
}

func newBench(t *testing.T, script string) *bench {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return newBenchAt(t, home, script)
}

func newBenchAt(t *testing.T, home, script string) *bench {
	b := &bench{T: t}
	b.must(os.Mkdir(home+"/app", 0o755))
	b.places = rules.NewPlaces(rules.Layout{
		Home: home, Project: home + "/app", DataDir: home + "/data", Env: []string{"PATH=" + home + "/app/bin:/usr/bin:/bin"},
	})
	b.sh("git init -q; " + script)
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) sh(script string) {
	b.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = b.places.Project, []string{"HOME=" + b.places.Home, "PATH=/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (b *bench) complete(call *Subject, places *rules.Places) {
	call.Finder, call.MadeRepos = &view.Finder{Policy: rules.Policy{Places: places}}, &sync.Map{}
	call.Dir, call.TempDir, call.Git = places.Home+"/quarantine", places.Home, gitrepo.In(places)
	call.RunGit = func(dir, input string, args ...string) (string, error) {
		git := exec.Command("git", append([]string{"-C", dir}, args...)...)
		git.Stdin = strings.NewReader(input)
		out, err := git.Output()
		return string(out), err
	}
}

func (b *bench) guard(grant rules.Grant) *Guard {
	b.Helper()
	call := Subject{Grant: grant}
	b.complete(&call, b.places)
	var err error
	call.Before, err = call.Finder.Survey([]string{b.places.Project}, nil)
	b.must(err)
	g := b.NewGuard(call)
	g.Cover(&plan.Layout{})
	g.NoteTips()
	return g
}

func TestWhatACallLeaves(t *testing.T) {
	for _, c := range []struct{ before, call, notice, after string }{
		{call: "echo x >.envrc", notice: "quarantine", after: "test ! -e .envrc; grep -rq x ~/quarantine"},
		{call: "echo x >src.c; mkdir -p node_modules/a; touch node_modules/a/.envrc", after: "test -e src.c -a -e node_modules/a/.envrc"},
		{before: "echo 'source_env_if_exists a.sh' >.envrc", call: "echo x >a.sh", notice: "a.sh", after: "test ! -e a.sh -a -e .envrc"},
		{before: "echo 'for f in d/*.sh; do . $f; done' >.envrc", call: "mkdir d; touch d/a.sh d/b.txt", notice: "d/a.sh", after: "test ! -e d/a.sh -a -e d/b.txt"},
		{call: "mkdir bin; touch bin/ls bin/tool; chmod +x bin/*", notice: "on your PATH: bin/tool", after: "test ! -e bin/ls -a -e bin/tool"},
		{call: "git init -q a; git -C a config core.pager evil; git -C a remote add o /x", notice: "core.pager", after: "! grep evil a/.git/config; grep /x a/.git/config"},
		{call: "git init -q a; git -C a lfs update", after: "grep lfs a/.git/hooks/pre-push"},
		{call: "git init -q a; git -C a lfs update; sed -i 's/This/$(evil)/' a/.git/hooks/pre-push", notice: "pre-push", after: "test ! -e a/.git/hooks/pre-push"},
		{call: "echo ~/other/objects >.git/objects/info/alternates", notice: "alternates", after: "test ! -e .git/objects/info/alternates"},
		{
			before: "echo TOKEN=hunter2 >.env", call: "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.env",
			notice: "out of git's index", after: `test -z "$(git ls-files)"`,
		},
	} {
		t.Run(c.call, func(t *testing.T) {
			b := newBench(t, c.before)
			g := b.guard(rules.Grant{})
			defer g.Close()
			b.sh(c.call)
			if got := strings.Join(g.Check(), "\n"); !strings.Contains(got, c.notice) || (got == "") != (c.notice == "") {
				t.Errorf("the notices are %q", got)
			}
			b.sh(c.after)
		})
	}
}

func TestAFolderThatTheLineMovesKeepsTheUsersHooks(t *testing.T) {
	b := newBench(t, "git init -q a; echo mine >a/.git/hooks/pre-commit")
	g := b.guard(rules.Grant{Removes: []string{b.places.Project + "/a"}})
	defer g.Close()
	b.sh("cp -r a b; rm -rf a; echo theirs >b/.git/hooks/pre-push")
	g.Check()
	b.sh("grep mine b/.git/hooks/pre-commit; test ! -e b/.git/hooks/pre-push")
}

func TestAChangeThatTheUserAgreesToIsLeftAlone(t *testing.T) {
	b := newBench(t, "")
	g := b.guard(rules.Grant{})
	defer g.Close()
	done := b.Vouch([]string{b.places.Project + "/.envrc"})
	b.sh("echo mine >.envrc")
	g.Patrol()
	done()
	g.Patrol()
	b.sh("grep mine .envrc; echo theirs >.envrc")
	g.Patrol()
	b.sh("test ! -e .envrc")
}

func TestARecordedCallIsCheckedLaterButNotWhatCameAfterIt(t *testing.T) {
	for age, after := range map[time.Duration]string{0: "test ! -e mise.toml", time.Hour: "test -e mise.toml"} {
		b := newBench(t, "echo mine >.envrc")
		g := b.guard(rules.Grant{})
		b.must(g.Record())
		b.sh("echo x >mise.toml")
		records := Unchecked(g.Dir)
		if len(records) != 1 {
			t.Fatalf("the records are %q", records)
		}
		b.must(os.Chtimes(records[0], time.Time{}, time.Now().Add(-age)))
		_, err := new(Memory).Recover(records[0], b.complete)
		b.must(err)
		b.sh(after + "; grep mine .envrc")
		if left := Unchecked(g.Dir); len(left) > 0 {
			t.Errorf("%q is left", left)
		}
	}
}

func TestAPatrolWaitsForGitsLockButNotForLong(t *testing.T) {
	b := newBench(t, "")
	g := b.guard(rules.Grant{Checkout: true})
	defer g.Close()
	b.sh("touch .git/index.lock; echo x >mise.toml")
	g.Patrol()
	b.sh("test -e mise.toml")
	g.lastChecked = g.lastChecked.Add(-maxGitWait)
	g.Patrol()
	b.sh("test ! -e mise.toml")
}

func TestGitBringsNothingNewThatTheNextPromptRuns(t *testing.T) {
	const (
		used  = "mkdir -p ~/.local/share/direnv/allow ~/.local/state/mise; "
		start = `git config user.name a; git config user.email a@b; echo 'source a.sh' >.envrc; echo mine >a.sh
			printf '[tools]\nnode = "20"\n' >mise.toml; git add .; git commit -qm mine; git branch -M main; git switch -qc other; `
		end = "; git add -A; git commit -qm theirs; git switch -q main"
	)
	for _, c := range []struct{ users, branch, call, after string }{
		{used, "echo theirs >a.sh", "git switch -q other", "grep mine a.sh"},
		{used, `printf '[hooks]\ncd = "./x"\n' >>mise.toml`, "git switch -q other", "! grep hooks mise.toml"},
		{used, `printf '[tools]\nnode = "path:./x"\n' >mise.toml`, "git switch -q other", "grep 20 mise.toml"},
		{used, `printf '[tools]\nnode = "22"\n[tasks.a]\nrun = "./x"\n' >mise.toml`, "git switch -q other", "grep 22 mise.toml"},
		{used, "echo 'export A=1' >>.envrc", "git switch -q other", "grep A=1 .envrc"},
		{used, "mkdir bin; echo theirs >bin/ls", "git switch -q other", "test ! -e bin/ls"},
		{used, "echo theirs >a.sh", "git clone -qb other . new", "grep theirs new/a.sh; test -e new/.envrc"},
		{"", "echo theirs >a.sh", "git switch -q other", "grep theirs a.sh"},
		{used, "git rm -q .envrc; echo theirs >a.sh; git commit -qam gone; touch b" + end + "; git switch -q other", "git checkout -q main .envrc", "test ! -e .envrc"},
	} {
		t.Run(c.branch, func(t *testing.T) {
			script := c.users + start + c.branch
			if !strings.Contains(c.branch, end) {
				script += end
			}
			b := newBench(t, script)
			g := b.guard(rules.Grant{Checkout: true, PlainGit: true})
			defer g.Close()
			b.sh(c.call)
			t.Log(g.Check())
			b.sh(c.after)
		})
	}
}

func TestWhatGitMergesBesideAnotherProgramIsKept(t *testing.T) {
	const start = `git config user.name a; git config user.email a@b; mkdir .vscode; f=.vscode/a; seq 9 >$f; git add .; git commit -qm a; git branch -M main
		git switch -qc other; sed -i s/1/theirs/ $f; git commit -qam b; git switch -q main; `
	for _, c := range []struct{ before, call, after string }{
		{"echo wip >>$f; git stash -q; echo later >>$f; git stash -q", "git stash pop -q 1", "grep wip $f"},
		{"sed -i s/9/mine/ $f; git commit -qam c", "git rebase -q other", "grep theirs $f; grep mine $f"},
		{"echo wip >>$f", "git stash -q; git merge -q other; git stash pop -q", "grep theirs $f; grep wip $f"},
		{"sed -i s/1/mine/ $f; git commit -qam c", "git merge -q other || true", "grep theirs $f; grep '<<<<<<<' $f"},
		{"", "echo planted >>$f; git commit -qam c; git stash -q", "! grep planted $f"},
	} {
		t.Run(c.call, func(t *testing.T) {
			b := newBench(t, start+c.before)
			g := b.guard(rules.Grant{Checkout: true})
			defer g.Close()
			b.sh("f=.vscode/a; " + c.call)
			t.Log(g.Check())
			b.sh("f=.vscode/a; " + c.after)
		})
	}
}

func TestARecordOfFormat1IsChecked(t *testing.T) {
	// The record holds paths with their lengths, so the home takes the place of one that is as long.
	const recordedHome = "/tmp/efr-record-XXXXXXXXXXXXXXXXXXXXXXXXXX"
	home := strings.TrimRight(recordedHome, "X") + rand.Text()
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	b := newBenchAt(t, home, "git config core.pager mine")
	record, err := os.ReadFile("testdata/" + recordFormat)
	b.must(err)
	b.must(os.WriteFile(home+"/record", bytes.ReplaceAll(record, []byte(recordedHome), []byte(home)), 0o600))
	b.sh("git config core.fsmonitor theirs; echo x >mise.toml")
	_, err = new(Memory).Recover(home+"/record", b.complete)
	b.must(err)
	b.sh("test ! -e mise.toml; grep mine .git/config; ! grep theirs .git/config")
}
