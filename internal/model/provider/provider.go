// Package provider speaks the models' protocols through their makers' SDKs: OpenAI's chat, which
// Ollama, llama.cpp and most other servers also speak, OpenAI's responses, and Anthropic's messages.
//
// It builds the SDKs' services one by one, never their clients: a client reads keys and addresses from
// efrd's own environment, and links every service of its maker.
package provider

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

const (
	maxAttempts  = 4
	firstBackoff = 500 * time.Millisecond
	// maxRetryAfter is the longest wait that a server can ask for; past it the user would rather know.
	maxRetryAfter = time.Minute
	// maxSilence is long because a local server says nothing while it reads a long prompt on a CPU.
	maxSilence = 10 * time.Minute
	// listSilence is short because the user waits at a prompt.
	listSilence = 15 * time.Second
)

// protocol is one wire format. It makes one request through x, and does not try again.
type protocol interface {
	stream(ctx context.Context, x *exchange, name string, req model.Request, out *draft) error
	list(ctx context.Context, x *exchange) ([]string, error)
}

var protocols = map[config.API]protocol{
	config.OpenAIChat:      chatAPI{},
	config.OpenAIResponses: responsesAPI{},
	config.Anthropic:       anthropicAPI{},
}

// Open returns the model at an endpoint. It costs nothing: all models share their connections.
func Open(endpoint model.Endpoint) model.Model {
	return &client{Endpoint: endpoint, silence: maxSilence, sleep: sleep}
}

// List asks a server for the names of its models.
func List(ctx context.Context, server model.Server) ([]string, error) {
	ctx, x := newExchange(ctx, server, listSilence)
	defer x.end()
	names, err := protocols[server.API].list(ctx, x)
	if err != nil {
		return nil, explain(model.Endpoint{Server: server}, x.blame(err))
	}
	slices.Sort(names)
	return names, nil
}

type client struct {
	model.Endpoint
	silence time.Duration
	sleep   func(context.Context, time.Duration) error
}

// Stream retries by itself rather than through the SDKs, which can neither tell the user that they
// wait nor retry an error that arrives inside a stream.
func (c *client) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	req.Messages = c.replayable(req.Messages)
	for attempt := 1; ; attempt++ {
		out := &draft{onDelta: onDelta}
		err := c.try(ctx, req, out)
		if err == nil {
			return c.finish(out), nil
		}
		if ctx.Err() != nil {
			return model.Reply{}, ctx.Err()
		}
		wait, worthIt := retryDelay(err, attempt)
		if !worthIt || out.shown {
			return model.Reply{}, explain(c.Endpoint, err)
		}
		out.deliver(model.Delta{Notice: fmt.Sprintf("%s; trying again in %s", cause(c.Endpoint, err), wait.Round(100*time.Millisecond))})
		if err := c.sleep(ctx, wait); err != nil {
			return model.Reply{}, err
		}
	}
}

func (c *client) try(ctx context.Context, req model.Request, out *draft) error {
	ctx, x := newExchange(ctx, c.Server, c.silence)
	defer x.end()
	if err := protocols[c.API].stream(ctx, x, c.Name, req, out); err != nil {
		return x.blame(err)
	}
	return nil
}

// retryDelay says whether, and when, to try again after a failed attempt.
func retryDelay(err error, attempt int) (time.Duration, bool) {
	if attempt >= maxAttempts {
		return 0, false
	}
	backoff := firstBackoff << (attempt - 1)
	backoff -= rand.N(backoff / 4)
	if refused, ok := errors.AsType[*refusal](err); ok {
		if refused.hasRetryAfter {
			backoff = refused.retryAfter
		}
		return backoff, refused.passing() && backoff <= maxRetryAfter
	}
	lost, ok := errors.AsType[*unreachable](err)
	return backoff, ok && lost.passing()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
