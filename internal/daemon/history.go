package daemon

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/store"
)

func (s turnService) ListConversations(_ context.Context, req *efrv1.ListConversationsRequest) (*efrv1.ListConversationsResponse, error) {
	list, err := s.log.Latest(int(req.Limit))
	if err != nil {
		return nil, err
	}
	return &efrv1.ListConversationsResponse{Conversations: list}, s.conversations.Annotate(req.Caller, list...)
}

func (s turnService) Attach(_ context.Context, req *efrv1.AttachRequest) (*efrv1.AttachResponse, error) {
	found, err := s.conversations.Attach(req)
	if err == nil {
		s.gate.Desk.SetAway(false)
	}
	return &efrv1.AttachResponse{Conversation: found}, err
}

func (s turnService) Search(req *efrv1.SearchRequest, stream grpc.ServerStreamingServer[efrv1.Match]) error {
	const maxText = 1 << 10
	if req.Text == "" || len(req.Text) > maxText {
		return status.Errorf(codes.InvalidArgument, "give a text of 1 to %d bytes to search for", maxText)
	}
	sent := uint32(0)
	for match, err := range store.Search(s.log.Back(""), req.Text) {
		if err == nil {
			err = stream.Send(match)
		}
		sent++
		if err != nil || sent == req.Limit {
			return err
		}
	}
	return nil
}

func (s turnService) DeleteConversations(_ context.Context, req *efrv1.DeleteConversationsRequest) (*efrv1.DeleteConversationsResponse, error) {
	ids, err := s.conversations.Delete(req.Conversations)
	return &efrv1.DeleteConversationsResponse{Conversations: ids}, err
}

func (s turnService) ListCalls(req *efrv1.ListCallsRequest, stream grpc.ServerStreamingServer[efrv1.CallRecord]) (err error) {
	id := req.Conversation
	if id != "" {
		if id, err = s.conversations.Named(nil, id); err != nil {
			return err
		}
	}
	// A guardrail's verdict on a call comes before the decision, so reading starts one call earlier.
	var after uint64
	if req.Limit > 0 {
		if after, err = s.seqBefore(id, int(req.Limit)+1, func(e *efrv1.Event) bool { return e.GetCallDecided() != nil }); err != nil {
			return err
		}
		if after > 0 {
			after++
		}
	}
	for record, err := range store.Calls(s.log.After(id, after)) {
		if err == nil {
			err = stream.Send(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
