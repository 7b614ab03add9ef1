package remote

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
)

//go:embed page
var page embed.FS

const maxConversations = 100

// api is all that the page can ask. Each request is built here from a few named fields, so that a
// phone cannot set the others, such as an environment or a mode.
type api struct {
	turns     efrv1.TurnServiceClient
	undo      efrv1.UndoServiceClient
	approvals efrv1.ApprovalServiceClient
	paths     config.Paths
	devices   *devices
	guesses   *guesses
}

func (a *api) routes() http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /api/conversations", a.conversations)
	private.HandleFunc("GET /api/conversations/{id}/events", a.events)
	private.HandleFunc("GET /api/turns/{number}/changes", a.changes)
	private.HandleFunc("GET /api/questions", a.questions)
	private.HandleFunc("GET /api/places", a.places)
	private.HandleFunc("POST /api/conversations", post(a.send))
	private.HandleFunc("POST /api/conversations/{id}/send", post(a.send))
	private.HandleFunc("POST /api/conversations/{id}/steer", post(a.steer))
	private.HandleFunc("POST /api/conversations/{id}/interrupt", post(a.interrupt))
	private.HandleFunc("POST /api/questions/{id}/answer", post(a.answer))

	files, _ := fs.Sub(page, "page")
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /{file}", http.FileServerFS(files))
	mux.HandleFunc("POST /api/pair", a.pair)
	mux.Handle("/", a.paired(private))
	return mux
}

func (a *api) pair(w http.ResponseWriter, r *http.Request) {
	if a.guesses.of(r).Tokens() < 1 {
		refuseGuessing(w)
		return
	}
	var in struct{ Code, Name string }
	if !readBody(w, r, &in) {
		return
	}
	key, err := a.devices.pair(in.Code, in.Name, keyOf(r))
	if err != nil {
		a.turnAway(w, r, err, "this link has been used or has expired")
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{"key": key})
}

func (a *api) conversations(w http.ResponseWriter, r *http.Request) {
	list, err := a.turns.ListConversations(r.Context(), &efrv1.ListConversationsRequest{Limit: maxConversations})
	reply(w, list, err)
}

// places lists where a new conversation may start: the registered projects, and then the home.
func (a *api) places(w http.ResponseWriter, _ *http.Request) {
	projects, err := config.LoadProjects(a.paths)
	if err != nil {
		reply(w, nil, err)
		return
	}
	writeJSON(w, http.StatusOK, map[string][]string{"places": append(projects, a.paths.Home)})
}

type message struct{ Text string }

// prompt may name one of the places for a new conversation. The daemon refuses any other.
type prompt struct{ Text, Place string }

// send starts a turn, in a new conversation if none is named, and returns the turn's first event.
// The turn goes on when this stream ends; the page follows it through events.
func (a *api) send(ctx context.Context, conversation string, in prompt) (proto.Message, error) {
	if strings.TrimSpace(in.Text) == "" {
		return nil, status.Error(codes.InvalidArgument, "the prompt is empty")
	}
	stream, err := a.turns.Send(ctx, &efrv1.SendRequest{
		Caller: &efrv1.Caller{Dir: []byte(in.Place)}, Conversation: conversation, New: conversation == "", Prompt: in.Text, Approvals: efrv1.Approvals_APPROVALS_WAIT,
	})
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

func (a *api) steer(ctx context.Context, conversation string, in message) (proto.Message, error) {
	return a.turns.Steer(ctx, &efrv1.SteerRequest{Conversation: conversation, Text: in.Text})
}

func (a *api) interrupt(ctx context.Context, conversation string, _ struct{}) (proto.Message, error) {
	return a.turns.Interrupt(ctx, &efrv1.InterruptRequest{Conversation: conversation})
}

type answer struct{ Answer, Reason string }

// answer takes yes and no only. The other answers write rules, which are settings.
func (a *api) answer(ctx context.Context, question string, in answer) (proto.Message, error) {
	choice, ok := map[string]efrv1.Answer{"yes": efrv1.Answer_ANSWER_YES, "no": efrv1.Answer_ANSWER_NO}[in.Answer]
	if !ok {
		return nil, status.Error(codes.InvalidArgument, `a phone answers "yes" or "no"`)
	}
	return a.turns.Answer(ctx, &efrv1.AnswerRequest{
		QuestionId: question, Answer: choice, Reason: in.Reason, Approvals: efrv1.Approvals_APPROVALS_WAIT,
	})
}

// post serves a call that takes the id in the path and a JSON body.
func post[Body any](call func(context.Context, string, Body) (proto.Message, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if readBody(w, r, &body) {
			result, err := call(r.Context(), r.PathValue("id"), body)
			reply(w, result, err)
		}
	}
}

// readBody answers the request itself if the body is bad.
func readBody[Body any](w http.ResponseWriter, r *http.Request, into *Body) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		refuseLarge(w)
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the request: "+err.Error())
	}
	return err == nil
}

var httpStatus = map[codes.Code]int{
	codes.InvalidArgument: http.StatusBadRequest, codes.PermissionDenied: http.StatusForbidden,
	codes.NotFound: http.StatusNotFound, codes.FailedPrecondition: http.StatusConflict,
	codes.AlreadyExists: http.StatusConflict, codes.Aborted: http.StatusConflict,
}

func reply(w http.ResponseWriter, result proto.Message, err error) {
	var data []byte
	if err == nil {
		data, err = protojson.Marshal(result)
	}
	if err == nil {
		writeJSON(w, http.StatusOK, json.RawMessage(data))
		return
	}
	code, known := httpStatus[status.Code(err)]
	if !known {
		code = http.StatusInternalServerError
	}
	refuse(w, code, status.Convert(err).Message())
}

func refuse(w http.ResponseWriter, code int, why string) {
	writeJSON(w, code, map[string]string{"error": why})
}

func writeJSON[Value any](w http.ResponseWriter, code int, value Value) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // a client that has left cannot be told
}
