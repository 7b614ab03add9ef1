// Package provider speaks the models' protocols through their makers' SDKs: OpenAI's chat, which
// Ollama, llama.cpp and most other servers also speak, OpenAI's responses, and Anthropic's messages.
//
// It builds the SDKs' services one by one, never their clients: a client reads keys and addresses from
// efrd's own environment, and links every service of its maker.
package provider

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

const (
	// Ten attempts with these pauses take about two minutes, which outlasts a limit of tokens per minute.
	maxAttempts              = 10
	firstBackoff, maxBackoff = 500 * time.Millisecond, 32 * time.Second
	// maxRetryAfter is the longest that one request waits in all; past it the user would rather know.
	maxRetryAfter = 150 * time.Second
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
	// onlyChat and blind say that the server has refused responses, and images.
	onlyChat, blind atomic.Bool
	// loaded is what Ollama has said of its context, or 0.
	loaded atomic.Int64
}

// Stream retries by itself rather than through the SDKs, which can neither tell the user that they
// wait nor retry an error that arrives inside a stream.
func (c *client) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	var waited time.Duration
	for attempt := 1; ; attempt++ {
		out, dialect := &draft{onDelta: onDelta}, c.dialect()
		sent, prefix := dialect.replayable(req)
		err := c.try(ctx, dialect, sent, out)
		switch {
		case err == nil:
			reply := dialect.finish(out, prefix)
			reply.ContextTokens = c.loadedContext(ctx)
			return reply, nil
		case ctx.Err() != nil:
			return model.Reply{}, ctx.Err()
		case out.shown:
			return model.Reply{}, explain(dialect.Endpoint, err)
		case c.adapt(dialect, sent, err):
			continue
		}
		wait, worthIt := retryDelay(err, attempt)
		if waited += wait; !worthIt || waited > maxRetryAfter {
			return model.Reply{}, explain(dialect.Endpoint, err)
		}
		out.deliver(model.Delta{Retry: cause(c.Endpoint, err), Wait: wait})
		if err := c.sleep(ctx, wait); err != nil {
			return model.Reply{}, err
		}
	}
}

// A dialect is how requests are put to a server, by what has been learnt of it.
type dialect struct {
	model.Endpoint
	blind bool
}

func (c *client) dialect() dialect {
	d := dialect{Endpoint: c.Endpoint, blind: c.blind.Load()}
	if c.onlyChat.Load() {
		d.API, d.OrChat = config.OpenAIChat, false
	}
	return d
}

// adapt learns from a refusal what the server cannot take, and reports whether a new request will differ.
func (c *client) adapt(d dialect, sent model.Request, err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return false
	case d.OrChat && refused.unknownPath():
		c.onlyChat.Store(true)
		return true
	case refused.aboutImages() && slices.ContainsFunc(sent.Messages, func(m model.Message) bool { return len(m.Images) > 0 }):
		c.blind.Store(true) // else every later prompt of the conversation would fail too
		return true
	}
	return false
}

func (c *client) try(ctx context.Context, d dialect, req model.Request, out *draft) error {
	ctx, x := newExchange(ctx, c.Server, c.silence)
	defer x.end()
	if err := protocols[d.API].stream(ctx, x, c.Name, req, out); err != nil {
		return x.blame(err)
	}
	return nil
}

// retryDelay says whether, and when, to try again after a failed attempt.
func retryDelay(err error, attempt int) (time.Duration, bool) {
	if attempt >= maxAttempts {
		return 0, false
	}
	backoff := min(firstBackoff<<(attempt-1), maxBackoff)
	backoff -= rand.N(backoff / 4)
	if refused, ok := errors.AsType[*refusal](err); ok {
		if refused.hasRetryAfter {
			backoff = refused.retryAfter
		}
		return backoff, refused.passing()
	}
	if errors.Is(err, errCut) {
		return backoff, true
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
