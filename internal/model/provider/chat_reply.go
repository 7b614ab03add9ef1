package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/openai/openai-go/v3"

	"github.com/efr-dev/efr/internal/model"
)

// chatNative is what servers add to OpenAI's form of a reply, and need back.
type chatNative struct {
	// DeepSeek and llama.cpp use the first, Ollama and OpenRouter the second.
	ReasoningContent *string `json:"reasoning_content,omitempty"`
	Reasoning        *string `json:"reasoning,omitempty"`
	// Details are OpenRouter's, with the signatures of whichever maker is behind it.
	Details []detail `json:"reasoning_details,omitempty"`
	// Extra is Gemini's signature of the message, and Calls holds that of each call.
	Extra json.RawMessage   `json:"extra_content,omitempty"`
	Calls []json.RawMessage `json:"calls,omitempty"`
}

type detail map[string]json.RawMessage

// addDetail joins the pieces of one block of reasoning, which a signature covers whole.
func (n *chatNative) addDetail(piece detail) {
	field := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(piece["type"])]
	var last detail
	if len(n.Details) > 0 {
		last = n.Details[len(n.Details)-1]
	}
	if field == "" || !bytes.Equal(last["type"], piece["type"]) || !bytes.Equal(last["index"], piece["index"]) {
		n.Details = append(n.Details, piece)
		return
	}
	joined, _ := json.Marshal(stringOf(last[field]) + stringOf(piece[field])) // a string always marshals
	for key, value := range piece {
		if stringOf(value) != "" {
			last[key] = value
		}
	}
	last[field] = joined
}

// stringOf returns a JSON string's text, and "" for any other value.
func stringOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

// contentPart is one piece of a content that is a list, as Mistral sends it.
type contentPart struct {
	Text     string
	Thinking []contentPart
}

// chatReply joins the chunks of a reply. The SDK's accumulator trusts each call to have an index of
// its own, which not every server gives it.
type chatReply struct {
	out          *draft
	began        bool
	finishReason string
	// nativeReason is that of the maker behind OpenRouter, and tellsCost says that the server's usage has dollars.
	nativeReason string
	tellsCost    bool
	calls        []*chatCall
	native       chatNative
}

type chatCall struct {
	index    int64
	id, name string
	input    strings.Builder
	extra    json.RawMessage
}

func (r *chatReply) add(chunk openai.ChatCompletionChunk) {
	if usage := chunk.Usage; usage.PromptTokens > 0 {
		details := usage.PromptTokensDetails
		// Gemini counts its thinking only in the total.
		output := max(usage.CompletionTokens, usage.TotalTokens-usage.PromptTokens)
		r.out.usage = model.Usage{Input: usage.PromptTokens, Cached: details.CachedTokens, CacheWrite: details.CacheWriteTokens, Output: output}
		if cost, err := strconv.ParseFloat(usage.JSON.ExtraFields["cost"].Raw(), 64); err == nil && cost >= 0 && r.tellsCost {
			r.out.usage.Charged = &cost
		}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	choice := chunk.Choices[0]
	r.began = true
	r.finishReason = cmp.Or(choice.FinishReason, r.finishReason)
	r.nativeReason = cmp.Or(stringOf([]byte(choice.JSON.ExtraFields["native_finish_reason"].Raw())), r.nativeReason)
	r.addExtras(choice.Delta.RawJSON())
	r.out.declined += choice.Delta.Refusal
	for _, piece := range choice.Delta.ToolCalls {
		call := r.callOf(piece)
		call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, piece.Function.Name)
		call.input.WriteString(piece.Function.Arguments)
		if extra := piece.JSON.ExtraFields["extra_content"].Raw(); isObject(extra) {
			call.extra = json.RawMessage(extra)
		}
	}
}

// addExtras reads the text of a delta, and the fields that the SDK does not know.
func (r *chatReply) addExtras(raw string) {
	var delta struct {
		chatNative
		Content json.RawMessage
	}
	_ = json.Unmarshal([]byte(raw), &delta) // a field of another shape stays empty
	extend := func(whole **string, piece *string) string {
		if piece == nil || *piece == "" {
			return ""
		}
		*whole = new(*cmp.Or(*whole, new("")) + *piece)
		return *piece
	}
	r.out.think(cmp.Or(extend(&r.native.ReasoningContent, delta.ReasoningContent), extend(&r.native.Reasoning, delta.Reasoning)))
	for _, piece := range delta.Details {
		r.native.addDetail(piece)
	}
	if isObject(string(delta.Extra)) {
		r.native.Extra = delta.Extra
	}
	parts := []contentPart{{Text: stringOf(delta.Content)}}
	if bytes.HasPrefix(delta.Content, []byte("[")) {
		_ = json.Unmarshal(delta.Content, &parts) // likewise
	}
	for _, part := range parts {
		for _, thought := range part.Thinking {
			r.out.think(thought.Text)
		}
		r.out.say(part.Text)
	}
}

// callOf finds the call that a piece continues, or starts one.
func (r *chatReply) callOf(piece openai.ChatCompletionChunkChoiceDeltaToolCall) *chatCall {
	for _, call := range slices.Backward(r.calls) {
		if call.index != piece.Index {
			continue
		}
		argumentsAgain := piece.Function.Arguments != "" && isObject(call.input.String())
		otherID := piece.ID != "" && piece.ID != call.id
		if startsAnother := piece.Function.Name != "" && (argumentsAgain || otherID); !startsAnother {
			return call
		}
		break
	}
	call := &chatCall{index: piece.Index}
	r.calls = append(r.calls, call)
	return call
}

func (r *chatReply) finish() (err error) {
	for i, call := range r.calls {
		r.out.call(call.id, call.name, call.input.String())
		if call.extra != nil {
			r.native.Calls = append(append(r.native.Calls, make([]json.RawMessage, i-len(r.native.Calls))...), call.extra)
		}
	}
	r.out.native, err = json.Marshal(r.native)
	if string(r.out.native) == "{}" {
		r.out.native = nil
	}
	if r.finishReason == "" && len(r.calls) == 0 { // as a gateway ends a stream that it has lost
		r.finishReason = "none given"
	}
	if strings.HasPrefix(r.nativeReason, "MALFORMED") { // OpenRouter may call that a stop
		r.finishReason, r.nativeReason = r.nativeReason, ""
	}
	return cmp.Or(err, r.out.stop(r.finishReason, r.nativeReason))
}
