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
	// Stream sends a request, calls onDelta for each piece as it arrives, and returns the whole reply.
	// A reply that was cut short is an error, never a partial Reply. It retries what is worth
	// retrying, as long as no text has been delivered. Every call of a reply has an ID of its own.
	Stream(ctx context.Context, req Request, onDelta func(Delta)) (Reply, error)
}

// ErrContextFull is wrapped by the error of a request that is too long for the model.
var ErrContextFull = errors.New("the conversation is too long for the model")

// Request is one call of a model.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	Effort   string
	// CacheKey is the same for requests that share a prefix.
	CacheKey string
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
	Calls  []Call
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

// Call is a model's request to run a tool. Input is as the model wrote it, and may not be JSON.
type Call struct {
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

// Reply is a model's whole answer.
type Reply struct {
	Message Message
	Usage   Usage
	// Truncated says that the model stopped at its output limit.
	Truncated bool
	// ContextTokens is the size of the context if the server has told it, else 0.
	ContextTokens int
}

// Usage counts the tokens of one request. Input includes Cached.
type Usage struct {
	Input, Cached, Output int64
}

// SmallContext is the warning about a context of so few tokens that an agent cannot work in it.
func SmallContext(tokens int) string {
	return fmt.Sprintf("Ollama gives this model a context of only %d tokens, and drops what does not fit; "+
		"start it with OLLAMA_CONTEXT_LENGTH=32768 or more", tokens)
}
