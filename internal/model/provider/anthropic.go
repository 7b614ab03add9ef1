package provider

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/efr-dev/efr/internal/model"
)

// anthropicAPI is Anthropic's messages.
type anthropicAPI struct{}

// anthropicMaxTokens is for a model whose limit efr does not know, since the field is required.
const anthropicMaxTokens = 32_000

func (anthropicAPI) options(x *exchange) []option.RequestOption {
	options := []option.RequestOption{
		// The SDK adds v1/ itself, and users copy the address from OpenAI's examples.
		option.WithBaseURL(strings.TrimSuffix(x.server.BaseURL.String(), "/v1") + "/"),
		option.WithHTTPClient(x),
		option.WithMaxRetries(0),
	}
	if x.server.Key != "" && x.server.Bearer {
		options = append(options, option.WithAuthToken(x.server.Key))
	}
	// Gateways differ in where they look for a key that a command gives, so that one goes in both headers.
	if x.server.Key != "" && (!x.server.Bearer || x.server.FetchKey != nil) {
		options = append(options, option.WithAPIKey(x.server.Key))
	}
	return options
}

func (api anthropicAPI) list(ctx context.Context, x *exchange) ([]string, error) {
	service := anthropic.NewModelService(api.options(x)...)
	page, err := service.List(ctx, anthropic.ModelListParams{Limit: anthropic.Int(1000)})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range page.Data {
		names = append(names, validText(m.ID))
	}
	return names, nil
}

func (api anthropicAPI) stream(ctx context.Context, x *exchange, e model.Endpoint, req model.Request, out *draft) error {
	x.field = "messages"
	service := anthropic.NewMessageService(api.options(x)...)
	stream := service.NewStreaming(ctx, anthropicParams(e, req))
	defer stream.Close()

	reply := anthropicReply{out: out}
	for stream.Next() {
		event := stream.Current()
		if event.Type == "message_stop" {
			return reply.finish()
		}
		if err := reply.add(&event); err != nil {
			return err
		}
	}
	if sent, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return newRefusal(0, nil, []byte(sent.RawJSON()))
	}
	if stream.Err() == nil && reply.began {
		return errCut
	}
	return errGarbage
}

func anthropicParams(e model.Endpoint, req model.Request) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: e.Name, MaxTokens: int64(e.MaxOutput)}
	setEffort(&params, req.Effort)
	if req.NoCalls && len(req.Tools) > 0 {
		params.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	}
	for _, tool := range req.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name:        tool.Name,
			Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](withItems(tool.Schema)),
		}})
	}
	// Two cache marks: tools and system prompt outlast a compaction; the rest grows with each request.
	if req.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: req.System, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	return params
}

func (anthropicAPI) encode(_ model.Endpoint, part part) ([]byte, error) {
	var messages []anthropic.MessageParam
	for i, m := range part.messages {
		role, blocks := anthropicBlocks(m)
		if mark := blocks[len(blocks)-1].GetCacheControl(); mark != nil && part.endsAt(i) {
			*mark = anthropic.NewCacheControlEphemeralParam()
		}
		// The results of parallel calls must share one message.
		if last := len(messages) - 1; last >= 0 && m.Role != model.Assistant && messages[last].Role == role {
			messages[last].Content = append(messages[last].Content, blocks...)
		} else {
			messages = append(messages, anthropic.MessageParam{Role: role, Content: blocks})
		}
	}
	return json.Marshal(messages)
}

// budgeted matches the models from before adaptive thinking, which take a number of tokens instead.
var budgeted = regexp.MustCompile(`^claude-(3|(haiku|sonnet|opus)-4(-[0-5](-|$)|-20|$))`)

func setEffort(params *anthropic.MessageNewParams, effort string) {
	if effort == "minimal" { // OpenAI's word
		effort = "low"
	}
	name := model.BaseName(params.Model)
	switch {
	case effort == "none":
	case effort == "" && (budgeted.MatchString(name) || !strings.HasPrefix(name, "claude")):
	case budgeted.MatchString(name):
		budgets := map[string]int64{"low": 2_000, "medium": 8_000}
		params.Thinking = anthropic.ThinkingConfigParamOfEnabled(min(cmp.Or(budgets[effort], 16_000), params.MaxTokens/2))
	default:
		// Newer models put what they say between calls into thinking, which by default comes back empty.
		params.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{Display: anthropic.ThinkingConfigAdaptiveDisplaySummarized}
		params.OutputConfig.Effort = anthropic.OutputConfigEffort(effort)
	}
}

// notInID matches what Anthropic refuses in the ID of a call that another provider's model made.
var notInID = regexp.MustCompile(`[^\w-]`)

func anthropicBlocks(m model.Message) (role anthropic.MessageParamRole, blocks []anthropic.ContentBlockParamUnion) {
	if m.Role == model.ToolResult {
		isError := m.Failed && len(m.Images) == 0 // an error may hold only text
		result := anthropic.NewToolResultBlock(notInID.ReplaceAllString(m.CallID, "_"), m.Text, isError)
		for _, image := range m.Images {
			result.OfToolResult.Content = append(result.OfToolResult.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: anthropicImage(image).OfImage})
		}
		return anthropic.MessageParamRoleUser, append(blocks, result)
	}
	if m.Role == model.User {
		for _, image := range m.Images {
			blocks = append(blocks, anthropicImage(image))
		}
		return anthropic.MessageParamRoleUser, append(blocks, anthropic.NewTextBlock(m.Text))
	}
	for _, block := range nativeItems(m) {
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](block))
	}
	if blocks != nil {
		return anthropic.MessageParamRoleAssistant, blocks
	}
	if m.Text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(m.Text))
	}
	for _, call := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(notInID.ReplaceAllString(call.ID, "_"), json.RawMessage(call.Input), call.Name))
	}
	return anthropic.MessageParamRoleAssistant, blocks
}

func anthropicImage(image model.Image) anthropic.ContentBlockParamUnion {
	return anthropic.NewImageBlockBase64(image.MediaType, base64.StdEncoding.EncodeToString(image.Data))
}
