package spawn

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// world is a home with a project, and with a planted program wherever a sandboxed call can put one.
func world(t *testing.T) (home string, trust Trust) {
	home = t.TempDir()
	for file, text := range map[string]string{
		"app/.venv/bin/tool": "#!/bin/sh\necho planted\n",
		"bin/tool":           "#!/bin/sh\necho \"honest in $PWD with $KEPT$DROPPED\"\n",
		"shebang/tool":       "#!" + home + "/app/.venv/bin/tool\n",
		"env-shebang/tool":   "#!/usr/bin/env " + home + "/app/.venv/bin/tool\n",
		"linked/keep":        "",
	} {
		file = filepath.Join(home, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"into": "app/.venv/bin", "linked/tool": "../app/.venv/bin/tool", "app/out": home + "/bin", "through": "app/out", "loop": "loop",
	} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	return home, Distrusting(home, home+"/app", home, "")
}

func TestAPlantedProgramIsPassedOver(t *testing.T) {
	home, trust := world(t)
	t.Chdir(home + "/app/.venv/bin")
	for _, dir := range []string{"~/app/.venv/bin", "~/into", "~/into/../bin", "~/linked", "~/app/out", "~/through", "~/shebang", "~/env-shebang", "~/loop", ".", ""} {
		path := "PATH=" + strings.Replace(dir, "~", home, 1)
		if got, err := trust.Find("tool", []string{path + ":" + home + "/bin"}); err != nil || got.Path() != home+"/bin/tool" {
			t.Errorf("behind %q: found %q, %v", dir, got.Path(), err)
		}
		if got, err := trust.Find("tool", []string{path}); err == nil {
			t.Errorf("in %q alone: found %q", dir, got.Path())
		}
	}
	for _, name := range []string{home + "/into/tool", "./tool"} {
		if got, err := trust.Find(name, nil); err == nil {
			t.Errorf("%s: found %q", name, got.Path())
		}
	}
}

func TestTheZeroTrustFindsOnlyTheSystemsPrograms(t *testing.T) {
	home, _ := world(t)
	env := []string{"PATH=" + home + "/bin:/usr/bin"}
	if got, err := (Trust{}).Find("tool", env); err == nil {
		t.Errorf("found %q", got.Path())
	}
	if _, err := (Trust{}).Find("env", env); err != nil {
		t.Error(err)
	}
}

func TestACommandGetsNothingThatPointsToAWritablePlace(t *testing.T) {
	home, trust := world(t)
	t.Setenv("DROPPED", "efrd's own")
	for _, value := range []string{"~/app", "--require=~/app/x.js", "-r ~/into/x.js", "a:~/through"} {
		env := []string{"PATH=" + home + "/bin", "KEPT=" + home + "/application", "DROPPED=" + strings.Replace(value, "~", home, 1)}
		cmd, err := trust.Command(t.Context(), env, "tool")
		if err != nil {
			t.Fatal(err)
		}
		if out, err := cmd.Output(); err != nil || string(out) != "honest in / with "+home+"/application\n" {
			t.Errorf("with %q: %q, %v", value, out, err)
		}
	}
}

func TestALineKeepsItsOtherVariables(t *testing.T) {
	home, trust := world(t)
	got := trust.SearchPaths([]string{"BUILD=" + home + "/app/build", "LD_PRELOAD=" + home + "/app/x.so", "PYTHONPATH=.:/opt/lib", "PATH=" + home + "/into"})
	if want := []string{"BUILD=" + home + "/app/build", "PYTHONPATH=/opt/lib", SystemPath}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProtectedProgramNeedsItsFullPath(t *testing.T) {
	home, _ := world(t)
	if _, err := Protected(home + "/app/.venv/bin/tool"); err != nil {
		t.Error(err)
	}
	for _, path := range []string{"sh", home + "/missing"} {
		if _, err := Protected(path); err == nil {
			t.Errorf("%s was found", path)
		}
	}
}
