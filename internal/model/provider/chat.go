package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/efr-dev/efr/internal/model"
)

// chatAPI is OpenAI's chat completions, as OpenAI and the servers that copy it speak it.
type chatAPI struct{ openaiAPI }

func (api chatAPI) stream(ctx context.Context, x *exchange, name string, req model.Request, out *draft) error {
	params := chatParams(name, req)
	// Other servers cache without being asked, and some refuse a field that they do not know.
	if x.server.Provider == "openai" && req.CacheKey != "" {
		params.PromptCacheKey = openai.String(req.CacheKey)
	}
	service := openai.NewChatCompletionService(api.options(x)...)
	stream := service.NewStreaming(ctx, params)
	defer stream.Close()

	reply := chatReply{out: out}
	for stream.Next() {
		reply.add(stream.Current())
	}
	// The SDK stops short of the body's end only at "[DONE]", which some servers send with no reason.
	done := reply.began && !x.exhausted
	if stream.Err() != nil || reply.finishReason == "" && !done {
		return api.unfinished(stream.Err(), reply.began)
	}
	return reply.finish()
}

func chatParams(name string, req model.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model:           name,
		ReasoningEffort: shared.ReasoningEffort(req.Effort),
		StreamOptions:   openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	if req.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System))
	}
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, chatMessage(m))
	}
	for _, tool := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		function.SetExtraFields(map[string]any{"parameters": tool.Schema}) // as written: a map would reorder it
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
		params.ParallelToolCalls = openai.Bool(true) // llama.cpp's default is false
	}
	return params
}

func chatMessage(m model.Message) openai.ChatCompletionMessageParamUnion {
	if m.Role == model.User {
		return openai.UserMessage(m.Text)
	}
	if m.Role == model.ToolResult {
		return openai.ToolMessage(m.Text, m.CallID)
	}
	message := openai.AssistantMessage(m.Text)
	for _, call := range m.Calls {
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Input},
			},
		})
	}
	var reasoning map[string]any
	if json.Unmarshal(m.Native.Data, &reasoning) == nil {
		message.OfAssistant.SetExtraFields(reasoning)
	}
	return message
}

// reasoningFields are not OpenAI's: llama.cpp and DeepSeek use the first, Ollama the second.
var reasoningFields = []string{"reasoning_content", "reasoning"}

// chatReply joins the chunks of a reply. The SDK's accumulator trusts each call to have an index of
// its own, which not every server gives it.
type chatReply struct {
	out            *draft
	began          bool
	finishReason   string
	calls          []*chatCall
	reasoningField string
	reasoning      strings.Builder
}

type chatCall struct {
	index    int64
	id, name string
	input    strings.Builder
}

func (r *chatReply) add(chunk openai.ChatCompletionChunk) {
	if usage := chunk.Usage; usage.PromptTokens > 0 {
		r.out.usage = model.Usage{Input: usage.PromptTokens, Cached: usage.PromptTokensDetails.CachedTokens, Output: usage.CompletionTokens}
	}
	if len(chunk.Choices) == 0 {
		return
	}
	choice := chunk.Choices[0]
	r.began = true
	r.finishReason = cmp.Or(choice.FinishReason, r.finishReason)
	for _, field := range reasoningFields {
		var text string
		if json.Unmarshal([]byte(choice.Delta.JSON.ExtraFields[field].Raw()), &text) == nil && text != "" {
			r.reasoningField = field
			r.reasoning.WriteString(text)
			r.out.think(text)
			break
		}
	}
	r.out.say(choice.Delta.Content + choice.Delta.Refusal)
	for _, piece := range choice.Delta.ToolCalls {
		call := r.callOf(piece)
		call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, piece.Function.Name)
		call.input.WriteString(piece.Function.Arguments)
	}
}

// callOf finds the call that a piece continues, or starts one.
func (r *chatReply) callOf(piece openai.ChatCompletionChunkChoiceDeltaToolCall) *chatCall {
	for _, call := range slices.Backward(r.calls) {
		if call.index != piece.Index {
			continue
		}
		startsAnother := piece.Function.Name != "" && piece.Function.Arguments != "" && isObject(call.input.String()) ||
			piece.Function.Name != "" && piece.ID != "" && piece.ID != call.id
		if !startsAnother {
			return call
		}
		break
	}
	call := &chatCall{index: piece.Index}
	r.calls = append(r.calls, call)
	return call
}

func (r *chatReply) finish() (err error) {
	if r.finishReason == "content_filter" {
		return errFiltered
	}
	r.out.truncated = r.finishReason == "length"
	for _, call := range r.calls {
		r.out.call(call.id, call.name, call.input.String())
	}
	// A model that reasons between calls needs that reasoning back to go on.
	if len(r.calls) > 0 && r.reasoningField != "" {
		r.out.native, err = json.Marshal(map[string]string{r.reasoningField: r.reasoning.String()})
	}
	return err
}
