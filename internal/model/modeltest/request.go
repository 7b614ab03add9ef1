package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Request is what a client sent, in the same form for every protocol.
type Request struct {
	// Arrived is when its last byte came, before the server checked it.
	Arrived  time.Time
	Model    string
	Effort   string
	System   string
	Tools    []string
	Messages []Message

	Path   string
	Header http.Header
	Body   []byte
	// signature is that of the thinking in the reply.
	signature string
}

// Message is one entry of a request's conversation.
type Message struct {
	Role   string // "user", "assistant" or "tool"
	Text   string
	Calls  []ToolCall
	CallID string // of the call that a "tool" message answers
}

// facts matches what efr tells of the date, the mode and the like.
var facts = regexp.MustCompile(`(?s)\[efr\] <facts>.*?</facts>\s*`)

// Last is the text of the messages since the model last spoke, less efr's facts.
func (r Request) Last() string {
	var texts []string
	for _, m := range r.Messages {
		switch text := facts.ReplaceAllString(m.Text, ""); {
		case m.Role != "assistant" && text != "":
			texts = append(texts, text)
		case m.Role == "assistant" && !strings.HasPrefix(m.Text, "(I have read"): // efr's own filler
			texts = nil
		}
	}
	return strings.Join(texts, "\n")
}

// WantsSummary reports whether the request is efr's for a summary of the conversation.
func (r Request) WantsSummary() bool {
	return strings.Contains(r.Last(), "Answer with the summary only.")
}

// String is the whole request as lines that start with "model:", "effort:", "tools:", "system:",
// "facts:", "user:", "assistant:", "call:" and "tool:", for a test to search.
func (r Request) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "model: %s\neffort: %s\ntools: %s\nsystem: %s\n", r.Model, r.Effort, strings.Join(r.Tools, " "), r.System)
	for _, m := range r.Messages {
		if told := facts.FindString(m.Text); told != "" {
			fmt.Fprintf(&b, "facts: %s\n", strings.TrimSpace(told))
			m.Text = strings.Replace(m.Text, told, "", 1)
		}
		if m.Text != "" || len(m.Calls) == 0 {
			fmt.Fprintf(&b, "%s: %s\n", m.Role, m.Text)
		}
		for _, c := range m.Calls {
			fmt.Fprintf(&b, "call: %s %s\n", c.Name, c.Input)
		}
	}
	return b.String()
}

// checkCalls holds the rule of all three protocols that results follow their calls at once.
func (r Request) checkCalls() error {
	var open []string
	for _, m := range r.Messages {
		switch i := slices.Index(open, m.CallID); {
		case m.Role == "tool" && i < 0:
			return fmt.Errorf("the result %q answers no call", m.CallID)
		case m.Role == "tool":
			open = slices.Delete(open, i, i+1)
		case len(open) > 0:
			return fmt.Errorf("the call %q has no result", open[0])
		}
		for _, c := range m.Calls {
			open = append(open, c.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %q has no result", open[0])
	}
	return nil
}

// content is a field that the protocols allow as a string or as a list of blocks.
type content []block

type block struct {
	Type      string
	Signature string
	Text      string
	ID        string
	Name      string
	Input     json.RawMessage
	ToolUseID string `json:"tool_use_id"`
	IsError   bool   `json:"is_error"`
	Content   content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var b strings.Builder
	for _, part := range c {
		b.WriteString(part.Text)
	}
	return b.String()
}
