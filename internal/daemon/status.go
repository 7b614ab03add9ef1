package daemon

import (
	"context"
	"os"
	"runtime"

	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/gate"
)

type daemonService struct {
	efrv1.UnimplementedDaemonServiceServer
	*Daemon
}

func (daemonService) Ping(context.Context, *efrv1.PingRequest) (*efrv1.PingResponse, error) {
	return &efrv1.PingResponse{}, nil
}

func (s daemonService) Stop(context.Context, *efrv1.StopRequest) (*efrv1.StopResponse, error) {
	s.stop()
	return &efrv1.StopResponse{Pid: int64(os.Getpid())}, nil
}

func (s daemonService) Reload(context.Context, *efrv1.ReloadRequest) (*efrv1.ReloadResponse, error) {
	if err := s.settings.Reload(); err != nil {
		return nil, precondition(err)
	}
	return &efrv1.ReloadResponse{}, nil
}

func (s daemonService) Status(_ context.Context, req *efrv1.StatusRequest) (*efrv1.StatusResponse, error) {
	from := conversation.CallerOf(req.Caller)
	terminal, err := s.log.Terminal(from.Terminal)
	if err != nil {
		return nil, err
	}
	questions, err := s.log.Questions()
	if err != nil {
		return nil, err
	}
	setup, err := s.settings.Current()
	if err != nil {
		setup = gate.Setup{Config: config.Default()} // only to show something beside the error
	}
	cfg := setup.Config
	out := &efrv1.StatusResponse{
		Version: buildinfo.Version, Pid: int64(os.Getpid()), Started: timestamppb.New(s.started),
		Choices: s.conversations.Choices(cfg, terminal, from.Env), FullMode: conversation.FullModeState(cfg),
		Project: gate.ProjectOf(setup.Projects, from.Dir), Conversation: terminal.Conversation,
		RunningTurns: int32(s.conversations.RunningTurns()), WaitingQuestions: int32(len(questions)), Jobs: int32(s.conversations.Shells().RunningJobs()),
		Away: s.gate.Desk.Away(cfg.Questions), Remote: s.phone.Status(), Goroutines: int32(runtime.NumGoroutine()), LogDamage: s.log.Damage(),
	}
	held, problem := s.settings.State()
	out.ConfigHeld = held
	if problem != nil {
		out.ConfigError = problem.Error()
	}
	endpoint, err := s.conversations.Models(cfg, from.Env).Resolve("", terminal.Model)
	out.Provider = endpoint.Provider
	if err != nil {
		out.ModelError = err.Error()
	}
	if err := s.sandbox.Available(cfg.Sandbox.MinLandlockABI); err != nil {
		out.SandboxError = err.Error()
	}
	return out, nil
}
