package daemon

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/tools"
)

func (s turnService) ListTools(context.Context, *efrv1.ListToolsRequest) (*efrv1.ListToolsResponse, error) {
	setup, err := s.conversations.Setup()
	if err != nil {
		return nil, err
	}
	out := &efrv1.ListToolsResponse{}
	for _, tool := range conversation.SharedTools() {
		if spec := tool.Spec(); setup.Config.Withheld(spec.Name) == "" {
			out.Tools = append(out.Tools, &efrv1.ToolSpec{Name: spec.Name, Description: spec.Description, Schema: string(spec.Schema)})
		}
	}
	return out, nil
}

func (s turnService) CallTool(req *efrv1.CallToolRequest, stream eventStream) error {
	tool := tools.Named(conversation.SharedTools(), req.Tool)
	if tool == nil {
		return status.Errorf(codes.InvalidArgument, "there is no tool called %q; ListTools names them", req.Tool)
	}
	return s.conversations.CallOnce(stream.Context(), conversation.OneCall{
		Origin: efrv1.Origin_ORIGIN_AGENT, Caller: req.Caller, Settings: req.Settings, Approvals: req.Approvals,
		Tool: tool, Input: req.Input, Label: req.Tool + " " + req.Input[:min(len(req.Input), 200)],
	}, stream.Send)
}

func (s turnService) Relay(_ context.Context, req *efrv1.RelayRequest) (*efrv1.RelayResponse, error) {
	done, err := s.busy()
	if err != nil {
		return nil, err
	}
	defer done()
	return s.conversations.Relay(req)
}
