// Package modeltest is a scripted model behind real HTTP, for tests:
//
//	server := modeltest.Start(t)
//	server.Add(modeltest.Shell("ls"), modeltest.Say("done"))
//	os.WriteFile(configFile, []byte(server.Config("openai-chat")), 0o600)
//
// It speaks OpenAI's chat and responses protocols and Anthropic's, and like the real servers it
// refuses a conversation in which a call has no result, or that breaks a rule of strict.go. It shares no code with the providers that it
// tests.
package modeltest

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Name is the model that [Server.Config] chooses.
const Name = "scripted"

// Server answers each request with the next reply of its queue.
type Server struct {
	// URL is the base URL, which ends in /v1.
	URL string

	http    *httptest.Server
	closing chan struct{}
	close   sync.Once

	mu       sync.Mutex
	queues   map[string][]Reply // by model name; "" serves every model that has none of its own
	requests []Request
	// objection, if set, says why a request is invalid, or returns "".
	objection func(Request) string
}

// New starts a server on loopback.
func New() *Server {
	s := &Server{closing: make(chan struct{}), queues: map[string][]Reply{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handler(chat{}))
	mux.Handle("POST /v1/responses", s.handler(responses{}))
	mux.Handle("POST /v1/messages", s.handler(anthropic{}))
	mux.HandleFunc("GET /v1/models", s.listModels)
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL + "/v1"
	return s
}

// Start is [New] for the length of a test.
func Start(t interface{ Cleanup(func()) }) *Server {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// Close ends the replies that wait, and stops the server.
func (s *Server) Close() {
	s.close.Do(func() {
		close(s.closing)
		s.http.Close()
	})
}

// Config is the [model] and [providers.scripted] tables of a config.toml that uses the server through
// api: "openai-chat", "openai-responses" or "anthropic".
func (s *Server) Config(api string) string {
	return fmt.Sprintf("[model]\nprovider = %[1]q\nname = %[1]q\n\n[providers.%[1]s]\napi = %q\nbase_url = %q\n", Name, api, s.URL)
}

// Add queues replies for every model that has no queue of its own.
func (s *Server) Add(replies ...Reply) { s.AddFor("", replies...) }

// AddFor queues replies for one model, such as the reviewer's.
func (s *Server) AddFor(model string, replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[model] = append(s.queues[model], replies...)
}

// Refuse answers 400 to each request of which objection says something, and keeps the queue as it is.
func (s *Server) Refuse(objection func(Request) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objection = objection
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Pending counts the replies that nobody has asked for, less those that repeat.
func (s *Server) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, queue := range s.queues {
		for _, reply := range queue {
			if !reply.Repeat {
				n++
			}
		}
	}
	return n
}

// protocol is one provider's wire format.
type protocol interface {
	parse(body []byte) (Request, error)
	errorBody(status int, message string) object
	contextFull() string
	// open streams the reasoning and the text, and finish the calls and the end.
	open(out *stream, reply Reply)
	finish(out *stream, reply Reply)
}

func (s *Server) handler(p protocol) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		arrived := time.Now()
		req, err := p.parse(body)
		if err == nil {
			err = req.checkCalls()
		}
		if err != nil {
			writeJSON(w, http.StatusBadRequest, p.errorBody(http.StatusBadRequest, "modeltest: "+err.Error()))
			return
		}
		req.Path, req.Header, req.Body, req.Arrived = r.URL.Path, r.Header, body, arrived
		reply, serial := s.next(req)
		if reply.Func != nil {
			reply = reply.Func(req)
		}
		s.answer(w, r, p, req, reply.numbered(serial))
	}
}

// next records a request, and returns its reply and its number.
func (s *Server) next(req Request) (Reply, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	if s.objection != nil {
		if reason := s.objection(req); reason != "" {
			return Fail(http.StatusBadRequest, reason), len(s.requests)
		}
	}
	name := req.Model
	if _, own := s.queues[name]; !own {
		name = ""
	}
	queue := s.queues[name]
	if len(queue) == 0 {
		return Fail(http.StatusBadRequest, "modeltest: no reply is scripted for "+req.Model), len(s.requests)
	}
	if !queue[0].Repeat {
		s.queues[name] = queue[1:]
	}
	return queue[0], len(s.requests)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, p protocol, req Request, reply Reply) {
	if !s.await(r, reply.Wait) {
		return
	}
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	switch {
	case reply.Raw != "":
		w.Header().Set("Content-Type", "text/event-stream")
		w.WriteHeader(max(reply.Status, http.StatusOK))
		_, _ = io.WriteString(w, strings.ReplaceAll(reply.Raw, "$SIGNATURE", req.signature))
	case reply.ContextFull:
		writeJSON(w, http.StatusBadRequest, p.errorBody(http.StatusBadRequest, p.contextFull()))
	case reply.Status != 0:
		writeJSON(w, reply.Status, p.errorBody(reply.Status, reply.Error))
	default:
		out := newStream(w, req)
		p.open(out, reply)
		if s.await(r, reply.Pause) && !reply.Cut {
			p.finish(out, reply)
		}
	}
}

// await reports whether the reply should go on.
func (s *Server) await(r *http.Request, release <-chan struct{}) bool {
	if release == nil {
		return true
	}
	select {
	case <-release:
		return true
	case <-r.Context().Done():
	case <-s.closing:
	}
	return false
}

// listModels names the models that have a queue, in a form that fits both makers' APIs.
func (s *Server) listModels(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	models := []object{{"id": Name, "object": "model", "type": "model"}}
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if name != "" && name != Name {
			models = append(models, object{"id": name, "object": "model", "type": "model"})
		}
	}
	writeJSON(w, http.StatusOK, object{"object": "list", "data": models, "has_more": false})
}
