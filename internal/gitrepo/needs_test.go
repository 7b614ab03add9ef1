package gitrepo_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

func TestWhatTheUsersConfigIncludesIsProtected(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	dots := home + "/dotfiles"
	const config = "[include]\r\n\tpath = \"dotfiles/with space\" ; a comment\r\n[includeIf \"gitdir:~/work/\"] path = ~/dotfiles/work\r\n" +
		"[init]\r\n\ttemplateDir = ~/dotfiles/tem\\\r\nplate\r\n# path = ~/dotfiles/commented\r\n"
	err = errors.Join(err, os.MkdirAll(dots+"/hooks", 0o700), os.Mkdir(dots+"/template", 0o700))
	for path, text := range map[string]string{
		home + "/.gitconfig": config, dots + "/with space": "[core]\nhooksPath=~/dotfiles/hooks\n", dots + "/work": "", dots + "/commented": "",
	} {
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	places := rules.NewPlaces(rules.Layout{Home: home, Env: []string{"PATH=" + os.Getenv("PATH")}, Project: dots, GitCode: gitrepo.UserCode})
	for name, want := range map[string]bool{"with space": true, "work": true, "hooks": true, "template": true, "commented": false} {
		if got := slices.Contains(places.Protected(), dots+"/"+name); got != want {
			t.Errorf("%s is protected: %v", name, got)
		}
	}
}
