package modeltest

import (
	"cmp"
	"encoding/json"
	"strings"
)

// responses is OpenAI's responses protocol.
type responses struct{ chat }

func (responses) parse(body []byte) (Request, error) {
	var in struct {
		Model        string
		Instructions string
		Reasoning    struct{ Effort string }
		Tools        []struct{ Name string }
		Input        []struct {
			Type, Role, Name, Arguments string
			Content, Output             content
			CallID                      string `json:"call_id"`
		}
	}
	err := json.Unmarshal(body, &in)
	req := Request{Model: in.Model, Effort: in.Reasoning.Effort, System: in.Instructions}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, tool.Name)
	}
	for _, item := range in.Input {
		switch item.Type {
		case "", "message":
			req.Messages = append(req.Messages, Message{Role: item.Role, Text: item.Content.text()})
		case "function_call_output":
			req.Messages = append(req.Messages, Message{Role: "tool", Text: item.Output.text(), CallID: item.CallID})
		case "function_call":
			if n := len(req.Messages); n == 0 || req.Messages[n-1].Role != "assistant" {
				req.Messages = append(req.Messages, Message{Role: "assistant"})
			}
			last := &req.Messages[len(req.Messages)-1]
			last.Calls = append(last.Calls, ToolCall{item.CallID, item.Name, item.Arguments})
		}
	}
	return req, err
}

func (responses) contextFull() string {
	return "Your input exceeds the context window of this model. Please adjust your input and try again."
}

func (responses) open(out *stream, reply Reply) {
	out.event("response.created", object{"response": object{"id": "resp_1", "status": "in_progress", "output": []object{}}})
	for _, word := range words(reply.Reasoning) {
		out.event("response.reasoning_summary_text.delta", object{"item_id": "rs_1", "delta": word})
	}
	if reply.Text != "" {
		out.event("response.output_item.added", object{"item": object{"type": "message", "id": "msg_1", "role": "assistant", "content": []object{}}})
	}
	for _, word := range words(reply.Text) {
		out.event("response.output_text.delta", object{"item_id": "msg_1", "delta": word})
	}
}

func (responses) finish(out *stream, reply Reply) {
	items := []object{}
	if reply.Reasoning != "" {
		summary := []object{{"type": "summary_text", "text": reply.Reasoning}}
		items = append(items, object{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
	}
	if reply.Text != "" {
		parts := []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}
		items = append(items, object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": parts})
	}
	for _, call := range reply.Calls {
		item := object{"type": "function_call", "id": "fc_" + call.ID, "call_id": call.ID, "name": call.Name, "arguments": call.Input}
		if namespace, name, has := strings.Cut(call.Name, "."); has {
			item["namespace"], item["name"] = namespace, name
		}
		items = append(items, item)
	}
	for i, item := range items {
		out.event("response.output_item.done", object{"output_index": i, "item": item})
	}
	status, details := "completed", object(nil)
	if reply.Truncated || reply.Stop != "" {
		status, details = "incomplete", object{"reason": cmp.Or(reply.Stop, "max_output_tokens")}
	}
	out.event("response."+status, object{"response": object{
		"id": "resp_1", "status": status, "incomplete_details": details, "output": items,
		"usage": object{
			"input_tokens":         reply.InputTokens,
			"input_tokens_details": object{"cached_tokens": cachedTokens},
			"output_tokens":        outputTokens,
			"total_tokens":         reply.InputTokens + outputTokens,
		},
	}})
}
