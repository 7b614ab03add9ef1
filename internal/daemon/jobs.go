package daemon

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools"
)

func (d *Daemon) openShells() *shell.Manager {
	// The notice holds no output: the model reads that with a call, where guardrails see it.
	ended := func(job shell.Job) {
		d.notify(job.Conversation, "[efr] "+job.String()+". The jobs tool has its output.")
	}
	return shell.NewManager(shell.Options{Paths: d.paths, Sandbox: d.sandbox, JobEnded: ended})
}

func (d *Daemon) runningJobs() int { return d.shells.RunningJobs() }

func shellTools() []tools.Tool { return []tools.Tool{tools.Shell{}, tools.Jobs{}} }

func (s runService) ListJobs(context.Context, *efrv1.ListJobsRequest) (*efrv1.ListJobsResponse, error) {
	out := &efrv1.ListJobsResponse{}
	for _, job := range s.shells.Jobs().List() {
		job.Output = ""
		out.Jobs = append(out.Jobs, apiJob(job))
	}
	return out, nil
}

func (s runService) GetJob(_ context.Context, req *efrv1.JobRequest) (*efrv1.Job, error) {
	return foundJob(s.shells.Jobs().Get(int(req.Id)))
}

func (s runService) StopJob(_ context.Context, req *efrv1.JobRequest) (*efrv1.Job, error) {
	return foundJob(s.shells.Jobs().Stop(int(req.Id)))
}

func foundJob(job shell.Job, err error) (*efrv1.Job, error) {
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return apiJob(job), nil
}

func apiJob(job shell.Job) *efrv1.Job {
	out := &efrv1.Job{
		Id: int64(job.ID), Conversation: job.Conversation, Line: job.Line, Dir: job.Dir, Placement: gate.APIPlacement(job.Placement),
		Started: timestamppb.New(job.Started), Running: job.Ended.IsZero(), Status: job.Status(), ExitCode: int32(job.Code), Output: job.Output,
	}
	for _, port := range job.Ports {
		out.Urls = append(out.Urls, port.URL())
	}
	return out
}
