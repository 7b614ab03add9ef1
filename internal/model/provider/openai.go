package provider

import (
	"context"
	"errors"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
)

// openaiAPI is what OpenAI's two protocols share.
type openaiAPI struct{}

func (openaiAPI) options(x *exchange) []option.RequestOption {
	return []option.RequestOption{
		option.WithBaseURL(x.server.BaseURL.String()),
		option.WithAPIKey(x.server.Key),
		option.WithHTTPClient(x),
		option.WithMaxRetries(0),
	}
}

func (api openaiAPI) list(ctx context.Context, x *exchange) ([]string, error) {
	service := openai.NewModelService(api.options(x)...)
	page, err := service.List(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range page.Data {
		names = append(names, validText(m.ID))
	}
	return names, nil
}

// unfinished is the error of a stream that ended before its last event.
func (openaiAPI) unfinished(err error, began bool) error {
	if sent, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return newRefusal(0, nil, sent.Event.Data)
	}
	if err == nil && began {
		return errCut
	}
	return errGarbage
}
