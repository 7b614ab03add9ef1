package shell

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestACallThatOutlastsItsTimeGoesOnAsAJob(t *testing.T) {
	zsh, err := exec.LookPath("zsh")
	rig.Need(t, err)
	dir := t.TempDir()
	boxes := sandbox.NewManager(sandbox.Options{Dir: filepath.Join(dir, "sandbox"), Helper: rig.Bin("efr-sandbox")})
	manager := NewManager(Options{Paths: config.Paths{Home: dir, Data: dir}, Sandbox: boxes})
	t.Cleanup(func() {
		manager.Close()
		rig.Must(t, boxes.Close())
	})
	session := manager.Session("one")
	finder := &view.Finder{Policy: rules.Policy{Places: rules.NewPlaces(rules.Layout{Home: dir, DataDir: dir})}}
	call := Command{
		Program: zsh, Line: "until [ -e go ]; do sleep 0.01; done; cd /; echo late", JobAfter: time.Millisecond,
		State:  session.State(Start{Dir: dir, Env: os.Environ()}),
		Bounds: Bounds{Confinement: sandbox.Confinement{Placement: rules.AsUser, Finder: finder}},
	}
	turn, endTurn := context.WithCancel(t.Context())
	outcome, err := session.Run(turn, call)
	endTurn()
	if err != nil || outcome.Detached == nil {
		t.Fatalf("got %+v, %v", outcome, err)
	}

	rig.Must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	job, err := session.Jobs().Wait(t.Context(), outcome.Detached.ID)
	if err != nil || !strings.HasSuffix(job.Report(), "exited with status 0\nlate") || session.Dir() == "/" {
		t.Errorf("the job gives %q, %v, and leaves the shell in %s", job.Report(), err, session.Dir())
	}
}
