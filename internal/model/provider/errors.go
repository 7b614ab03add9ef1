package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/efr-dev/efr/internal/model"
)

// The ways in which a reply goes wrong. Each goes on a sentence that starts with the provider's name.
var (
	errCut     = errors.New("broke off in the middle of its reply")
	errGarbage = errors.New("sent a reply that efr cannot read")
	errTooLong = fmt.Errorf("sent a reply of more than %d MiB", maxBody>>20)
	errSilent  = errors.New("sent nothing")
)

// unreachable is a request that got no response.
type unreachable struct{ cause error }

func (u *unreachable) Error() string { return fmt.Sprintf("cannot be reached (%v)", u.cause) }

func (u *unreachable) Unwrap() error { return u.cause }

// passing is true of a dropped connection. A server that is down or misnamed stays so for longer than
// the user should wait.
func (u *unreachable) passing() bool {
	return errors.Is(u.cause, io.EOF) || errors.Is(u.cause, io.ErrUnexpectedEOF) ||
		errors.Is(u.cause, syscall.ECONNRESET) || errors.Is(u.cause, syscall.EPIPE)
}

// refusal is an error that the server sent: with an HTTP status, or inside a stream with status 0.
type refusal struct {
	status        int
	kind          string // the error's type and code
	message       string
	retryAfter    time.Duration
	hasRetryAfter bool
	// withheld says that the model or a filter has declined to reply.
	withheld bool
}

// newRefusal reads the makers' {"error": {"type", "code", "message"}}, Ollama's {"error": "..."}, and
// the same fields at the top. Any other body is its own message.
func newRefusal(status int, header http.Header, body []byte) *refusal {
	var fields struct {
		Error, Code   json.RawMessage
		Type, Message string
		// OpenRouter passes on the maker's own error here.
		Metadata struct{ Raw string }
	}
	var text string
	body = bytes.Trim(body, "[] \n") // Gemini sends a list of one
	// A body of another shape leaves the fields empty.
	_ = json.Unmarshal(body, &fields)
	inner := []byte(string(fields.Error))
	_ = json.Unmarshal(inner, &text)
	_ = json.Unmarshal(inner, &fields)
	r := &refusal{status: status, kind: fields.Type + " " + string(fields.Code), message: cmp.Or(fields.Message, text, string(body))}
	r.message = strings.TrimSpace(r.message + " " + fields.Metadata.Raw)
	if location := header.Get("Location"); location != "" {
		r.message = "moved to " + location
	}
	r.retryAfter, r.hasRetryAfter = parseRetryAfter(header)
	if !r.hasRetryAfter {
		if asked := askedPause.FindStringSubmatch(r.message); asked != nil {
			pause, err := time.ParseDuration(asked[1])
			r.retryAfter, r.hasRetryAfter = pause, err == nil
		}
	}
	return r
}

func parseRetryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0), true
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || !(seconds >= 0) {
		return 0, false
	}
	const year = 365 * 24 * 60 * 60 // keeps the product below from overflowing
	return time.Duration(min(seconds, year) * float64(time.Second)), true
}

func (r *refusal) Error() string {
	if r.withheld {
		return "withheld its reply"
	}
	if r.status == 0 {
		return "failed"
	}
	return strings.TrimSpace(fmt.Sprintf("answered %d %s", r.status, http.StatusText(r.status)))
}

var (
	// fullContext matches the words of OpenAI, Anthropic, llama.cpp, vLLM and Ollama.
	fullContext = regexp.MustCompile(`(?i)context[ _](length|window|size|limit)|(prompt|input) (is )?too long|exceeds the maximum number of tokens|request_too_large`)
	passingKind = regexp.MustCompile(`overloaded|server_error|api_error|rate_limit|\b(408|429|5\d\d)\b`) // OpenRouter's code is a status
	// askedPause matches the words of OpenAI and Gemini, which inside a stream have no header for it.
	askedPause  = regexp.MustCompile(`(?i)(?:try again|retry) in ((?:[\d.]+(?:ms|s|m|h))+)`)
	invalidKind = regexp.MustCompile(`invalid_|\b400\b`)
	noCredit    = regexp.MustCompile(`(?i)insufficient_quota|billing_error|credit balance is too low|insufficient balance`)
)

func (r *refusal) contextFull() bool {
	if r.status == http.StatusTooManyRequests || r.withheld {
		return false
	}
	return r.status == http.StatusRequestEntityTooLarge || fullContext.MatchString(r.kind+" "+r.message)
}

