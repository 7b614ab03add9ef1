package rules

import (
	"slices"
	"testing"

	"github.com/efr-dev/efr/internal/safepath"
)

func TestTheConfigsListsOfPaths(t *testing.T) {
	layout := scriptedHome(t, "mkdir keys out; ln -s out link; touch keys/a.pem keys/a.txt dotfiles/data").Layout
	layout.SecretPaths, layout.Mask, layout.WriteRoots = []string{"~/keys/*.pem"}, []string{"data"}, []string{"~/link"}
	p := NewPlaces(layout)
	if hidden := p.Hidden(); !slices.Contains(hidden, p.Home+"/keys/a.pem") || slices.Contains(hidden, p.Home+"/keys/a.txt") || !p.IsSecret(p.Home+"/keys/later.pem") {
		t.Errorf("a pattern hides %q", hidden)
	}
	if !p.SandboxWrites(p.Home+"/out/a") || !slices.Contains(p.Writable(), p.Home+"/out") {
		t.Errorf("with a linked write root, the sandbox writes %q", p.Writable())
	}
	policy := Policy{Mode: Auto, Profile: Standard, Capabilities: AllCapabilities(), Places: p}
	wantRuling(t, Decide(policy, []Effect{{Kind: Write, Path: p.Project + "/data"}}), Ask, isMasked.why)

	layout.Project = ""
	if masked := NewPlaces(layout).at(p.Project + "/data"); masked != 0 {
		t.Error("a relative path means something where there is no project")
	}
}

func TestAHomeThatIsGoneKeepsItsSecrets(t *testing.T) {
	p := NewPlaces(Layout{Home: t.TempDir() + "/gone"})
	if !p.IsSecret(p.Home + "/.ssh/id") {
		t.Error("a key that is made later is no secret")
	}
}

func TestSourcedPathsThatAreSpelledOddly(t *testing.T) {
	p := scriptedHome(t, `mkdir -p dotfiles/config elsewhere; touch dotfiles/config/a dotfiles/b elsewhere/c.zsh; ln -s dotfiles/config .config
		printf '%s\n' 'source $XDG_CONFIG_HOME/a' 'source $OLDPWD/b' 'source ~/elsewhere/*.zsh' >.zshrc`, "OLDPWD=~/dotfiles")
	for name, want := range map[string]bool{"dotfiles/config/a": true, "dotfiles/b": false, "elsewhere/c.zsh": false} {
		if got := slices.Contains(p.Protected(), p.Home+"/"+name); got != want {
			t.Errorf("%s is protected: %v", name, got)
		}
	}
}

func TestAnEntryThatNamesItsFolderIsThatFolder(t *testing.T) {
	p := scriptedHome(t, "")
	for _, rest := range []string{"/", "/.", "/../dotfiles", "/../dotfiles/../dotfiles/."} {
		if got := new(safepath.Disk).Entry(p.Project + rest); got.Path != p.Project || !got.Folder {
			t.Errorf("%s is %+v", rest, got)
		}
	}
}

func TestPickingFilesFromTmpIsNoGuardedDelete(t *testing.T) {
	p := NewPlaces(Layout{Home: "/home/me"})
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if !p.GuardsFolder(dir) || p.guards(&Effect{Kind: Delete, Path: dir, Folder: true, Some: true}) {
			t.Errorf("%s itself must be guarded, and files in it must not", dir)
		}
	}
}

// A pipe in a folder's place must not be opened: that would wait for a writer.
func TestOnlyAFolderHasNames(t *testing.T) {
	home := scriptedHome(t, "touch dotfiles/a; mkfifo pipe").Home
	for name, want := range map[string][]string{"dotfiles": {"a"}, "gone": nil, "pipe": nil} {
		if got := namesIn(home + "/" + name); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}
