package program

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

func TestMain(m *testing.M) { rig.Main(m) }

var roomy = Limits{Time: time.Minute, Bytes: 1000}

func newHost(t *testing.T) Host {
	home, err := filepath.EvalSymlinks(t.TempDir())
	rig.Must(t, err)
	manager := sandbox.NewManager(sandbox.Options{Dir: home + "/sandbox", Helper: rig.Bin("efr-sandbox")})
	t.Cleanup(func() { rig.Must(t, manager.Close()) })
	places := rules.NewPlaces(rules.Layout{Home: home, Project: home + "/app", Projects: []string{home, home + "/app", home + "/other"}})
	return Host{Box: manager.Box("test"), Places: places, Env: os.Environ()}
}

func TestRunIsBounded(t *testing.T) {
	host, input := newHost(t), []byte("hello\n"+strings.Repeat("x", 1<<20))
	for _, c := range []struct {
		script string
		limits Limits
		stdout string
		code   int
		err    error
	}{
		{"head -n 1; pwd; exit 3", roomy, "hello\n" + host.Places.Home + "\n", 3, nil},
		{"head -c 1000000 /dev/zero >&2", roomy, "", 0, nil},
		{"yes", Limits{time.Minute, 4}, "y\ny\n", -1, ErrFlood},
		{"trap '' TERM; sleep 600", Limits{50 * time.Millisecond, 1}, "", -1, ErrTimeout},
		{"exec >&- 2>&-; sleep 600", Limits{50 * time.Millisecond, 1}, "", -1, ErrTimeout},
	} {
		got, err := host.Run(t.Context(), []string{"sh", "-c", c.script}, input, c.limits)
		if string(got.Stdout) != c.stdout || (c.code >= 0 && got.Code != c.code) || !errors.Is(err, c.err) || len(got.Stderr) > 4096 {
			t.Errorf("%s: %.100q, status %d, %v", c.script, got.Stdout, got.Code, err)
		}
	}
}

func TestNoProcessOutlivesARun(t *testing.T) {
	got, err := newHost(t).Run(t.Context(), []string{"sh", "-c", "setsid sleep 600 & printf $!"}, nil, roomy)
	rig.Must(t, err)
	pid, err := strconv.Atoi(string(got.Stdout))
	rig.Must(t, err)
	if syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d still runs", pid)
	}
}

func TestNothingIsFoundWhereTheAgentWrites(t *testing.T) {
	host := newHost(t)
	home := host.Places.Home
	for _, dir := range []string{"app/bin", "other/bin", "bin"} {
		rig.Must(t, os.MkdirAll(filepath.Join(home, dir), 0o755))
		rig.Must(t, os.WriteFile(filepath.Join(home, dir, "policy"), []byte("#!/bin/sh\necho $0 $PATH"), 0o755))
	}
	rig.Must(t, os.Symlink("app/bin", home+"/link"))
	rig.Must(t, os.Symlink("../bin", home+"/app/back"))
	host.Env = append(host.Env, strings.ReplaceAll("PATH=:.:bin:~/app/bin:~/other/bin:~/link:~/app/back:~/bin", "~", home))
	got, err := host.Run(t.Context(), []string{"policy"}, nil, roomy)
	if want := home + "/bin/policy " + home + "/bin\n"; string(got.Stdout) != want {
		t.Errorf("got %q, %v, want %q", got.Stdout, err, want)
	}
}
