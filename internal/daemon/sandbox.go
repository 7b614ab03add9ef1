package daemon

import (
	"context"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/sandbox/doctor"
)

type sandboxService struct {
	efrv1.UnimplementedSandboxServiceServer
	daemon *Daemon
}

func (s sandboxService) CheckSandbox(ctx context.Context, _ *efrv1.CheckSandboxRequest) (*efrv1.CheckSandboxResponse, error) {
	done, err := s.daemon.busy()
	if err != nil {
		return nil, err
	}
	defer done()
	setup, err := s.daemon.conversations.Setup()
	if err != nil {
		return nil, err
	}
	minABI := setup.Config.Sandbox.MinLandlockABI
	report := doctor.Check(ctx, s.daemon.sandbox, minABI)
	out := &efrv1.CheckSandboxResponse{Available: report.Usable(), LandlockAbi: int32(report.LandlockABI), MinLandlockAbi: int32(minABI)}
	for _, f := range report.Findings {
		out.Findings = append(out.Findings, &efrv1.SandboxFinding{Name: f.Name, Status: string(f.Status), Detail: f.Detail, Fix: f.Fix})
	}
	return out, nil
}
