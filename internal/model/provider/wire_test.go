package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// events makes a stream of one event for each line, named after its "type" as both makers do.
func events(lines string) string {
	var b strings.Builder
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		var event struct{ Type string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Type != "" {
			b.WriteString("event: " + event.Type + "\n")
		}
		b.WriteString("data: " + strings.TrimSpace(line) + "\n\n")
	}
	return b.String()
}

const anthropicStart = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":5,"cache_creation_input_tokens":7,"cache_read_input_tokens":11,"output_tokens":1}}}`

// wireCases are streams in the forms that the makers document, and that other servers really send.
var wireCases = map[string]struct {
	api    config.API
	stream string
	text   string
	calls  string // name and input of each
	usage  model.Usage
	back   []string // parts of the next request
	err    string
}{
	"chat: calls that interleave": {api: config.OpenAIChat, calls: `a{"x":1} b{"y":2}`, usage: model.Usage{Input: 9, Output: 3}, stream: events(`
		{"choices":[],"prompt_filter_results":[]}
		{"choices":[{"delta":{"content":null,"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":""}},{"index":1,"id":"2","function":{"name":"b","arguments":"{\"y\""}}]}}],"usage":null}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"x\":1}"}},{"index":1,"function":{"arguments":":2}"}}]}}]}
		{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}
		{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}
		[DONE]`)},
	"chat: whole calls that share index 0": {api: config.OpenAIChat, calls: `a{"x":1} a{"x":2}`, back: []string{`"reasoning":"hm"`}, stream: events(`
		{"choices":[{"delta":{"role":"assistant","content":"","reasoning":"hm"}}]}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\":1}"}}]}}]}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"2","function":{"name":"a","arguments":"{\"x\":2}"}}]},"finish_reason":"stop"}]}`)},
	"chat: no index and no ID": {api: config.OpenAIChat, calls: `a{} b{}`, back: []string{`"tool_call_id":"call_`}, stream: events(`
		{"choices":[{"delta":{"tool_calls":[{"function":{"name":"a","arguments":"{}"}},{"function":{"name":"b","arguments":"{}"}}]}}]}
		[DONE]`)},
	"chat: ID and name in every piece": {api: config.OpenAIChat, calls: `a{"x":1}`, stream: events(`
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}}]}}]}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":":1}"}}]},"finish_reason":"tool_calls"}]}`)},
	"chat: arguments as an object": {api: config.OpenAIChat, calls: `a{"x":1}`, stream: events(`
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":{"x":1}}}]},"finish_reason":"tool_calls"}]}`)},
	"chat: CRLF, comments and a stray byte": {api: config.OpenAIChat, text: "a\uFFFDb",
		stream: ": wait\r\n\r\ndata:{\"choices\":[{\"delta\":{\"content\":\"a\xffb\"},\"finish_reason\":\"stop\"}]}\r\n\r\ndata: [DONE]\r\n\r\n"},
	"chat: refusal":               {api: config.OpenAIChat, err: "withheld its reply: No", stream: events(`{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`)},
	"chat: no reason for the end": {api: config.OpenAIChat, err: "none given", stream: events(`{"choices":[{"delta":{"content":"The user"}}]}` + "\n[DONE]")},
	"chat: filter":                {api: config.OpenAIChat, err: "withheld its reply: content_filter", stream: events(`{"choices":[{"delta":{},"finish_reason":"content_filter"}]}`)},
	"chat: cut in a call": {api: config.OpenAIChat, err: "broke off", stream: events(`
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"shell","arguments":"{}"}}]}}]}`)},
	"chat: error in the stream": {api: config.OpenAIChat, err: "failed: The server had an error", stream: events(`
		{"choices":[{"delta":{"content":"so"}}]}
		{"error":{"message":"The server had an error","type":"server_error","param":null,"code":null}}`)},

	"responses: reasoning and phase": {api: config.OpenAIResponses, text: "hi", calls: "a{}", usage: model.Usage{Input: 9, Cached: 4, Output: 3},
		back: []string{`"encrypted_content":"E"`, `"phase":"commentary"`, `"store":false`, `"include":["reasoning.encrypted_content"]`, `"strict":false`},
		stream: events(`
		{"type":"response.created","response":{"status":"in_progress","error":null,"output":[]}}
		{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"E"}}
		{"type":"response.output_text.delta","delta":"hi"}
		{"type":"response.output_item.done","item":{"type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}}
		{"type":"response.output_item.added","item":{"type":"function_call","call_id":"1","name":"a","arguments":""}}
		{"type":"response.function_call_arguments.delta","delta":"{}"}
		{"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"a","arguments":"{}"}}
		{"type":"response.completed","response":{"status":"completed","output":[],"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":3}}}`)},
	"responses: all in the last event": {api: config.OpenAIResponses, text: "hi", stream: events(`
		{"type":"response.completed","response":{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"hi"}]}]}}`)},
	"responses: text only in deltas": {api: config.OpenAIResponses, text: "hi", calls: "a{}", back: []string{`{"content":"hi","role":"assistant","type":"message"}`}, stream: events(`
		{"type":"response.output_text.delta","delta":"hi"}
		{"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"a","arguments":"{}"}}
		{"type":"response.completed","response":{"status":"completed"}}`)},
	"responses: failed": {api: config.OpenAIResponses, err: "failed: Bad prompt", stream: events(`
		{"type":"response.failed","response":{"status":"failed","error":{"code":"invalid_prompt","message":"Bad prompt"}}}`)},
	"responses: error event": {api: config.OpenAIResponses, err: "failed: Something went wrong", stream: events(`
		{"type":"error","code":"ERR_SOMETHING","message":"Something went wrong","param":null}`)},

	"anthropic: thinking": {api: config.Anthropic, calls: "a{}", usage: model.Usage{Input: 23, Cached: 11, CacheWrite: 7, Output: 8},
		back: []string{`"thinking":"","type":"thinking"},{"data":"R","type":"redacted_thinking"},{"id":"1"`},
		stream: events(anthropicStart + `
		{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}
		{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"$SIGNATURE"}}
		{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"R"}}
		{"type":"an_event_of_the_future"}
		{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"1","name":"a","input":{}}}
		{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":""}}
		{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":8}}
		{"type":"message_stop"}`)},
	"anthropic: refusal": {api: config.Anthropic, err: "withheld its reply: cyber: It looks like malware", stream: events(anthropicStart + `
		{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"type":"refusal","category":"cyber","explanation":"It looks like malware."}}}
		{"type":"message_stop"}`)},
	"anthropic: overloaded": {api: config.Anthropic, err: "failed: Overloaded; try again later", stream: events(anthropicStart + `
		{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)},
	"anthropic: delta of no block": {api: config.Anthropic, err: "cannot read", stream: events(anthropicStart + `
		{"type":"content_block_delta","index":3,"delta":{"type":"text_delta","text":"x"}}`)},
}

func TestWireFormats(t *testing.T) {
	for name, c := range wireCases {
		t.Run(name, func(t *testing.T) {
			server := modeltest.Start(t)
			server.Add(modeltest.Reply{Raw: c.stream}.Forever())
			s := open(t, c.api, server.URL)
			if c.err != "" {
				reply, err := s.send(t.Context(), hello)
				contains(t, fmt.Sprint(reply.Unfinished, err), c.err)
				return
			}
			reply := s.must(t, hello)
			var calls []string
			for _, call := range reply.Message.Calls {
				calls = append(calls, call.Name+call.Input)
			}
			equal(t, "text, deltas and calls", []string{reply.Message.Text, s.text, strings.Join(calls, " ")}, []string{c.text, c.text, c.calls})
			equal(t, "usage", reply.Usage, c.usage)
			s.must(t, continued(reply.Message))
			contains(t, string(server.Requests()[1].Body), c.back...)
		})
	}
}

func TestAnErrorInTheStreamIsRetriedUntilTextIsShown(t *testing.T) {
	for name, want := range map[string]int{"anthropic: overloaded": maxAttempts, "chat: error in the stream": 1} {
		server := modeltest.Start(t)
		server.Add(modeltest.Reply{Raw: wireCases[name].stream}.Forever())
		reply, err := open(t, wireCases[name].api, server.URL).send(t.Context(), hello)
		contains(t, fmt.Sprint(reply.Unfinished, err), "failed")
		equal(t, name, len(server.Requests()), want)
	}
}

func TestErrorBodies(t *testing.T) {
	cases := []struct {
		status        int
		body, message string
		full, passing bool
	}{
		{400, `{"error":{"message":"Too much","type":"invalid_request_error","code":"context_length_exceeded"}}`, "Too much", true, false},
		{400, `{"error":{"code":400,"message":"request is too big","type":"exceed_context_size_error"}}`, "request is too big", true, false},
		{500, `{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`, "Context size has been exceeded.", true, false},
		{400, `{"object":"error","message":"maximum context length is 4096","code":400}`, "maximum context length is 4096", true, false},
		{413, `{"type":"error","error":{"type":"request_too_large","message":"Too large"}}`, "Too large", true, false},
		{429, `{"error":{"message":"No credit","type":"insufficient_quota","code":"insufficient_quota"}}`, "No credit", false, false},
		{429, `{"error":{"message":"Reduce the context length","code":"rate_limit_exceeded"}}`, "Reduce the context length", false, true},
		{503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`, "Loading model", false, true},
		{404, `{"error":"model 'x' not found"}`, "model 'x' not found", false, false},
		{502, `Bad Gateway`, "Bad Gateway", false, true},
	}
	for _, c := range cases {
		r := newRefusal(c.status, nil, []byte(c.body))
		equal(t, c.body, []any{r.message, errors.Is(explain(model.Endpoint{}, r), model.ErrContextFull), r.passing()}, []any{c.message, c.full, c.passing})
	}
}

func TestRequestFields(t *testing.T) {
	cases := []struct {
		api                    config.API
		provider, name, effort string
		want, not              string
	}{
		{config.OpenAIChat, "openai", "m", "", `"prompt_cache_key":"K"`, "reasoning_effort"},
		{config.OpenAIChat, "ollama", "m", "", `"include_usage":true`, "prompt_cache_key"},
		{config.OpenAIResponses, "openai", "gpt-4.1", "", `"prompt_cache_key":"K"`, "reasoning"},
		{config.Anthropic, "anthropic", "m", "", `{"text":"hello","cache_control":{"type":"ephemeral"}`, "thinking"},
		{config.Anthropic, "anthropic", "m", "none", `{"text":"be brief","cache_control":{"type":"ephemeral"}`, "effort"},
		{config.Anthropic, "anthropic", "claude-sonnet-4-6", "minimal", `"effort":"low"`, "budget_tokens"},
		{config.Anthropic, "anthropic", "claude-opus-5", "max", `"type":"adaptive"`, "budget_tokens"},
		{config.Anthropic, "anthropic", "claude-haiku-4-5-20251001", "medium", `"budget_tokens":8000`, "effort"},
		{config.Anthropic, "gateway", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "medium", `"budget_tokens":8000`, "effort"},
		{config.Anthropic, "gateway", "claude-opus-5@20260101", "", `"type":"adaptive"`, "budget_tokens"},
		{config.OpenAIChat, "openrouter", "anthropic/claude-opus-5", "", `{"text":"hello","type":"text","cache_control":{"type":"ephemeral"}}`, "prompt_cache_key"},
		{config.OpenAIChat, "openrouter", "openai/gpt-5.5", "", `"content":"hello"`, "cache_control"},
	}
	for _, c := range cases {
		server := modeltest.Start(t)
		server.Add(modeltest.Say("ok"))
		s := open(t, c.api, server.URL)
		s.Provider, s.Name = c.provider, c.name
		req := hello
		req.Effort, req.CacheKey = c.effort, "K"
		s.must(t, req)
		if body := string(server.Requests()[0].Body); !strings.Contains(body, c.want) || strings.Contains(body, c.not) {
			t.Errorf("%+v: sent %s", c, body)
		}
	}
}

// FuzzAnyStreamIsAReplyOrAnError holds that whatever a server sends can be logged and answered.
func FuzzAnyStreamIsAReplyOrAnError(f *testing.F) {
	for _, c := range wireCases {
		f.Add(c.stream)
	}
	var body atomic.Pointer[string]
	address := serve(f, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, *body.Load()) })
	f.Fuzz(func(t *testing.T, stream string) {
		body.Store(&stream)
		for api := range protocols {
			s := open(t, api, address)
			reply, err := s.send(t.Context(), hello)
			all := s.text + s.reasoning + strings.Join(s.notices, "")
			if err != nil {
				all += err.Error()
			} else if _, err := s.send(t.Context(), continued(reply.Message)); err != nil || reply.Message.Text+reply.Message.Text != s.text {
				t.Errorf("%s: the reply %+v cannot be continued: %v", api, reply, err)
			}
			for _, call := range reply.Message.Calls {
				all += call.ID + call.Name + call.Input
			}
			if !utf8.ValidString(all) {
				t.Errorf("%s: %q is not UTF-8", api, all)
			}
		}
	})
}
