package daemon

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/tools/mcptools"
)

type mcpService struct {
	efrv1.UnimplementedMcpServiceServer
	*Daemon
}

func (s mcpService) SignIn(stream grpc.BidiStreamingServer[efrv1.SignInRequest, efrv1.SignInResponse]) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	setup, err := s.conversations.Setup()
	if err != nil {
		return err
	}
	table, known := setup.Config.MCP[req.Server]
	if !known {
		return precondition(fmt.Errorf("config.toml has no server %q; add it with efr config set mcp.NAME.url ADDRESS", req.Server))
	}
	pasted := make(chan string, 1)
	go func() {
		if next, err := stream.Recv(); err == nil {
			pasted <- next.RedirectedTo
		}
	}()
	err = mcptools.SignIn{
		Paths: s.paths, Name: req.Server, Table: table, Route: s.gate.Route(setup.Config, conversation.CallerOf(req.Caller).Env), Pasted: pasted,
		Show: func(address string) error { return stream.Send(&efrv1.SignInResponse{Url: address}) },
	}.Run(stream.Context())
	if err != nil {
		return precondition(err)
	}
	return nil
}

func (s mcpService) SignOut(_ context.Context, req *efrv1.SignOutRequest) (*efrv1.SignOutResponse, error) {
	if err := mcptools.SignOut(s.paths, req.Server); err != nil {
		return nil, precondition(err)
	}
	return &efrv1.SignOutResponse{}, nil
}
