// Package model puts language-model providers behind one small streaming interface:
//
//	endpoint, err := model.Setup{Config: cfg, Paths: paths, Env: env}.Resolve("", "")
//	reply, err := provider.Open(endpoint).Stream(ctx, request, show)
//
// The makers' SDKs are large, so only the package provider links them.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Model is one model at one provider.
type Model interface {
	// Stream sends a request, calls onDelta for each piece as it arrives, and returns the reply. It retries
	// what is worth retrying, as long as no text has been delivered. Every call of a reply has an ID of
	// its own. Beside an error, the reply holds only the text and the usage that had come.
	Stream(ctx context.Context, req Request, onDelta func(Delta)) (Reply, error)
}

// ErrContextFull is wrapped by the error of a request that is too long for the model.
var ErrContextFull = errors.New("the conversation is too long for the model")

// RefusedError is the error of a request that the provider takes for invalid. One with other contents may pass.
type RefusedError struct {
	// Reason is the provider's words.
	Reason string
}

func (r *RefusedError) Error() string { return r.Reason }

// Request is one call of a model.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	Effort   string
	// CacheKey is the same for requests that share a prefix.
	CacheKey string
	// NoCalls asks for a reply in words. It costs the cache at some providers.
	NoCalls bool
}

// Tool describes a tool to the model.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // a JSON Schema of type object
}

// Role is who a message is from.
type Role uint8

// The roles.
const (
	User Role = iota
	Assistant
	ToolResult
)

// Message is one entry of a conversation.
type Message struct {
	Role Role
	Text string
	// Images belong to a User message or a ToolResult.
	Images []Image

	// Calls and Native belong to an Assistant message.
	Calls  []ToolCall
	Native Native

	// CallID and Failed belong to a ToolResult.
	CallID string
	Failed bool
}

// Image is a picture in a form and size that every provider takes.
type Image struct {
	MediaType string
	Data      []byte
}

// Native is what a provider wants back unchanged, such as signed reasoning.
type Native struct {
	Owner string // the protocol and model that made Data; any other ignores it
	Data  []byte
}

// ToolCall is a model's request to run a tool. Input is as the model wrote it, and may not be JSON.
type ToolCall struct {
	ID    string
	Name  string
	Input string
}

// Delta is a piece of a reply.
type Delta struct {
	Text      string
	Reasoning string
	// Retry says why the request is tried again after Wait. The reasoning that came before it is void.
	Retry string
	Wait  time.Duration
}

// Reply is a model's answer.
type Reply struct {
	Message Message
	Usage   Usage
	// Unfinished says why the model has not come to its own end, and goes on from "the reply": it may be
	// empty, cut or failed. The calls of such a reply are whole.
	Unfinished string
	// ContextTokens is the size of the context if the server has told it, else 0.
	ContextTokens int
}

// Usage counts the tokens of one request. Input includes Cached and CacheWrite.
type Usage struct {
	Input, Cached, CacheWrite, Output int64
	// Charged is in dollars, where the provider tells it.
	Charged *float64
}

// SmallContext is the warning about a context of so few tokens that an agent cannot work in it.
func SmallContext(tokens int) string {
	return fmt.Sprintf("Ollama gives this model a context of only %d tokens, and drops what does not fit; "+
		"start it with OLLAMA_CONTEXT_LENGTH=32768 or more", tokens)
}
