package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/model"
)

const (
	// maxBody bounds the memory that a server can make efrd use. The longest reply of today's models
	// is about half of it on the wire.
	maxBody      = 64 << 20
	maxErrorBody = 64 << 10
	// drainTime is how long the end of a finished body is awaited, to use its connection again.
	drainTime = 50 * time.Millisecond
)

// exchange is the HTTP client that an SDK gets for one request, and then the body of the response. It
// gives all protocols the same limits and the same errors.
type exchange struct {
	server   model.Server
	silence  time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc

	// field and items are a list that is added to the JSON object which the SDK sends.
	field string
	items [][]byte
	// omitted are fields that are taken out of that object.
	omitted []string

	body io.ReadCloser
	read int64
	// exhausted says that the SDK asked for more than the body held.
	exhausted bool
	// spoke says that the body held more than the comments that keep a stream alive.
	spoke bool
	// failure is what went wrong below the SDK, which may wrap it or word it otherwise.
	failure error
}

func newExchange(ctx context.Context, server model.Server, silence time.Duration) (context.Context, *exchange) {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := func() { cancel(fmt.Errorf("%w for %s", errSilent, silence)) }
	return ctx, &exchange{server: server, silence: silence, cancel: cancel, watchdog: time.AfterFunc(silence, stall)}
}

func (x *exchange) end() {
	x.watchdog.Stop()
	x.cancel(nil)
}

// Do sends the request. Any status but a success is a [refusal].
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	if err := x.complete(req); err != nil {
		return nil, err
	}
	// A redirect is not followed, since it would carry Anthropic's key header to any host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	res, err := (&http.Client{Transport: x.server.Route.Transport(), CheckRedirect: stay}).Do(req)
	if err != nil {
		x.failure = cmp.Or(context.Cause(req.Context()), error(&unreachable{errors.Unwrap(err)}))
		return nil, x.failure
	}
	if res.StatusCode >= http.StatusMultipleChoices {
		defer res.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status says enough without it
		x.failure = newRefusal(res.StatusCode, res.Header, body)
		return nil, x.failure
	}
	x.body, res.Body = res.Body, x
	return res, nil
}

// complete adds to a request what the SDK was not given.
func (x *exchange) complete(req *http.Request) error {
	req.URL.RawQuery = strings.Trim(x.server.Query+"&"+req.URL.RawQuery, "&")
	for name, value := range x.server.Headers {
		req.Header.Set(name, value)
	}
	if x.field == "" {
		return nil
	}
	object, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	if len(x.omitted) > 0 {
		if object, err = withoutFields(object, x.omitted); err != nil {
			return err
		}
	}
	object = bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))
	parts := slices.Concat([][]byte{fmt.Appendf(object, ",%q:[", x.field)}, x.items, [][]byte{[]byte("]}")})
	req.ContentLength = 0
	for _, part := range parts {
		req.ContentLength += int64(len(part))
	}
	req.GetBody = func() (io.ReadCloser, error) {
		unread := net.Buffers(slices.Clone(parts))
		return io.NopCloser(&unread), nil
	}
	req.Body, err = req.GetBody()
	return err
}

func (x *exchange) Read(p []byte) (int, error) {
	x.watchdog.Reset(x.silence)
	n, err := x.body.Read(p)
	x.read += int64(n)
	x.spoke = x.spoke || bytes.ContainsAny(p[:n], "{<")
	switch {
	case x.read > maxBody:
		x.failure = errTooLong
	case n > 0 || err == nil:
		return n, nil // an error comes again with the next read
	case errors.Is(err, io.EOF):
		x.exhausted = true
		return 0, io.EOF
	case errors.Is(err, errSilent):
		x.failure = err
	default:
		x.failure = errCut
	}
	return 0, x.failure
}

func (x *exchange) Close() error {
	x.watchdog.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, x.body, maxErrorBody)
	return x.body.Close()
}

// blame names the cause of a protocol's error. What no layer explains is a reply that an SDK could
// not read.
func (x *exchange) blame(err error) error {
	if x.failure != nil {
		return x.failure
	}
	if _, refused := errors.AsType[*refusal](err); refused || errors.Is(err, errCut) {
		return err
	}
	if x.exhausted && !x.spoke {
		return errCut
	}
	return errGarbage
}
