package daemon

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/store"
)

type approvalService struct {
	efrv1.UnimplementedApprovalServiceServer
	*Daemon
}

func (s approvalService) ListApprovals(context.Context, *efrv1.ListApprovalsRequest) (*efrv1.ListApprovalsResponse, error) {
	questions, err := s.log.Questions()
	return &efrv1.ListApprovalsResponse{Questions: questions}, err
}

func (s approvalService) Export(req *efrv1.ExportRequest, stream grpc.ServerStreamingServer[efrv1.Chunk]) error {
	setup, err := s.conversations.Setup()
	if err != nil {
		return err
	}
	id, err := s.exported(req)
	if err != nil {
		return err
	}
	export, hide := store.Export{Question: req.QuestionId}, s.keyHider(setup.Config, conversation.CallerOf(req.Caller).Env)
	for event, err := range s.log.After(id, 0) {
		if err != nil {
			return err
		}
		export.Events = append(export.Events, store.Portable(event, hide))
	}
	data, err := export.Marshal()
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(data, 256<<10) {
		if err := stream.Send(&efrv1.Chunk{Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// exported returns the id of the conversation that a request means.
func (d *Daemon) exported(req *efrv1.ExportRequest) (string, error) {
	if req.QuestionId == "" {
		return d.conversations.Named(req.Caller, req.Conversation)
	}
	asked, err := d.log.Question(req.QuestionId)
	if err == nil && asked == nil {
		err = status.Error(codes.NotFound, approval.ErrNoQuestion.Error())
	}
	return asked.GetConversation(), err
}

// keyHider hides more than the log does: also stored model keys, and whatever has the form of a key,
// even where the user typed it or switched that guardrail off.
func (d *Daemon) keyHider(cfg *config.Config, env []string) func(string) string {
	var stored []string
	for _, provider := range model.Providers(cfg) {
		if server, err := d.conversations.Models(cfg, nil).Server(provider); err == nil && server.Key != "" {
			stored = append(stored, "MODEL_API_KEY="+server.Key)
		}
	}
	redactor := redact.NewRedactor(model.KeyVariables(cfg), env, stored)
	return func(text string) string {
		text, _ = redact.Keys(redactor.Hide(text))
		return text
	}
}

type importStream = grpc.ClientStreamingServer[efrv1.ImportRequest, efrv1.ImportResponse]

func (s approvalService) Import(stream importStream) error {
	from, export, err := receiveExport(stream)
	if err != nil {
		return err
	}
	out, err := s.conversations.Import(stream.Context(), from, export)
	if err != nil {
		return err
	}
	return stream.SendAndClose(out)
}

func receiveExport(stream importStream) (from conversation.Caller, export store.Export, err error) {
	var data []byte
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return from, export, err
		}
		if part.Caller != nil {
			from = conversation.CallerOf(part.Caller)
		}
		if data = append(data, part.Data...); len(data) > store.MaxExport {
			return from, export, status.Errorf(codes.FailedPrecondition, "the export is larger than %d MiB, which is the most that efr reads", store.MaxExport>>20)
		}
	}
	if export, err = store.ReadExport(data); err != nil {
		err = precondition(err)
	}
	return from, export, err
}
