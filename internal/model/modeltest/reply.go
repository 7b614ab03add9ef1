package modeltest

import (
	"cmp"
	"fmt"
	"slices"
)

// Reply is what the server does with one request.
type Reply struct {
	Reasoning string
	Text      string // streamed word by word
	Calls     []ToolCall
	Truncated bool // the model stopped at its output limit
	// Stop, if set, is the reason that the server gives for the end.
	Stop string
	// InputTokens is the usage to report; 0 means 100. Of those 10 are cached, and the output is 20.
	InputTokens int

	// Status, if set, makes the reply an error in the protocol's format, with Error as its message.
	Status     int
	Error      string
	RetryAfter string
	// ContextFull makes the reply the protocol's error for a request that is too long.
	ContextFull bool
	// Raw, if set, is the whole body.
	Raw string
	// Cut ends the stream after Text.
	Cut bool

	// Wait holds back the whole reply, and Pause what follows Text, until it can be received from.
	Wait, Pause <-chan struct{}

	// Func, if set, makes the reply from the request.
	Func func(Request) Reply
	// Repeat keeps the reply at the head of its queue for ever.
	Repeat bool
}

// ToolCall is one call of a reply. The server makes up an ID if there is none.
type ToolCall struct {
	ID    string
	Name  string
	Input string
}

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool. The input need not be JSON.
func Call(tool, input string) Reply { return Reply{Calls: []ToolCall{{Name: tool, Input: input}}} }

// Shell is a reply that runs a command line.
func Shell(command string) Reply { return Call("shell", encode(object{"command": command})) }

// Verdict is a reviewer's reply.
func Verdict(decision, reason string) Reply {
	return Call("verdict", encode(object{"decision": decision, "reason": reason}))
}

// Fail is an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Error: message} }

// Garbage is a stream that is not JSON.
func Garbage() Reply {
	return Reply{Raw: "event: message_start\ndata: {\"choices\": [\x00\xff<html>\n\n"}
}

// Hang is a reply that streams text, which may be empty, and then waits until the client leaves.
func Hang(text string) Reply { return Reply{Text: text, Pause: make(chan struct{})} }

// Echo is a reply that says what the model was last told: the results of its calls, or the prompt.
func Echo() Reply { return Reply{Func: func(r Request) Reply { return Say(r.Last()) }} }

// And joins the text and the calls of two replies, so that the calls come in parallel.
func (r Reply) And(other Reply) Reply {
	other.Reasoning = r.Reasoning + other.Reasoning
	other.Text = r.Text + other.Text
	other.Calls = slices.Concat(r.Calls, other.Calls)
	other.InputTokens = cmp.Or(other.InputTokens, r.InputTokens)
	return other
}

// Forever makes the reply answer every further request.
func (r Reply) Forever() Reply {
	r.Repeat = true
	return r
}

// The usage of a reply.
const (
	inputTokens  = 100
	cachedTokens = 10
	outputTokens = 20
)

// numbered fills in the defaults of the reply to request number serial.
func (r Reply) numbered(serial int) Reply {
	r.InputTokens = cmp.Or(r.InputTokens, inputTokens)
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		r.Calls[i].ID = cmp.Or(r.Calls[i].ID, fmt.Sprintf("call_%d_%d", serial, i))
	}
	return r
}
