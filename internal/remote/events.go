package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
)

const (
	// heartbeat lets the page tell a quiet turn from a connection that died without a word.
	heartbeat = 10 * time.Second
	// firstTurns is how much of a long conversation a phone is sent, unless it asks for more.
	firstTurns = "30"
)

// events streams a conversation as lines of JSON, from the event after a given one. An empty line is
// a heartbeat, {"earlier": …} counts the turns that are left out, and {"error": …} ends the stream.
func (a *api) events(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		refuse(w, http.StatusBadRequest, "after must be the number of an event")
		return
	}
	turns, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("turns"), firstTurns), 10, 32)
	if err != nil || turns == 0 {
		refuse(w, http.StatusBadRequest, "turns must be a number above 0")
		return
	}
	request := &efrv1.WatchRequest{Conversation: r.PathValue("id"), After: after, Follow: efrv1.Follow_FOLLOW_FOREVER}
	if after == 0 {
		request.LastTurns = uint32(turns)
	}
	opened := time.Now()
	stream, err := a.turns.Watch(r.Context(), request)
	var line []byte
	if err == nil && after == 0 {
		line, err = a.earlier(r.Context(), request)
	}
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
		feed := &feed{stream: stream, opened: opened}
		for more := true; more; {
			var line []byte
			line, more = feed.nextLine()
			select {
			case lines <- line:
			case <-r.Context().Done():
				return
			}
		}
	}()

	control := http.NewResponseController(w)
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

// earlier is the line that counts the turns before those that a request asks for, or nil if there are none.
func (a *api) earlier(ctx context.Context, request *efrv1.WatchRequest) ([]byte, error) {
	isAsked := func(c *efrv1.Conversation) bool { return c.Id == request.Conversation }
	list, err := a.turns.ListConversations(ctx, &efrv1.ListConversationsRequest{Limit: maxConversations})
	if !slices.ContainsFunc(list.GetConversations(), isAsked) { // it is older than those that the page lists
		list, err = a.turns.ListConversations(ctx, &efrv1.ListConversationsRequest{})
	}
	i := slices.IndexFunc(list.GetConversations(), isAsked)
	if i < 0 || list.Conversations[i].Turns <= request.LastTurns {
		return nil, err
	}
	return json.Marshal(map[string]uint32{"earlier": list.Conversations[i].Turns - request.LastTurns})
}

// feed turns events into the page's lines.
type feed struct {
	stream grpc.ServerStreamingClient[efrv1.Event]
	// opened is when the stream began, and lastStored the time of its last event from the log.
	opened, lastStored time.Time
}

func (f *feed) nextLine() (line []byte, more bool) {
	event, err := f.stream.Recv()
	if err == nil {
		line, err = f.encode(event)
	}
	if err != nil {
		line, _ = json.Marshal(map[string]string{"error": status.Convert(err).Message()})
		return line, false
	}
	return line, true
}

// encode adds keys to an event's own: "steerable" to the start of a turn, "rendered" to a reply, and "joined"
// to a piece of a reply that may have begun before the stream did.
func (f *feed) encode(event *efrv1.Event) ([]byte, error) {
	if event.Seq != 0 {
		f.lastStored = event.Time.AsTime()
	}
	replied := event.GetModelReplied()
	if replied != nil {
		replied.Native = nil // this is large, and only the provider can read it
	}
	if finished := event.GetCallFinished(); finished != nil {
		finished.Images = nil
	}
	started := event.GetTurnStarted()
	if started != nil {
		started.Images = nil
	}
	line, err := protojson.Marshal(event)
	switch {
	case err != nil:
		return nil, err
	case started != nil:
		return withKey(line, "steerable", allows(rules.PhoneMaySay, started.Settings.GetMode()))
	case replied.GetText() != "":
		return withKey(line, "rendered", render(replied.Text))
	case event.GetTextDelta() != nil && f.lastStored.Before(f.opened):
		return withKey(line, "joined", true)
	}
	return line, nil
}

func withKey[Value any](object []byte, key string, value Value) (_ []byte, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	if fields[key], err = json.Marshal(value); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
