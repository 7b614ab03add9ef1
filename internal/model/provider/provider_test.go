package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const testKey = "made-up-key-123"

var hello = model.Request{
	System:   "be brief",
	Messages: []model.Message{{Role: model.User, Text: "hello"}},
	Tools:    []model.Tool{{Name: "shell", Description: "Run a line.", Schema: json.RawMessage(`{"type":"object","properties":{"z":{},"a":{}}}`)}},
}

// subject is a client that notes its deltas and its pauses, and does not sleep.
type subject struct {
	client
	text, reasoning string
	notices         []string
	pauses          []time.Duration
}

func open(t testing.TB, api config.API, address string) *subject {
	t.Helper()
	base, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	server := model.Server{Provider: "acme", API: api, BaseURL: base, Key: testKey, KeyVariable: "ACME_KEY", KeySource: "ACME_KEY"}
	s := &subject{client: client{Endpoint: model.Endpoint{Server: server, Name: "m1"}, serverLimits: &serverLimits{}, silence: maxSilence}}
	s.sleep = func(_ context.Context, d time.Duration) error {
		s.pauses = append(s.pauses, d)
		return nil
	}
	return s
}

func (s *subject) send(ctx context.Context, req model.Request) (model.Reply, error) {
	return s.Stream(ctx, req, func(d model.Delta) {
		s.text += d.Text
		s.reasoning += d.Reasoning
		if d.Retry != "" {
			s.notices = append(s.notices, d.Retry+"; trying again in "+d.Wait.String())
		}
	})
}

func (s *subject) must(t *testing.T, req model.Request) model.Reply {
	t.Helper()
	reply, err := s.send(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func eachAPI(t *testing.T, test func(*testing.T, *modeltest.Server, *subject)) {
	for api := range protocols {
		t.Run(string(api), func(t *testing.T) {
			server := modeltest.Start(t)
			test(t, server, open(t, api, server.URL))
		})
	}
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}

func fails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", parts)
	}
	contains(t, err.Error(), parts...)
}

// continued is hello, the reply to it, and a result for each of the reply's calls.
func continued(reply model.Message) model.Request {
	req := hello
	req.Messages = []model.Message{hello.Messages[0], reply}
	for _, call := range reply.Calls {
		req.Messages = append(req.Messages, model.Message{Role: model.ToolResult, CallID: call.ID, Text: "result of " + call.Name})
	}
	return req
}

func TestParallelCallsAndReasoningGoBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		calls := []modeltest.ToolCall{{ID: "a", Name: "shell", Input: `{"command":"ls é"}`}, {ID: "b", Name: "jobs", Input: `{}`}}
		server.Add(modeltest.Reply{Reasoning: "let me see", Text: "two calls", Calls: calls}, modeltest.Say("done"))
		first := hello
		first.Effort = "high"
		reply := s.must(t, first)
		equal(t, "deltas", []string{s.reasoning, s.text}, []string{"let me see", "two calls"})
		equal(t, "text", reply.Message.Text, "two calls")
		equal(t, "calls", reply.Message.Calls, []model.ToolCall{model.ToolCall(calls[0]), model.ToolCall(calls[1])})
		equal(t, "usage", reply.Usage, model.Usage{Input: 100, Cached: 10, Output: 20})

		s.must(t, continued(reply.Message))
		sent := server.Requests()
		equal(t, "effort", sent[0].Effort, "high")
		equal(t, "second request", sent[1].String(), "model: m1\neffort: \ntools: shell\nsystem: be brief\nuser: hello\nassistant: two calls\n"+
			"call: shell {\"command\":\"ls é\"}\ncall: jobs {}\ntool: result of shell\ntool: result of jobs\n")
		contains(t, string(sent[1].Body), "let me see", string(hello.Tools[0].Schema))
		contains(t, sent[1].Header.Get("Authorization")+sent[1].Header.Get("X-Api-Key"), testKey)
	})
}

func TestNativeFormStaysWithItsModelAndMessage(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.Add(modeltest.Reply{Reasoning: "musing", Text: "private"}.And(modeltest.Shell("ls")), modeltest.Say("ok").Forever())
		message := s.must(t, hello).Message

		blocked := message
		blocked.Text = "[blocked]"
		s.must(t, continued(blocked))
		s.Name = "m2"
		s.must(t, continued(message))
		for i, stale := range []string{"private", "musing"} {
			if body := string(server.Requests()[i+1].Body); strings.Contains(body, stale) {
				t.Errorf("%q went back in %s", stale, body)
			}
		}
	})
}

