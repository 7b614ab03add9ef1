package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

func (s undoService) registered(root []byte) (string, error) {
	setup, err := s.daemon.conversations.Setup()
	if err != nil {
		return "", err
	}
	project := gate.ProjectOf(setup.Projects, filepath.Clean(string(root)))
	if project == "" {
		return "", precondition(fmt.Errorf("%q is no registered project; efr project add registers it", root))
	}
	return project, nil
}

func (s undoService) Warm(_ context.Context, req *efrv1.WarmRequest) (*efrv1.WarmResponse, error) {
	root, err := s.registered(req.Root)
	if err != nil {
		return nil, err
	}
	s.daemon.snapshots.Warm(root)
	return &efrv1.WarmResponse{}, nil
}

func (s undoService) Coverage(ctx context.Context, req *efrv1.CoverageRequest) (*efrv1.CoverageResponse, error) {
	// Only the first look at a very large project takes longer. It goes on, so the next answer is there at once.
	const patience = 2 * time.Second
	const listed = 1000
	root, err := s.registered(req.Root)
	if err != nil {
		return nil, err
	}
	var coverage index.Coverage
	looked := make(chan error, 1)
	s.daemon.snapshots.Spawn(func(life context.Context) {
		var err error
		coverage, err = s.daemon.snapshots.Coverage(life, root)
		looked <- err
	})
	select {
	case err = <-looked:
	case <-time.After(patience):
		return &efrv1.CoverageResponse{Pending: true}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	out := &efrv1.CoverageResponse{UnwatchedFolders: int64(coverage.Unwatched)}
	built := 0
	for _, left := range coverage.LeftOut {
		if left.IsBuilt() {
			built++
		}
		if len(out.LeftOut) < 2*listed && (!left.IsBuilt() || built <= listed) {
			out.LeftOut = append(out.LeftOut, &efrv1.LeftOutPath{Path: []byte(left.Path), Reason: "it " + left.Why(), Rebuildable: left.IsBuilt()})
		}
	}
	return out, err
}
