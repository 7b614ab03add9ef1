package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/efr-dev/efr/internal/model"
)

// responsesAPI is OpenAI's responses. OpenAI stores nothing: the model's reasoning comes encrypted,
// and goes back with the next request.
type responsesAPI struct{ openaiAPI }

func (api responsesAPI) stream(ctx context.Context, x *exchange, e model.Endpoint, req model.Request, out *draft) error {
	x.field = "input"
	service := responses.NewResponseService(api.options(x)...)
	stream := service.NewStreaming(ctx, responsesParams(e.Name, req))
	defer stream.Close()

	var items []responses.ResponseOutputItemUnion
	began := false
	for stream.Next() {
		event := stream.Current()
		began = began || strings.HasPrefix(event.Type, "response.")
		switch event.Type {
		case "response.output_text.delta":
			out.say(event.Delta)
		case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
			out.think(event.Delta)
		case "response.output_item.done":
			items = append(items, event.Item)
		case "response.completed", "response.incomplete":
			if len(items) == 0 {
				items = event.Response.Output
			}
			return finishResponse(&event.Response, items, out)
		case "response.failed":
			return newRefusal(0, nil, []byte(event.Response.Error.RawJSON()))
		case "error":
			return newRefusal(0, nil, []byte(event.RawJSON()))
		}
	}
	return api.unfinished(stream.Err(), began)
}

func finishResponse(response *responses.Response, items []responses.ResponseOutputItemUnion, out *draft) (err error) {
	usage, details := response.Usage, response.Usage.InputTokensDetails
	out.usage = model.Usage{Input: usage.InputTokens, Cached: details.CachedTokens, CacheWrite: details.CacheWriteTokens, Output: usage.OutputTokens}

	var native []json.RawMessage
	streamed, needed := out.shown, false
	for _, item := range items {
		native = append(native, json.RawMessage(item.RawJSON()))
		needed = needed || item.Type == "reasoning" || item.Phase != ""
		switch item.Type {
		case "function_call":
			out.call(item.CallID, item.Name, item.AsFunctionCall().Arguments)
		case "message":
			for _, part := range item.Content {
				out.declined += part.Refusal
				if !streamed {
					out.say(part.Text)
				}
			}
		}
	}
	if needed {
		out.native, err = json.Marshal(native)
	}
	return cmp.Or(err, out.stop(cmp.Or(response.IncompleteDetails.Reason, string(response.Status)), ""))
}

func (responsesAPI) encode(_ model.Endpoint, part part) ([]byte, error) {
	var items []responses.ResponseInputItemUnionParam
	for _, m := range part.messages {
		items = append(items, responseItems(m)...)
	}
	return json.Marshal(items)
}

// responsesParams sets no output limit, since the default here is all that the model allows.
func responsesParams(name string, req model.Request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{
		Model:     name,
		Store:     param.NewOpt(false),
		Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffort(req.Effort)},
	}
	if model.Reasons(name) && req.Effort == "" {
		params.Reasoning.Effort = shared.ReasoningEffortMedium // the default of several is not to reason at all
	}
	if req.System != "" {
		params.Instructions = param.NewOpt(req.System)
	}
	if req.CacheKey != "" {
		params.PromptCacheKey = param.NewOpt(req.CacheKey)
	}
	if !strings.HasPrefix(model.BaseName(name), "gpt-4") { // these do not reason, and refuse the field
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if req.NoCalls && len(req.Tools) > 0 {
		params.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsNone)
	}
	for _, tool := range req.Tools {
		// Strict, the default, would make every optional parameter required.
		function := &responses.FunctionToolParam{Name: tool.Name, Description: param.NewOpt(tool.Description), Strict: param.NewOpt(false)}
		function.SetExtraFields(map[string]any{"parameters": withItems(tool.Schema)})
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: function})
	}
	return params
}

func responseItems(m model.Message) (items []responses.ResponseInputItemUnionParam) {
	if m.Role == model.ToolResult {
		item := responses.ResponseInputItemParamOfFunctionCallOutput(m.Text)
		item.OfFunctionCallOutput.CallID = param.NewOpt(m.CallID)
		if len(m.Images) > 0 {
			parts := responses.ResponseFunctionCallOutputItemListParam{{OfInputText: &responses.ResponseInputTextContentParam{Text: m.Text}}}
			for _, image := range m.Images {
				parts = append(parts, responses.ResponseFunctionCallOutputItemUnionParam{
					OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: param.NewOpt(dataURL(image))},
				})
			}
			item.OfFunctionCallOutput.Output = responses.ResponseInputItemFunctionCallOutputOutputUnionParam{OfResponseFunctionCallOutputItemArray: parts}
		}
		return append(items, item)
	}
	if m.Role == model.User && len(m.Images) > 0 {
		parts := responses.ResponseInputMessageContentListParam{responses.ResponseInputContentParamOfInputText(m.Text)}
		for _, image := range m.Images {
			parts = append(parts, responses.ResponseInputContentUnionParam{OfInputImage: &responses.ResponseInputImageParam{
				ImageURL: param.NewOpt(dataURL(image)), Detail: responses.ResponseInputImageDetailAuto,
			}})
		}
		item := responses.ResponseInputItemParamOfMessage(parts, responses.EasyInputMessageRoleUser)
		item.OfMessage.Type = responses.EasyInputMessageTypeMessage
		return append(items, item)
	}
	if m.Role == model.User {
		return append(items, responseMessage(m.Text, responses.EasyInputMessageRoleUser))
	}
	for _, item := range nativeItems(m) {
		items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
	}
	if items != nil {
		return items
	}
	if m.Text != "" {
		items = append(items, responseMessage(m.Text, responses.EasyInputMessageRoleAssistant))
	}
	for _, call := range m.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Input, call.ID, call.Name))
	}
	return items
}

func responseMessage(text string, role responses.EasyInputMessageRole) responses.ResponseInputItemUnionParam {
	item := responses.ResponseInputItemParamOfMessage(text, role)
	item.OfMessage.Type = responses.EasyInputMessageTypeMessage // optional for OpenAI, but llama.cpp needs it
	return item
}
