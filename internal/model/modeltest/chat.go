package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
)

// chat is OpenAI's chat completions protocol.
type chat struct{}

func (chat) parse(body []byte) (Request, error) {
	type function struct{ Name, Arguments string }
	var in struct {
		Model    string
		Effort   string `json:"reasoning_effort"`
		Tools    []struct{ Function function }
		Messages []struct {
			Role    string
			Content content
			CallID  string `json:"tool_call_id"`
			Calls   []struct {
				ID       string
				Function function
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &in)
	req := Request{Model: in.Model, Effort: in.Effort}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for _, m := range in.Messages {
		if m.Role == "system" {
			req.System += m.Content.text()
			continue
		}
		message := Message{Role: m.Role, Text: m.Content.text(), CallID: m.CallID}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, ToolCall{c.ID, c.Function.Name, c.Function.Arguments})
		}
		req.Messages = append(req.Messages, message)
	}
	return req, errors.Join(err, checkChat(body))
}

func (chat) errorBody(_ int, message string) object {
	return object{"error": object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}}
}

func (chat) contextFull() string {
	return "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."
}

func (chat) chunk(out *stream, delta object, finish any) {
	choice := object{"index": 0, "delta": delta, "finish_reason": finish}
	out.data(encode(object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": []object{choice}}))
}

func (c chat) open(out *stream, reply Reply) {
	c.chunk(out, object{"role": "assistant", "content": ""}, nil)
	for _, word := range words(reply.Reasoning) {
		if strings.HasPrefix(out.request.Model, openRouter) {
			c.chunk(out, object{"reasoning": word, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": word}}}, nil)
		} else {
			c.chunk(out, object{"reasoning_content": word}, nil)
		}
	}
	if reply.Reasoning != "" && strings.HasPrefix(out.request.Model, openRouter) {
		c.chunk(out, object{"reasoning_details": []object{{"type": "reasoning.text", "index": 0, "signature": seal + reply.Reasoning}}}, nil)
	}
	for _, word := range words(reply.Text) {
		c.chunk(out, object{"content": word}, nil)
	}
}

func (c chat) finish(out *stream, reply Reply) {
	reason := "stop"
	for i, call := range reply.Calls {
		reason = "tool_calls"
		first := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if i == 0 && strings.HasPrefix(out.request.Model, gemini) {
			first["extra_content"] = object{"google": object{"thought_signature": seal}}
		}
		c.chunk(out, object{"tool_calls": []object{first}}, nil)
		for _, half := range halves(call.Input) {
			c.chunk(out, object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}}, nil)
		}
	}
	if reply.Truncated {
		reason = "length"
	}
	c.chunk(out, object{}, cmp.Or(reply.Stop, reason))
	out.data(encode(object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": []object{}, "usage": object{
		"prompt_tokens":         reply.InputTokens,
		"prompt_tokens_details": object{"cached_tokens": cachedTokens},
		"completion_tokens":     outputTokens,
	}}))
	out.data("[DONE]")
}
