package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/screen"
)

// A hint is something that efr tells or offers only once in a while. An empty file in the state
// directory records when it last did. Its folder is named for the version of that format.
type hint struct{ file string }

func hintOf(paths config.Paths, topic string) hint {
	return hint{filepath.Join(paths.State, "hints", "1", fmt.Sprintf("%.16x", sha256.Sum256([]byte(topic))))}
}

func (h hint) due(every time.Duration) bool {
	info, err := os.Stat(h.file)
	return err != nil || time.Since(info.ModTime()) > every
}

// given ignores errors: at worst the hint comes again.
func (h hint) given() {
	_ = os.MkdirAll(filepath.Dir(h.file), 0o700)
	_ = os.WriteFile(h.file, nil, 0o600)
}

func (a *app) daemonStatus(ctx context.Context) (*efrv1.StatusResponse, error) {
	daemon, err := dial(a, efrv1.NewDaemonServiceClient)
	if err != nil {
		return nil, err
	}
	return daemon.Status(ctx, &efrv1.StatusRequest{Caller: a.caller()})
}

// hintAtAuto says how many of a cautious turn's questions auto would have asked, given its decision on each.
func (a *app) hintAtAuto(ctx context.Context, inAuto []efrv1.Decision) {
	const several, every = 3, 3 * 24 * time.Hour
	count := map[efrv1.Decision]int{}
	for _, decision := range inAuto {
		count[decision]++
	}
	asks, reviews := count[efrv1.Decision_DECISION_ASK], count[efrv1.Decision_DECISION_REVIEW]
	paths, err := a.paths()
	if err != nil || len(inAuto) < several || asks == len(inAuto) || !hintOf(paths, "auto").due(every) {
		return
	}
	if status, err := a.daemonStatus(ctx); err != nil || status.GetSandboxError() != "" {
		return
	}
	hintOf(paths, "auto").given()
	line := fmt.Sprintf("auto would have asked %d of these %d questions", asks, len(inAuto))
	if reviews > 0 {
		line += fmt.Sprintf(" and left %d to its reviewer", reviews)
	}
	fmt.Print(screen.Labelled("", line+"; try ,mode auto", a.style().Dim, screen.Width(os.Stdout)))
}

// offerProject asks, once for each git work tree that is no project, whether to register it.
func (a *app) offerProject(ctx context.Context) error {
	paths, dir, err := a.projectDir(nil)
	if err != nil {
		return nil //nolint:nilerr // The turn reports what is wrong, if it matters there.
	}
	root := workTree(dir)
	projects, err := config.LoadProjects(paths)
	offered := hintOf(paths, "project "+root)
	if !hasRepository(root) || err != nil || projects.Containing(dir) != "" || !offered.due(math.MaxInt64) {
		return nil //nolint:nilerr // Likewise.
	}
	if holdsHome(root, paths) || !rules.NewPlaces(rules.Layout{Home: paths.Home}).MayRegister(root) {
		return nil
	}
	// A worktree of a project is that project, and with no model the prompt fails anyway.
	if status, err := a.daemonStatus(ctx); err != nil || status.GetProject() != "" || status.GetModelError() != "" {
		return err
	}
	accepted, err := a.confirm(ctx, screen.Line(screen.Path(root))+" is not a project yet. Register it, so that the agent may edit its files?")
	if errors.Is(err, tty.ErrDetached) {
		return tty.ErrInterrupted
	} else if err != nil {
		return err
	}
	offered.given()
	if !accepted {
		a.printf("efr project add registers it later.\n")
		return nil
	}
	return a.addProject(ctx, paths, root)
}
