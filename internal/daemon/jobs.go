package daemon

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/shell"
)

func (s runService) ListJobs(context.Context, *efrv1.ListJobsRequest) (*efrv1.ListJobsResponse, error) {
	out := &efrv1.ListJobsResponse{}
	for _, job := range s.conversations.Shells().Jobs().List() {
		job.Output = ""
		out.Jobs = append(out.Jobs, apiJob(job))
	}
	return out, nil
}

func (s runService) GetJob(_ context.Context, req *efrv1.JobRequest) (*efrv1.Job, error) {
	return foundJob(s.conversations.Shells().Jobs().Get(int(req.Id)))
}

func (s runService) FollowJob(req *efrv1.JobRequest, stream grpc.ServerStreamingServer[efrv1.Job]) error {
	if _, err := s.GetJob(stream.Context(), req); err != nil {
		return err
	}
	return s.conversations.Shells().Jobs().Follow(stream.Context(), int(req.Id), func(text string) error { return stream.Send(&efrv1.Job{Id: req.Id, Output: text}) })
}

func (s runService) StopJob(_ context.Context, req *efrv1.JobRequest) (*efrv1.Job, error) {
	return foundJob(s.conversations.Shells().Jobs().Stop(int(req.Id)))
}

func foundJob(job shell.Job, err error) (*efrv1.Job, error) {
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return apiJob(job), nil
}

func apiJob(job shell.Job) *efrv1.Job {
	out := &efrv1.Job{
		Id: int64(job.ID), Conversation: job.Conversation, Line: job.Line, Dir: job.Dir, Placement: approval.APIPlacement(job.Placement),
		Started: timestamppb.New(job.Started), Running: job.Ended.IsZero(), Status: job.Status(), ExitCode: int32(job.Code), Output: job.Output,
	}
	for _, port := range job.Ports {
		out.Urls = append(out.Urls, port.URL())
	}
	return out
}
