package gitrepo

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCommitsReadsNoConfigOfTheRepository(t *testing.T) {
	dir := t.TempDir()
	setup := exec.Command("sh", "-ec", `git init -q
		for subject in one two three; do git -c user.name=u -c user.email=u@example.org commit -qm $subject --allow-empty; done
		git rev-parse HEAD HEAD~2; echo 'no config [' >.git/config`)
	setup.Dir, setup.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	out, err := setup.Output()
	if err != nil {
		t.Fatal(err)
	}
	names := strings.Fields(string(out))
	commits, err := Git{Env: setup.Env}.Commits(CommitRange{
		Objects: dir + "/.git/objects", Include: []string{names[0], "--all"}, Exclude: []string{names[1], SymbolicPrefix + "refs/heads/main"},
	}, 10, t.TempDir())
	if err != nil || len(commits) != 2 || commits[0] != names[0][:7]+" three" || !strings.HasSuffix(commits[1], " two") {
		t.Errorf("Commits = %q, %v", commits, err)
	}
}
