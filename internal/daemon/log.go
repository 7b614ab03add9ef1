package daemon

import (
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/store"
)

func (s turnService) ListCalls(req *efrv1.ListCallsRequest, stream grpc.ServerStreamingServer[efrv1.CallRecord]) (err error) {
	id := req.Conversation
	if id != "" {
		if id, err = s.meant(nil, id); err != nil {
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
