package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// anthropic is Anthropic's messages protocol.
type anthropic struct{}

func (anthropic) parse(body []byte) (Request, error) {
	var in struct {
		Model    string
		System   content
		Output   struct{ Effort string } `json:"output_config"`
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return Request{}, err
	}
	req := Request{Model: in.Model, Effort: in.Output.Effort, System: in.System.text()}
	var err error
	if req.signature, err = checkAnthropic(body); err != nil {
		return req, err
	}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, tool.Name)
	}
	for _, m := range in.Messages {
		if len(m.Content) == 0 {
			return req, errors.New("all messages must have non-empty content")
		}
		var calls []ToolCall
		for _, b := range m.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				return req, errors.New("text content blocks must contain non-whitespace text")
			case b.Type == "tool_use" && !strings.HasPrefix(string(b.Input), "{"):
				return req, errors.New("tool_use.input: Input should be a valid dictionary")
			case b.Type == "tool_use":
				calls = append(calls, ToolCall{b.ID, b.Name, string(b.Input)})
			case b.IsError && slices.ContainsFunc(b.Content, func(part block) bool { return part.Type != "text" }):
				return req, errors.New("tool_result: all content must be type `text` if `is_error` is true")
			case b.Type == "tool_result":
				req.Messages = append(req.Messages, Message{Role: "tool", Text: b.Content.text(), CallID: b.ToolUseID})
			case b.Type == "text" && m.Role == "user":
				req.Messages = append(req.Messages, Message{Role: m.Role, Text: b.Text})
			}
		}
		if m.Role == "assistant" {
			req.Messages = append(req.Messages, Message{Role: m.Role, Text: m.Content.text(), Calls: calls})
		}
	}
	return req, nil
}

func (anthropic) errorBody(status int, message string) object {
	kinds := map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusNotFound:        "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error",
	}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}}
}

func (anthropic) contextFull() string { return "prompt is too long: 210000 tokens > 200000 maximum" }

// block streams one content block, whose deltas of type kind carry the pieces in field.
func (anthropic) block(out *stream, start object, kind, field string, pieces []string) {
	out.event("content_block_start", object{"index": out.blocks, "content_block": start})
	for _, piece := range pieces {
		out.event("content_block_delta", object{"index": out.blocks, "delta": object{"type": kind, field: piece}})
	}
	if kind == "thinking_delta" {
		out.event("content_block_delta", object{"index": out.blocks, "delta": object{"type": "signature_delta", "signature": out.request.signature}})
	}
	out.event("content_block_stop", object{"index": out.blocks})
	out.blocks++
}

func (a anthropic) open(out *stream, reply Reply) {
	usage := object{"input_tokens": reply.InputTokens - cachedTokens, "cache_read_input_tokens": cachedTokens, "output_tokens": 1}
	out.event("message_start", object{"message": object{"id": "msg_1", "type": "message", "role": "assistant", "content": []object{}, "usage": usage}})
	out.event("ping", object{})
	if reply.Reasoning != "" {
		a.block(out, object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", words(reply.Reasoning))
	}
	if reply.Text != "" {
		a.block(out, object{"type": "text", "text": ""}, "text_delta", "text", words(reply.Text))
	}
}

func (a anthropic) finish(out *stream, reply Reply) {
	reason := "end_turn"
	for _, call := range reply.Calls {
		reason = "tool_use"
		start := object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}
		a.block(out, start, "input_json_delta", "partial_json", halves(call.Input))
	}
	if reply.Truncated {
		reason = "max_tokens"
	}
	out.event("message_delta", object{"delta": object{"stop_reason": cmp.Or(reply.Stop, reason)}, "usage": object{"output_tokens": outputTokens}})
	out.event("message_stop", object{})
}
