package daemon

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/store"
)

type agentService struct {
	efrv1.UnimplementedAgentServiceServer
	*Daemon
}

func (s agentService) Background(_ context.Context, req *efrv1.BackgroundRequest) (*efrv1.BackgroundResponse, error) {
	id, err := s.conversations.Named(req.Caller, req.Conversation)
	if err != nil {
		return nil, err
	}
	return &efrv1.BackgroundResponse{Calls: uint32(s.conversations.Shells().Detach(id))}, nil
}

func (s agentService) AttachJob(stream grpc.BidiStreamingServer[efrv1.AttachJobRequest, efrv1.AttachJobResponse]) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	console, err := s.conversations.Shells().Jobs().Console(int(req.Id))
	if err != nil {
		return precondition(err)
	}
	ctx, leave := context.WithCancel(stream.Context())
	defer leave()
	go func() {
		defer leave()
		var err error
		for ; err == nil; req, err = stream.Recv() {
			console.Resize(shell.Size{Rows: uint16(req.Size.GetRows()), Columns: uint16(req.Size.GetColumns())})
			_ = console.Press(string(req.Keys)) // a terminal also drops the keys that nobody reads
		}
		if errors.Is(err, io.EOF) {
			console.AwaitRest(ctx)
		}
	}()
	return console.Watch(ctx, func(frame shell.Frame) error {
		return stream.Send(&efrv1.AttachJobResponse{Screen: strings.ToValidUTF8(frame.Text, "\uFFFD"), Row: uint32(frame.Row), Column: uint32(frame.Column)})
	})
}

func (s agentService) ListPromptCommands(ctx context.Context, req *efrv1.ListPromptCommandsRequest) (*efrv1.ListPromptCommandsResponse, error) {
	commands, err := s.conversations.PromptCommands(ctx, conversation.CallerOf(req.Caller))
	out := &efrv1.ListPromptCommandsResponse{}
	for _, command := range commands {
		if utf8.ValidString(command.Path()) {
			out.Commands = append(out.Commands, &efrv1.PromptCommandEntry{Name: command.Name, Description: command.Description, Path: command.Path()})
		}
	}
	return out, err
}

func (s agentService) ListCosts(_ context.Context, req *efrv1.ListCostsRequest) (*efrv1.ListCostsResponse, error) {
	var since time.Time
	if req.Days > 0 {
		year, month, day := time.Now().Date()
		since = time.Date(year, month, day-int(req.Days)+1, 0, 0, 0, 0, time.Local)
	}
	costs, err := store.Costs(s.log.Back(""), since)
	return &efrv1.ListCostsResponse{Costs: costs, PricesDate: model.PricesDate()}, err
}
