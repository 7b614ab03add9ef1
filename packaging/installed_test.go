//go:build installed

// Package packaging_test checks installations that check-install.sh has made.
package packaging_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestAnInstalledEfrRunsTheMainJob(t *testing.T) {
	rig.NeedSandbox(t)
	prefixes := filepath.SplitList(os.Getenv("EFR_INSTALLED"))
	if len(prefixes) == 0 {
		t.Fatal("EFR_INSTALLED names no prefix; run make check-install")
	}
	for _, prefix := range prefixes {
		t.Run(filepath.Base(prefix), func(t *testing.T) {
			checkFiles(t, prefix)
			checkTurn(t, prefix)
		})
	}
}

func checkFiles(t *testing.T, prefix string) {
	for _, pattern := range []string{
		"share/man/man1/efr.1.gz", "share/man/man1/efr-undo.1.gz", "*/systemd/user/efrd.service", "share/zsh/*/_efr",
		"share/bash-completion/completions/efr", "share/fish/vendor_completions.d/efr.fish", "share/doc/efr/docs/install.md", "share/efr/efr.plugin.zsh",
	} {
		if found, _ := filepath.Glob(filepath.Join(prefix, pattern)); len(found) != 1 {
			t.Errorf("%s has no %s", prefix, pattern)
		}
	}
}

func checkTurn(t *testing.T, prefix string) {
	server := modeltest.Start(t)
	server.Add(
		modeltest.Call("write_file", `{"path": "answer", "content": "42\n"}`),
		modeltest.Shell("./test.sh"),
		modeltest.Echo(),
	)
	home := rig.NewHome(t)
	// Sh finds efr on this PATH, which leaves out the rig's own build.
	home.Env = append(home.Env, "PATH="+prefix+"/bin:/usr/bin:/bin")
	home.Config(server.Config("openai-chat"))
	app := home.Project("app", map[string]string{
		"test.sh": "#!/bin/sh\ngrep -qx 42 answer && echo passed > result\ntouch ~/escaped\n",
	})

	out := home.Sh(app, `efr send --mode auto "make the test pass" && efr init zsh`)
	if !home.Exists("app/result") || home.Exists("escaped") || !strings.Contains(server.Requests()[2].Last(), "escaped") {
		t.Errorf("the test did not run in the sandbox:\n%s", out)
	}
	if exe := home.Sh(app, `for p in /proc/[0-9]*; do readlink $p/exe || true; done`); !strings.Contains(exe, prefix+"/bin/efrd") {
		t.Errorf("no efrd of %s ran", prefix)
	}
}
