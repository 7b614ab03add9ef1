// Package provider speaks the models' protocols through their makers' SDKs: OpenAI's chat, which
// Ollama, llama.cpp and most other servers also speak, OpenAI's responses, and Anthropic's messages.
//
// It builds the SDKs' services one by one, never their clients: a client reads keys and addresses from
// efrd's own environment, and links every service of its maker.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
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
	// encode returns a JSON list of the messages of a part.
	encode(e model.Endpoint, part part) ([]byte, error)
	// stream sends a request, whose messages x holds.
	stream(ctx context.Context, x *exchange, e model.Endpoint, req model.Request, out *draft) error
	list(ctx context.Context, x *exchange) ([]string, error)
}

var protocols = map[config.API]protocol{
	config.OpenAIChat:      chatAPI{},
	config.OpenAIResponses: responsesAPI{},
	config.Anthropic:       anthropicAPI{},
}

// Open returns the model at an endpoint. It costs nothing: all models share their connections.
func Open(endpoint model.Endpoint) model.Model {
	learnt, _ := knownLimits.LoadOrStore(fmt.Sprint(endpoint.API, endpoint.BaseURL, endpoint.Name), &serverLimits{})
	return &client{Endpoint: endpoint, serverLimits: learnt.(*serverLimits), silence: maxSilence, sleep: sleep}
}

// List asks a server for the names of its models.
func List(ctx context.Context, server model.Server) ([]string, error) {
	server, err := withKey(ctx, server, "")
	if err != nil {
		return nil, err
	}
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
	*serverLimits
	// roomForOutput is set once the limit of the reply has not fitted into the context or the credit.
	roomForOutput atomic.Int64
	// settled holds a *[encoded] for each cache key.
	settled sync.Map
	// loaded is what Ollama has said of its context, or 0.
	loaded atomic.Int64
}

// Stream retries by itself rather than through the SDKs, which can neither tell the user that they
// wait nor retry an error that arrives inside a stream.
func (c *client) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	var waited time.Duration
	var refusedKey string
	for attempt := 1; ; attempt++ {
		e, err := c.current(ctx, refusedKey)
		if err != nil {
			return model.Reply{}, err
		}
		out := &draft{onDelta: onDelta}
		reply, err := c.try(ctx, e, req, out)
		refused, isRefusal := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			reply.ContextTokens = c.loadedContext(ctx)
			return reply, nil
		case ctx.Err() != nil:
			return out.partial(), ctx.Err()
		case isRefusal && refused.withheld:
			return out.partial(), explain(e, err)
		case out.shown:
			reply = out.partial()
			reply.Unfinished = "is not whole: " + cause(e, err)
			return reply, nil
		case isRefusal && refused.status == http.StatusUnauthorized && e.FetchKey != nil && refusedKey == "":
			refusedKey = e.Key
			continue
		case isRefusal && c.adapt(e, req, refused, out):
			continue
		}
		wait, worthIt := retryDelay(err, attempt)
		waited += wait
		if !worthIt || waited > maxRetryAfter {
			return out.partial(), explain(e, err)
		}
		out.deliver(model.Delta{Retry: cause(e, err), Wait: wait})
		if err := c.sleep(ctx, wait); err != nil {
			return model.Reply{}, err
		}
	}
}

// current is the endpoint with its key of the moment, and with what has been learnt of the server.
func (c *client) current(ctx context.Context, refusedKey string) (e model.Endpoint, err error) {
	e = c.Endpoint
	if c.onlyChat.Load() {
		e.API, e.OrChat = config.OpenAIChat, false
	}
	e.MaxOutput = max(cmp.Or(int(c.roomForOutput.Load()), int(c.maxOutput.Load()), e.MaxOutput), 0)
	if e.API == config.Anthropic {
		e.MaxOutput = cmp.Or(e.MaxOutput, anthropicMaxTokens)
	}
	e.Server, err = withKey(ctx, e.Server, refusedKey)
	return e, err
}

func withKey(ctx context.Context, server model.Server, refusedKey string) (_ model.Server, err error) {
	if server.FetchKey != nil {
		server.Key, err = server.FetchKey(ctx, refusedKey)
	}
	return server, err
}

func (c *client) try(ctx context.Context, e model.Endpoint, req model.Request, out *draft) (model.Reply, error) {
	ctx, x := newExchange(ctx, e.Server, c.silence)
	defer x.end()
	items, prefix, err := c.encode(e, req)
	if err != nil {
		return model.Reply{}, err
	}
	x.items, x.omitted = items, c.omitted(e, req)
	if err := protocols[e.API].stream(ctx, x, e, req, out); err != nil {
		return model.Reply{}, x.blame(err)
	}
	return finish(e, out, prefix), nil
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
