package provider

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/efr-dev/efr/internal/model"
)

// chatAPI is OpenAI's chat completions, as OpenAI and the servers that copy it speak it.
type chatAPI struct{ openaiAPI }

func (api chatAPI) stream(ctx context.Context, x *exchange, e model.Endpoint, req model.Request, out *draft) error {
	x.field = "messages"
	params := chatParams(e, req)
	// Other servers cache without being asked, and some refuse a field that they do not know.
	if x.server.Provider == "openai" && req.CacheKey != "" {
		params.PromptCacheKey = openai.String(req.CacheKey)
	}
	service := openai.NewChatCompletionService(api.options(x)...)
	stream := service.NewStreaming(ctx, params)
	defer stream.Close()

	reply := chatReply{out: out, tellsCost: isOpenRouter(e)}
	for stream.Next() {
		reply.add(stream.Current())
	}
	// The SDK stops short of the body's end only at "[DONE]", which some servers send with no reason.
	done := reply.began && !x.exhausted
	if finished := done || reply.finishReason != ""; stream.Err() != nil || !finished {
		return api.unfinished(stream.Err(), reply.began)
	}
	return reply.finish()
}

func isOpenRouter(e model.Endpoint) bool {
	return e.Provider == "openrouter" || strings.HasSuffix("."+e.BaseURL.Hostname(), ".openrouter.ai")
}

func chatParams(e model.Endpoint, req model.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model:           e.Name,
		ReasoningEffort: shared.ReasoningEffort(req.Effort),
		StreamOptions:   openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	if len(req.Tools) > 0 && toolsOrEffort.MatchString(e.Name) {
		params.ReasoningEffort = shared.ReasoningEffortNone
	}
	switch {
	case e.MaxOutput == 0:
	case model.Reasons(e.Name):
		params.MaxCompletionTokens = openai.Int(int64(e.MaxOutput))
	default:
		params.MaxTokens = openai.Int(int64(e.MaxOutput))
	}
	if req.NoCalls && len(req.Tools) > 0 {
		params.ToolChoice.OfAuto = openai.String("none")
	}
	for _, tool := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		function.SetExtraFields(map[string]any{"parameters": withItems(tool.Schema)}) // as written: a map would reorder it
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
		params.ParallelToolCalls = openai.Bool(true) // llama.cpp's default is false
	}
	return params
}

func (chatAPI) encode(e model.Endpoint, part part) ([]byte, error) {
	name := model.BaseName(e.Name)
	// Claude caches only up to a mark, which OpenRouter and the gateways that name models as it does pass on.
	marks := strings.HasPrefix(name, "claude") && (isOpenRouter(e) || strings.Contains(e.Name, "anthropic/"))
	var messages []openai.ChatCompletionMessageParamUnion
	switch {
	case part.system != "" && marks:
		messages = append(messages, openai.SystemMessage([]openai.ChatCompletionContentPartTextParam{cacheMarked(part.system)}))
	case part.system != "":
		messages = append(messages, openai.SystemMessage(part.system))
	}
	part.messages = alternating(part.messages)
	for i, m := range part.messages {
		messages = append(messages, chatMessage(name, m, marks && part.endsAt(i)))
	}
	return json.Marshal(messages)
}

func cacheMarked(text string) openai.ChatCompletionContentPartTextParam {
	part := openai.ChatCompletionContentPartTextParam{Text: text}
	part.SetExtraFields(map[string]any{"cache_control": json.RawMessage(`{"type":"ephemeral"}`)})
	return part
}

// toolsOrEffort matches the models for which OpenAI's chat refuses tools together with reasoning.
var toolsOrEffort = regexp.MustCompile(`^gpt-(5\.([4-9]|\d\d)|[6-9])`)

// filler stands for the model where it had no turn to speak.
const filler = "(I have read these results.)"

// alternating returns the messages as strict chat templates want them: no two of the user's in a row, and
// none right after a result. A result cannot hold images here, so those follow as the user's.
func alternating(messages []model.Message) (out []model.Message) {
	user := func(m model.Message) {
		if len(out) == 0 {
			out = append(out, m)
			return
		}
		switch last := &out[len(out)-1]; last.Role {
		case model.User:
			last.Text, last.Images = last.Text+"\n\n"+m.Text, slices.Concat(last.Images, m.Images)
		case model.ToolResult:
			out = append(out, model.Message{Role: model.Assistant, Text: filler}, m)
		default:
			out = append(out, m)
		}
	}
	var images []model.Image
	for i, m := range messages {
		if m.Role == model.User {
			user(m)
			continue
		}
		out, images = append(out, m), append(images, m.Images...)
		if resultsGoOn := i+1 < len(messages) && messages[i+1].Role == model.ToolResult; len(images) > 0 && !resultsGoOn {
			user(model.Message{Text: "[efr] These are the images of those results.", Images: images})
			images = nil
		}
	}
	return out
}

func chatMessage(name string, m model.Message, marked bool) openai.ChatCompletionMessageParamUnion {
	switch {
	case m.Role == model.ToolResult && marked:
		return openai.ToolMessage([]openai.ChatCompletionContentPartTextParam{cacheMarked(m.Text)}, m.CallID)
	case m.Role == model.ToolResult:
		return openai.ToolMessage(m.Text, m.CallID)
	case m.Role == model.Assistant:
		return chatAssistant(name, m)
	case len(m.Images) == 0 && !marked:
		return openai.UserMessage(m.Text)
	}
	parts := []openai.ChatCompletionContentPartUnionParam{openai.TextContentPart(m.Text)}
	if marked {
		parts[0].OfText = new(cacheMarked(m.Text))
	}
	for _, image := range m.Images {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: dataURL(image)}))
	}
	return openai.UserMessage(parts)
}

// unsigned is what Gemini takes in place of a signature, on a call that another model made.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// chatAssistant sends back what the server sent beside the text and the calls.
func chatAssistant(name string, m model.Message) openai.ChatCompletionMessageParamUnion {
	var native chatNative
	_ = json.Unmarshal(m.Native.Data, &native) // most messages have none
	if m.Native.Data == nil && strings.HasPrefix(name, "gemini-") {
		native.Calls = []json.RawMessage{json.RawMessage(unsigned)}
	}
	if native.ReasoningContent == nil && strings.HasPrefix(name, "deepseek-") {
		native.ReasoningContent = new("") // with tools, DeepSeek wants the field on every reply
	}
	message := openai.AssistantMessage(m.Text)
	for i, call := range m.Calls {
		function := &openai.ChatCompletionMessageFunctionToolCallParam{
			ID:       call.ID,
			Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Input},
		}
		if i < len(native.Calls) && isObject(string(native.Calls[i])) {
			function.SetExtraFields(map[string]any{"extra_content": native.Calls[i]})
		}
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	var fields map[string]any
	native.Calls = nil
	if text, err := json.Marshal(native); err == nil && json.Unmarshal(text, &fields) == nil {
		message.OfAssistant.SetExtraFields(fields)
	}
	return message
}