func TestABadReplyDoesNotSpoilTheConversation(t *testing.T) {
	replies := map[string]modeltest.Reply{
		"empty":          {},
		"blank":          {Text: " \n"},
		"only reasoning": {Reasoning: "hm"},
		"input not JSON": modeltest.Reply{Reasoning: "hm"}.And(modeltest.Call("shell", `{"command": "l`)),
		"input a list":   modeltest.Call("shell", `[1]`),
		"one ID twice":   {Calls: []modeltest.ToolCall{{ID: "x", Name: "a", Input: "{}"}, {ID: "x", Name: "b", Input: "{}"}}},
		"odd ID":         {Calls: []modeltest.ToolCall{{ID: "functions.a:0", Name: "a"}}},
	}
	for name, reply := range replies {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
				server.Add(reply, modeltest.Say("ok"))
				req := continued(s.must(t, hello).Message)
				req.Messages[len(req.Messages)-1].Text = ""
				s.must(t, req)
				seen := map[string]bool{}
				for _, m := range server.Requests()[1].Messages {
					for _, call := range m.Calls {
						if !isObject(call.Input) || seen[call.ID] {
							t.Errorf("sent %+v", call)
						}
						seen[call.ID] = true
					}
				}
				equal(t, "calls sent", len(seen), len(reply.Calls))
			})
		})
	}
}

func TestUnfinishedRepliesSayWhy(t *testing.T) {
	cutCall := modeltest.Shell("ls").And(modeltest.Call("write_file", `{"path": "a`))
	cutCall.Truncated = true
	cases := []struct {
		reply modeltest.Reply
		why   string
		calls int
	}{
		{modeltest.Reply{Text: "long", Truncated: true}, "output limit", 0},
		{cutCall, "inside a call of write_file", 1},
		{modeltest.Reply{Reasoning: "hm", Text: " "}, "was empty", 0},
		{modeltest.Reply{Text: "half a", Cut: true}, "broke off", 0},
		{modeltest.Reply{Text: "so", Calls: modeltest.Shell("ls").Calls, Stop: "MALFORMED_FUNCTION_CALL"}, "MALFORMED_FUNCTION_CALL", 0},
		{modeltest.Reply{Text: "so", Stop: "error"}, `"error"`, 0},
		{modeltest.Reply{Text: "so", Stop: "a_reason_of_the_future"}, "a_reason_of_the_future", 0},
	}
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		for _, c := range cases {
			server.Add(c.reply)
			reply := s.must(t, hello)
			contains(t, reply.Unfinished, c.why)
			equal(t, c.why, []any{reply.Message.Text, len(reply.Message.Calls)}, []any{c.reply.Text, c.calls})
		}
		server.Add(modeltest.Say("short"))
		equal(t, "unfinished", s.must(t, hello).Unfinished, "")
	})
}

func TestFailuresSayTheWayOut(t *testing.T) {
	cases := map[string]struct {
		reply    modeltest.Reply
		requests int
		want     []string
	}{
		"bad key":       {modeltest.Fail(401, "Incorrect API key provided: "+testKey+"."), 1, []string{"401", "provided: [key];", "set ACME_KEY, or run efr login acme"}},
		"no such model": {modeltest.Fail(404, "no model m1"), 1, []string{"no model m1", "efr models"}},
		"bad request":   {modeltest.Fail(400, "effort\n\x1b[2Jis wrong"), 1, []string{"effort [2Jis wrong", "efr status"}},
		"server error":  {modeltest.Fail(500, "boom"), maxAttempts, []string{"500", "boom", "try again later"}},
		"long pause":    {modeltest.Reply{Status: 429, RetryAfter: "3600"}, 1, []string{"try again in 1h0m0s"}},
		"error page":    {modeltest.Reply{Status: 403, Raw: strings.Repeat("<p>no</p>", 9000)}, 1, []string{"403 Forbidden: <p>no</p>", "…"}},
		"garbage":       {modeltest.Garbage(), 1, []string{"cannot read", "base_url"}},
		"web page":      {modeltest.Reply{Raw: "<html>Welcome</html>"}, 1, []string{"cannot read", "base_url"}},
		"other JSON":    {modeltest.Reply{Raw: "event: x\ndata: {\"a\":1}\n\ndata: [DONE]\n\n"}, 1, []string{"cannot read"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
				server.Add(c.reply.Forever())
				_, err := s.send(t.Context(), hello)
				fails(t, err, c.want...)
				if text := err.Error(); len(text) > 2*maxQuote || strings.ContainsAny(text, "\n\x1b") || errors.Is(err, model.ErrContextFull) {
					t.Errorf("got %q", text)
				}
				equal(t, "requests", len(server.Requests()), c.requests)
			})
		})
	}
}