func (r *refusal) outOfCredit() bool {
	return r.status == http.StatusPaymentRequired || noCredit.MatchString(r.kind+" "+r.message)
}

func (r *refusal) unknownPath() bool {
	return r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed || r.status == http.StatusNotImplemented
}

// invalid reports whether the server objects to what the request holds.
func (r *refusal) invalid() bool {
	switch {
	case r.outOfCredit() || r.withheld:
		return false
	case r.status == 0:
		return invalidKind.MatchString(r.kind)
	}
	// For a model that takes no images, llama.cpp answers 500 and OpenRouter 404.
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity || strings.Contains(r.message, "image input")
}

func (r *refusal) passing() bool {
	switch {
	case r.contextFull() || r.outOfCredit() || r.invalid():
		return false
	case r.status == 0:
		return passingKind.MatchString(r.kind)
	}
	return r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests ||
		r.status == http.StatusRequestTimeout || r.status == http.StatusConflict
}

// failure is what the user reads: the cause, then the way out.
type failure struct {
	text string
	is   error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.is }

// ErrBadKey is wrapped by the error of a request whose key the server does not accept.
var ErrBadKey = errors.New("the key is not accepted")

func explain(e model.Endpoint, err error) error {
	f := &failure{text: cause(e, err) + "; " + advice(e, err)}
	if refused, ok := errors.AsType[*refusal](err); ok {
		switch {
		case refused.contextFull():
			f.is = model.ErrContextFull
		case refused.status == http.StatusUnauthorized:
			f.is = ErrBadKey
		case refused.invalid():
			f.is = &model.RefusedError{Reason: quote(e, refused)}
		}
	}
	return f
}

// maxQuote keeps a proxy's error page from filling the screen.
const maxQuote = 300

// cause is one line of plain text.
func cause(e model.Endpoint, err error) string {
	text := fmt.Sprintf("the model provider %s %v", e.Provider, err)
	if refused, ok := errors.AsType[*refusal](err); ok && quote(e, refused) != "" {
		return text + ": " + quote(e, refused)
	}
	return text
}

// quote is the server's message without the keys, which some servers repeat.
func quote(e model.Endpoint, refused *refusal) string {
	message := refused.message
	for _, secret := range slices.AppendSeq([]string{e.Key, e.Query}, maps.Values(e.Headers)) {
		if secret = strings.TrimPrefix(secret, "Bearer "); len(secret) >= minSecretKey {
			message = strings.ReplaceAll(message, secret, "[key]")
		}
	}
	return oneLine(message)
}

func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.TrimSuffix(strings.Join(words, " "), "."))
	if len(line) > maxQuote {
		line = append(line[:maxQuote], '…')
	}
	return string(line)
}

// minSecretKey tells a key from a stand-in such as "x", whose letters also occur in ordinary words.
const minSecretKey = 6

func advice(e model.Endpoint, err error) string {
	checkAddress := fmt.Sprintf("check that %s is the base_url of an %s server", e.BaseURL.Redacted(), e.API)
	if _, ok := errors.AsType[*unreachable](err); ok {
		return cmp.Or(e.Route.Advice(err), "start it or check the network, and "+checkAddress)
	}
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, errGarbage):
		return checkAddress
	case !ok:
		return "try again"
	case refused.withheld:
		return "word the prompt another way, or choose another model from efr models"
	case refused.contextFull():
		return "shorten the prompt, start again with efr new, or give the model a larger context"
	case refused.status == http.StatusUnauthorized && e.Key == "":
		return "it needs a key: " + e.KeyAdvice()
	case refused.status == http.StatusUnauthorized:
		return fmt.Sprintf("the key from %s is not accepted: %s", e.KeySource, e.KeyAdvice())
	case refused.outOfCredit():
		return "the account is out of credit: add some on the provider's billing page, or choose another model from efr models"
	case refused.retryAfter > maxRetryAfter:
		return fmt.Sprintf("it asks for a pause, so try again in %s", refused.retryAfter.Round(time.Second))
	case refused.passing():
		return "try again later, or choose another model from efr models"
	case refused.status/100 == 3, refused.status == http.StatusNotFound && e.Name == "":
		return checkAddress
	case refused.status == http.StatusNotFound:
		return fmt.Sprintf("check that efr models lists %s, and %s", e.Name, checkAddress)
	}
	return "check the model and the effort in efr status, or start again with efr new"
}
