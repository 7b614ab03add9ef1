package provider

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/efr-dev/efr/internal/model"
)

// anthropicReply joins the events of a reply. The SDK's accumulator copies the whole text at each
// delta, and holds a call's input as JSON, which that of a reply cut at its limit is not.
type anthropicReply struct {
	out        *draft
	began      bool
	stopReason anthropic.StopReason
	// stopDetails explains a refusal.
	stopDetails string
	blocks      []*anthropicBlock

	fresh, cacheWritten, cacheRead, output int64
}

type anthropicBlock struct {
	kind, id, name string
	// sealed is the signature of thinking, or the data of redacted thinking.
	sealed string
	// body is the text, the thinking or the input.
	body strings.Builder
}

func (r *anthropicReply) add(event *anthropic.MessageStreamEventUnion) error {
	switch event.Type {
	case "message_start":
		usage := event.Message.Usage
		r.began = true
		r.count(usage.InputTokens, usage.CacheCreationInputTokens, usage.CacheReadInputTokens, usage.OutputTokens)
	case "message_delta":
		usage := event.Usage
		details := event.Delta.StopDetails
		r.stopReason, r.stopDetails = event.Delta.StopReason, strings.Trim(string(details.Category)+": "+details.Explanation, ": ")
		r.count(usage.InputTokens, usage.CacheCreationInputTokens, usage.CacheReadInputTokens, usage.OutputTokens)
	case "content_block_start":
		start := event.ContentBlock
		block := &anthropicBlock{kind: start.Type, id: start.ID, name: start.Name, sealed: start.Signature + start.Data}
		r.blocks = append(r.blocks, block)
		r.extend(block, start.Text, start.Thinking, "")
	case "content_block_delta":
		if event.Index < 0 || event.Index >= int64(len(r.blocks)) {
			return errGarbage
		}
		block, delta := r.blocks[event.Index], event.Delta
		block.sealed += delta.Signature
		r.extend(block, delta.Text, delta.Thinking, delta.PartialJSON)
	}
	return nil
}

func (r *anthropicReply) extend(block *anthropicBlock, text, thinking, input string) {
	block.body.WriteString(text + thinking + input)
	r.out.say(text)
	r.out.think(thinking)
}

// count takes running totals, of which an event gives only some.
func (r *anthropicReply) count(fresh, cacheWritten, cacheRead, output int64) {
	r.fresh, r.output = cmp.Or(fresh, r.fresh), cmp.Or(output, r.output)
	r.cacheWritten, r.cacheRead = cmp.Or(cacheWritten, r.cacheWritten), cmp.Or(cacheRead, r.cacheRead)
	r.out.usage = model.Usage{Input: r.fresh + r.cacheWritten + r.cacheRead, Cached: r.cacheRead, CacheWrite: r.cacheWritten, Output: r.output}
}

func (r *anthropicReply) finish() (err error) {
	if !r.began {
		return errGarbage
	}
	// Thinking must go back unchanged and in its place among the other blocks.
	var native []anthropic.ContentBlockParamUnion
	thought := false
	for _, block := range r.blocks {
		switch body := block.body.String(); {
		case block.kind == "thinking":
			native, thought = append(native, anthropic.NewThinkingBlock(block.sealed, body)), true
		case block.kind == "redacted_thinking":
			native, thought = append(native, anthropic.NewRedactedThinkingBlock(block.sealed)), true
		case block.kind == "text" && strings.TrimSpace(body) != "":
			native = append(native, anthropic.NewTextBlock(body))
		case block.kind == "tool_use":
			r.out.call(block.id, block.name, body)
			if !isObject(body) {
				body = "{}"
			}
			native = append(native, anthropic.NewToolUseBlock(block.id, json.RawMessage(body), block.name))
		}
	}
	if thought {
		r.out.native, err = json.Marshal(native)
	}
	return cmp.Or(err, r.out.stop(string(r.stopReason), r.stopDetails))
}