func TestRetryAfter(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		past := time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat)
		server.Add(modeltest.Reply{Status: 429, Error: "slow down", RetryAfter: "7"}, modeltest.Reply{Status: 529, RetryAfter: past},
			modeltest.Reply{Status: 503, RetryAfter: "NaN"}, modeltest.Say("ok"))
		equal(t, "text", s.must(t, hello).Message.Text, "ok")
		equal(t, "pauses", s.pauses[:2], []time.Duration{7 * time.Second, 0})
		if last := s.pauses[2]; last < 3*firstBackoff || last > 4*firstBackoff {
			t.Errorf("the third pause is %v", last)
		}
		contains(t, s.notices[0], "slow down; trying again in 7s")
	})
}

func TestContextFull(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.Add(modeltest.Reply{ContextFull: true})
		if _, err := s.send(t.Context(), hello); !errors.Is(err, model.ErrContextFull) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSilenceEnds(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		s.silence = 50 * time.Millisecond
		server.Add(modeltest.Hang("so"), modeltest.Reply{Wait: make(chan struct{})})
		reply, err := s.send(t.Context(), hello) // a busy machine may not have had the text in time
		contains(t, fmt.Sprint(reply.Unfinished, err), "sent nothing for 50ms")
		_, err = s.send(t.Context(), hello)
		fails(t, err, "sent nothing for 50ms")
	})
}

func TestTextArrivesBeforeTheEndAndCancelStopsIt(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.Add(modeltest.Hang("first"))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := s.Stream(ctx, hello, func(model.Delta) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestList(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.AddFor("a-small-one")
		names, err := List(t.Context(), s.Server)
		equal(t, "error", err, nil)
		equal(t, "names", names, []string{"a-small-one", modeltest.Name})
	})
}

func TestNothingComesFromTheDaemonsEnvironment(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, "the-daemons")
	}
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		s.Key = ""
		server.Add(modeltest.Say("ok"))
		s.must(t, hello)
		for _, name := range []string{"Authorization", "X-Api-Key", "Openai-Organization"} {
			equal(t, name, server.Requests()[0].Header.Values(name), nil)
		}
	})
}

func TestARedirectDoesNotCarryTheKey(t *testing.T) {
	eachAPI(t, func(t *testing.T, elsewhere *modeltest.Server, s *subject) {
		moved := serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, strings.TrimSuffix(elsewhere.URL, "/v1")+r.URL.Path, http.StatusTemporaryRedirect)
		})
		_, err := open(t, s.API, moved+"/v1").send(t.Context(), hello)
		fails(t, err, "moved to "+elsewhere.URL, "base_url")
		equal(t, "requests elsewhere", len(elsewhere.Requests()), 0)
	})
}

func TestTheTerminalsProxyIsUsed(t *testing.T) {
	s := open(t, config.OpenAIChat, "http://model.invalid/v1")
	address := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, "proxied "+r.Host, http.StatusForbidden) })
	s.Route.Env = []string{"HTTP_PROXY=" + address}
	_, err := s.send(t.Context(), hello)
	fails(t, err, "proxied model.invalid")
}

func TestAServerThatIsDown(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.Close()
		_, err := s.send(t.Context(), hello)
		fails(t, err, "cannot be reached", "connection refused", server.URL)
		equal(t, "pauses", s.pauses, nil)
	})
}

func TestADroppedConnectionIsTriedAgain(t *testing.T) {
	s := open(t, config.OpenAIChat, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	_, err := s.send(t.Context(), hello)
	fails(t, err, "cannot be reached")
	equal(t, "pauses", len(s.pauses), maxAttempts-1)
}

func TestAnEndlessReplyEnds(t *testing.T) {
	comment := []byte(":" + strings.Repeat("x", 1<<15) + "\n")
	endless := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(comment)
		}
	})
	for api := range protocols {
		_, err := open(t, api, endless).send(t.Context(), hello)
		fails(t, err, "more than 64 MiB")
	}
}

func TestConnectionsAreUsedAgain(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\n\ndata: [DONE]\n\n")
		_ = http.NewResponseController(w).Flush()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	const requests = 20
	for range requests {
		open(t, config.OpenAIChat, server.URL).must(t, hello)
	}
	if n := connections.Load(); n > requests/2 {
		t.Errorf("%d requests took %d connections", requests, n)
	}
}
