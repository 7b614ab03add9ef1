package remote

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

const (
	// heartbeat lets the page tell a quiet turn from a connection that died without a word.
	heartbeat = 10 * time.Second
	// firstTurns is how much of a long conversation a phone is sent when it opens it.
	firstTurns = 30
)

// events streams a conversation as lines of JSON, from the event after a given one. An empty line is
// a heartbeat, and {"error": …} ends the stream.
func (a *api) events(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		refuse(w, http.StatusBadRequest, "after must be the number of an event")
		return
	}
	request := &efrv1.WatchRequest{Conversation: r.PathValue("id"), After: after, Follow: efrv1.Follow_FOLLOW_FOREVER}
	if after == 0 {
		request.LastTurns = firstTurns
	}
	stream, err := a.turns.Watch(r.Context(), request)
	if err != nil {
		reply(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	// nginx would otherwise hold the stream back.
	w.Header().Set("X-Accel-Buffering", "no")
	lines := make(chan []byte)
	go func() {
		defer close(lines)
		for more := true; more; {
			var line []byte
			line, more = nextLine(stream)
			select {
			case lines <- line:
			case <-r.Context().Done():
				return
			}
		}
	}()

	control := http.NewResponseController(w)
	var line []byte
	for open := true; open && r.Context().Err() == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(requestTimeout))
		if _, err := w.Write(append(line, '\n')); err != nil || control.Flush() != nil {
			return
		}
		select {
		case line, open = <-lines:
		case <-time.After(heartbeat):
			line = nil
		}
	}
}

func nextLine(stream grpc.ServerStreamingClient[efrv1.Event]) (line []byte, more bool) {
	event, err := stream.Recv()
	if err == nil {
		// This is large, and only the provider can read it.
		if replied := event.GetModelReplied(); replied != nil {
			replied.Native = nil
		}
		line, err = protojson.Marshal(event)
	}
	if err != nil {
		line, _ = json.Marshal(map[string]string{"error": status.Convert(err).Message()})
		return line, false
	}
	return line, true
}
